"""Writes a trained model for use elsewhere: as a checkpoint, a bundle or for another library."""

import io
import logging
import math
import shutil
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from fairseq import utils
from fairseq.data import data_utils

from fairseq_advaug.checkpoints import State, average, fingerprints, stock_checkpoint
from fairseq_advaug.checkpoints.loading import TrainedModel, is_translation_model
from fairseq_advaug.checkpoints.stock import has_pointers
from fairseq_advaug.common.files import new_folder, require_unused, write_whole
from fairseq_advaug.corpus.binary import BinaryFolder
from fairseq_advaug.corpus.codec import Codec
from fairseq_advaug.corpus.record import RECORD_NAME, Record
from fairseq_advaug.errors import UsageError
from fairseq_advaug.inference import bundle
from fairseq_advaug.inference.engines import import_ctranslate2
from fairseq_advaug.inference.pretrained import WholeModel, is_pretrained_model
from fairseq_advaug.text.tags import Tags

logger = logging.getLogger(__name__)

Langs = tuple[str | None, str | None]  # What -s and -t say.

_USUAL_SHARE = 0.99  # Of the training sentences, which have at most the usual length.
_LEAST_USUAL_LENGTH = 20  # A corpus that is mostly a word list must not have sentences chopped.
_USUAL_LENGTH_WITHOUT_DATA = 100


def export_fairseq(
    checkpoints: Sequence[Path],
    output: Path,
    ema: bool = False,
    data: Path | None = None,
    langs: Langs = (None, None),
) -> None:
    """Given `data`, it checks the dictionaries there, and the file gets their fingerprint."""
    if output.exists() and any(path.exists() and output.samefile(path) for path in checkpoints):
        raise UsageError(f"--output {output} is one of the checkpoints; name a new file")
    model = _Export.of(checkpoints, ema, data)
    if any(langs) and not data:
        raise UsageError("-s and -t have no effect on --format fairseq without --data; omit them")
    if data and is_translation_model(model.state):
        model.checked(langs)
    write_whole(output, _serialised(model.state))
    if has_pointers(model.state):
        logger.info(
            "the model has pointers, which `translate` and `evaluate` use; "
            "with fairseq's own commands it copies no unknown word"
        )


def export_bundle(
    checkpoints: Sequence[Path],
    output: Path,
    data: Path | None = None,
    ema: bool = False,
    langs: Langs = (None, None),
    lenpen: float = 1.0,
) -> None:
    require_unused(output, "--output")
    model = _Export.of(checkpoints, ema, data)
    trained, manifest = model.checked(langs)
    for lang in manifest.langs:
        Codec(model.data, lang)  # Fails here if it would fail for the one who gets the bundle.
    with new_folder(output, "--output") as (folder, scratch):
        if is_pretrained_model(model.state):
            state = WholeModel(trained.build(), model.data).as_checkpoint(model.state, scratch)
            model = replace(model, state=state, data=scratch)
        (folder / bundle.MODEL_NAMES["fairseq"]).write_bytes(_serialised(model.state))
        if languages := trained.language_list:
            shutil.copyfile(languages, folder / languages.name)
        bundle.complete_bundle(folder, model.data, replace(manifest, lenpen=lenpen))
        bundle.write_instructions(folder, manifest, trained.training_flags())
    logger.info(f"the bundle translates {manifest.source_lang} to {manifest.target_lang}")


def export_transformers(
    checkpoints: Sequence[Path],
    output: Path,
    data: Path | None = None,
    ema: bool = False,
    langs: Langs = (None, None),
    lenpen: float | None = None,
) -> None:
    """A folder for `from_pretrained`, of a model that came from one."""
    require_unused(output, "--output")
    model = _Export.of(checkpoints, ema, data)
    if not is_pretrained_model(model.state):
        raise UsageError(
            f"{model.name} is not of --arch advaug_pretrained, so transformers has no class "
            "for it; give --format bundle or ctranslate2"
        )
    trained, manifest = model.checked(langs)
    with new_folder(output, "--output") as (folder, _):
        WholeModel(trained.build(), model.data).save_for_transformers(folder, lenpen)
    logger.info(
        f"the export translates {manifest.source_lang} to {manifest.target_lang}; "
        "its README.md shows how"
    )


