"""A fine-tuned model in one piece again: with LoRA merged, and with its whole vocabulary."""

import json
import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from fairseq_advaug.checkpoints import State, fingerprints
from fairseq_advaug.common.untyped import FairseqModule
from fairseq_advaug.corpus.record import Record, text_files
from fairseq_advaug.model.pretrained import tables
from fairseq_advaug.model.pretrained.architecture import ARCH, skeleton
from fairseq_advaug.model.pretrained.lora import merged_weights
from fairseq_advaug.pretrained import hub
from fairseq_advaug.pretrained.description import ABSENT, Description
from fairseq_advaug.pretrained.pieces import open_pieces, unpack_archive

_TABLES = ("encoder.embed_tokens", "decoder.embed_tokens", "decoder.output_projection")
_PLAIN_SETTINGS = {
    "advaug_lora_rank": 0,
    "advaug_lora_alpha": None,
    "advaug_freeze_embeddings": False,
}
_HOW_TO_USE = """\
This model translates {langs[0]} to {langs[1]}. It is {name}, fine-tuned with fairseq-advaug,
and the licence of the original applies to it.

```python
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

tokenizer = AutoTokenizer.from_pretrained(FOLDER)
model = AutoModelForSeq2SeqLM.from_pretrained(FOLDER)
{setup}inputs = tokenizer({source}, return_tensors="pt", padding=True)
outputs = model.generate(**inputs, max_new_tokens=256)
translations = tokenizer.batch_decode(outputs, skip_special_tokens=True)
```
"""


def is_pretrained_model(state: State) -> bool:
    return state["cfg"]["model"].get("_name") == ARCH


class WholeModel:
    """The rows that trimming took come from the original, which is loaded only then."""

    @torch.no_grad()
    def __init__(self, model: FairseqModule, data: Path) -> None:
        self.data, trimmed = data, Description.load(data)
        self.description = whole = replace(trimmed.without_path(), kept=None)
        self.bodies = [merged_weights(stack.body) for stack in (model.encoder, model.decoder)]
        own: dict[int, Tensor] = {
            index: model.get_submodule(_TABLES[index]).weight.detach()
            for index in set(whole.tied_to)
        }
        self.bias: Tensor | None = model.decoder.bias
        if trimmed.kept is not None:
            original = trimmed.load_original(data)
            place = {each: index for index, each in enumerate(whole.ids)}
            trained = torch.tensor([place[each] for each in trimmed.ids])
            for index, rows in own.items():
                start = tables.starting_rows(whole, hub.tables_of(original)[index])
                own[index] = start.index_copy_(0, trained, rows)
            if self.bias is not None:
                self.bias = tables.starting_bias(whole, hub.bias_of(original))
        self.tables = [own[index] for index in whole.tied_to]  # In the dictionary's order.

    def as_checkpoint(self, state: State, folder: Path) -> State:
        """One like `state`, whose files for text are written to `folder`."""
        for path in text_files(self.data):
            shutil.copyfile(path, folder / path.name)
        record, dictionary = Record.load(folder), open_pieces(folder).dictionary(self.description)
        record.settings = replace(
            record.settings, pretrained=self.description.name, trim_vocabulary=False, trim_keep=None
        )
        record.save(folder)
        self.description.save(folder)
        for lang in self.description.langs:
            dictionary.save(str(folder / f"dict.{lang}.txt"))

        weights = {f"{name}.weight": rows for name, rows in zip(_TABLES, self.tables, strict=True)}
        for name, body in zip(("encoder", "decoder"), self.bodies, strict=True):
            weights |= {f"{name}.body.{key}": value for key, value in body.items()}
        weights |= {} if self.bias is None else {"decoder.bias": self.bias}
        marks = dict.fromkeys(fingerprints.SIDES, fingerprints.fingerprint(dictionary))
        extra = state["extra_state"]
        return state | {
            "model": weights,
            "cfg": state["cfg"] | {"model": state["cfg"]["model"] | _PLAIN_SETTINGS},
            "extra_state": extra | {fingerprints.KEY: extra[fingerprints.KEY] | marks},
        }

    def save_for_transformers(self, folder: Path, lenpen: float | None = None) -> None:
        description = self.description
        model = self._transformers_model()
        model.generation_config = self._generation_config(lenpen)
        with hub.quietly():
            model.save_pretrained(folder)
        unpack_archive(self.data, folder)
        self._name_languages(folder / "tokenizer_config.json")
        setup = f"tokenizer.src_lang = {description.tags[0]!r}\n" if description.tags[0] else ""
        source = (
            f"[{description.prefix!r} + line for line in lines]" if description.prefix else "lines"
        )
        text = _HOW_TO_USE.format(
            langs=description.langs, name=description.name, setup=setup, source=source
        )
        (folder / "README.md").write_text(text, encoding="utf-8")

    def _transformers_model(self) -> Any:
        description = self.description
        changes = self._with_moved_ids(description.config) | {"vocab_size": description.size}
        if "decoder_vocab_size" in changes:
            changes["decoder_vocab_size"] = description.size
        model = skeleton(description, **changes)
        place = torch.tensor(description.ids).argsort()[int(description.specials[0] == ABSENT) :]
        own = {i: torch.nn.Parameter(self.tables[i][place]) for i in set(description.tied_to)}
        source, target, output = (own[index] for index in description.tied_to)
        stacks = model.get_encoder(), model.get_decoder()
        for stack, body, table in zip(stacks, self.bodies, (source, target), strict=True):
            stack.load_state_dict(body | {"embed_tokens.weight": table}, assign=True)
            stack.embed_tokens.weight = table
        model.base_model.shared.weight, model.lm_head.weight = source, output
        if hasattr(model, "final_logits_bias") and self.bias is not None:
            model.final_logits_bias = self.bias[place][None]
        model.config.tie_word_embeddings = output is target
        return model

    def _with_moved_ids(self, settings: dict[str, Any]) -> dict[str, Any]:
        def moved(ids: Any) -> Any:
            if isinstance(ids, list):
                return list(map(moved, ids))
            return ids if ids is None else self.description.moved(ids)

        endings = "_token_id", "_words_ids", "suppress_tokens"
        return {key: moved(v) if key.endswith(endings) else v for key, v in settings.items()}

    def _generation_config(self, lenpen: float | None) -> Any:
        """`generate` then writes the target language, with no further argument."""
        settings = self._with_moved_ids(self.description.generation)
        start, *tag = self.description.frame.decoder_start
        settings |= {"decoder_start_token_id": start, "_from_model_config": False}
        settings |= {"forced_bos_token_id": tag[0]} if tag else {}
        if lenpen is not None:  # transformers refuses a length penalty without a beam.
            beam = settings.get("num_beams") or 1
            settings |= {"length_penalty": lenpen, "num_beams": beam if beam > 1 else 5}
        return hub.import_extra().GenerationConfig.from_dict(settings)

    def _name_languages(self, path: Path) -> None:
        """mBART-50's tokeniser can be switched to a new source language, but not start in it."""
        settings, (source, target) = json.loads(path.read_bytes()), self.description.tags
        is_new = any(each.token == source for each in self.description.new)
        if source and not (is_new and settings["tokenizer_class"] == "MBart50Tokenizer"):
            settings["src_lang"] = source
        settings |= {"tgt_lang": target} if target else {}
        path.write_text(json.dumps(settings, indent=2) + "\n", encoding="utf-8")