def export_ctranslate2(
    checkpoints: Sequence[Path],
    output: Path,
    data: Path | None = None,
    ema: bool = False,
    langs: Langs = (None, None),
    lenpen: float = 1.0,
) -> None:
    """It is a bundle too, if the data folder says how its text was tokenised."""
    import_ctranslate2()
    require_unused(output, "--output")
    model = _Export.of(checkpoints, ema, data)
    if is_pretrained_model(model.state):
        raise UsageError(
            f"{model.name} came from transformers; export it with --format transformers, "
            "and give that folder to `ct2-transformers-converter --model`"
        )
    if not is_translation_model(model.state):
        _export_other_task(model, output, langs)
        return

    trained, manifest = model.checked(langs, "ctranslate2")
    has_tokeniser = set(manifest.langs) == set(_recorded_langs(model.data) or ())
    with new_folder(output, "--output") as (folder, scratch):
        # With the tags in its dictionaries, a model of any task converts as one of the plain task.
        for side in fingerprints.SIDES:
            dictionary = getattr(trained.task, f"{side}_dictionary")
            symbols = dictionary.symbols[dictionary.nspecial :]
            text = "".join(f"{symbol} 1 #fairseq:overwrite\n" for symbol in symbols)
            (scratch / f"dict.{side}.txt").write_text(text, encoding="utf-8")
        task: State = {"_name": "translation", "source_lang": "source", "target_lang": "target"}
        task |= {"lang_tok_replacing_bos_eos": False, "lang_dict": None}
        model.convert(folder, scratch, task, scratch, has_tags=manifest.tags != Tags())
        if has_tokeniser:
            bundle.complete_bundle(folder, model.data, replace(manifest, lenpen=lenpen))
            bundle.write_instructions(folder, manifest)
    if has_tokeniser:
        logger.info(f"the export translates {manifest.source_lang} to {manifest.target_lang}")
    else:
        logger.warning(
            f"warning: {model.data} has no tokeniser for {'-'.join(manifest.langs)}, so the export "
            "takes and returns pieces; for `translate`, first run `fairseq-advaug adopt` on it"
        )


def _export_other_task(model: "_Export", output: Path, langs: Langs) -> None:
    """Such as an LM, or `multilingual_translation`. CTranslate2 knows some that we do not."""
    model.require_dictionaries()
    task, pairs = model.state["cfg"]["task"], fingerprints.trained_pairs(model.state)
    if any(langs) and not all(langs):
        raise UsageError("name the pair with both -s and -t")
    named = {"source_lang": langs[0], "target_lang": langs[1]} if all(langs) else {}
    with new_folder(output, "--output") as (folder, scratch):
        model.convert(folder, scratch, task | named, model.data)
    logger.warning(f"warning: the export of --task {task['_name']} takes and returns pieces")
    if len(pairs) > 1 and not named:
        logger.warning(f"warning: it holds {'-'.join(pairs[0])} alone; -s and -t name another pair")


@dataclass
class _Export:
    """The stock checkpoint that all formats start from, and the folder of its dictionaries."""

    state: State
    name: str
    data: Path

    @classmethod
    def of(cls, checkpoints: Sequence[Path], ema: bool, data: Path | None) -> "_Export":
        state, last = stock_checkpoint(*average(checkpoints, ema)), checkpoints[-1]
        # The model of a bundle, or a published one, has its dictionaries beside it.
        own = last.parent if _recorded_langs(last.parent) else fingerprints.training_folder(state)
        return cls(state, str(last), data or own)

    def require_dictionaries(self) -> None:
        if not any(self.data.glob("dict*.txt")):
            raise UsageError(
                f"{self.data} has no dictionaries; name the model's data folder with --data"
            )

    def checked(
        self, langs: Langs, engine: str = "fairseq"
    ) -> tuple[TrainedModel, bundle.Manifest]:
        """Refuse dictionaries that are not the model's, and take the fingerprint of its own."""
        self.require_dictionaries()
        corpus = BinaryFolder(self.data, *self._pair(langs))
        trained = TrainedModel(self.state, self.name, corpus)
        limits = trained.task.max_positions(), trained.build().max_positions()
        self.state["extra_state"][fingerprints.KEY] = fingerprints.of_task(trained.own_task)
        return trained, bundle.Manifest(
            engine,
            *corpus.langs,
            seed=trained.cfg.common.seed,
            max_positions=utils.resolve_max_positions(*limits),
            usual_length=_usual_length(corpus),
            tags=trained.tags,
            pointers=trained.pointers,
        )

    def _pair(self, langs: Langs) -> tuple[str, str]:
        """The direction that -s and -t name, or else the model's, or else the folder's."""
        if langs[0] and langs[1]:
            return langs[0], langs[1]
        own = _recorded_langs(self.data) or data_utils.infer_language_pair(self.data)
        pairs = fingerprints.trained_pairs(self.state)
        if all(own) and (not pairs or (len(pairs) == 1 and not self._has_dictionaries(pairs[0]))):
            pairs = [(own[0], own[1])]  # The folder may have other names for the languages.
        fitting = [p for p in pairs if langs[0] in (None, p[0]) and langs[1] in (None, p[1])]
        if len(fitting) == 1:
            return fitting[0]
        if (recorded := _recorded_langs(self.data)) and recorded in fitting:
            return recorded
        known = ", ".join("-".join(pair) for pair in pairs) or "an unknown pair"
        raise UsageError(f"{self.name} translates {known}; name one pair with -s and -t")

    def _has_dictionaries(self, langs: tuple[str, str]) -> bool:
        return all(BinaryFolder(self.data, *langs).dictionary(lang).is_file() for lang in langs)

    def convert(
        self, folder: Path, scratch: Path, task: State, dictionaries: Path, has_tags: bool = False
    ) -> None:
        from ctranslate2.converters import FairseqConverter

        # The converter wants all settings in one flat Namespace.
        model = self.state["cfg"]["model"]
        settings = {**model, **self.state["cfg"]["task"], **task, "task": task["_name"]}
        settings |= {"_name": model["_name"], "arch": model["_name"]}
        path = scratch / "model.pt"
        path.write_bytes(_serialised({**self.state, "args": Namespace(**settings)}))
        converter = FairseqConverter(
            str(path), str(dictionaries), no_default_special_tokens=has_tags
        )
        try:
            converter.convert(str(folder), force=True)
        except (ValueError, RuntimeError, AttributeError, FileNotFoundError) as error:
            cause = " ".join(str(error).split())[:300]
            raise UsageError(
                f"CTranslate2 cannot convert {self.name} with --data {self.data}: {cause}"
            ) from None


def _recorded_langs(data: Path) -> tuple[str, str] | None:
    return Record.load(data).settings.langs if (data / RECORD_NAME).is_file() else None


def _usual_length(corpus: BinaryFolder) -> int:
    if bundle.is_bundle(corpus.path):
        return bundle.open_bundle(corpus.path).usual_length
    # fairseq also trains a direction on the files of its opposite.
    opposite = BinaryFolder(corpus.path, *corpus.langs[::-1])
    parts = corpus.parts("train", corpus.source_lang) or opposite.parts("train", corpus.source_lang)
    splits = [data_utils.load_indexed_dataset(str(prefix)) for prefix in parts]
    lengths = [split.sizes for split in splits if split is not None]
    if not lengths:
        return _USUAL_LENGTH_WITHOUT_DATA
    usual = math.ceil(np.quantile(np.concatenate(lengths), _USUAL_SHARE)) - 1  # Without </s>.
    return max(usual, _LEAST_USUAL_LENGTH)


def _serialised(state: State) -> bytes:
    """In memory, since torch reports a full disk as an internal error."""
    buffer = io.BytesIO()
    torch.save(state, buffer)
    return buffer.getvalue()
