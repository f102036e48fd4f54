"""Shows what training makes of some sentences, by calling the code that training calls."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

import torch
from fairseq.data import Dictionary, LanguagePairDataset
from fairseq.models.transformer import TransformerModelBase
from torch import Tensor

from fairseq_advaug.augment.base import Sentences
from fairseq_advaug.augment.contextual import SoftContextual
from fairseq_advaug.checkpoints import State, read_checkpoint
from fairseq_advaug.common.flags import AdvAugCriterionConfig, AugmentedTranslationConfig
from fairseq_advaug.corpus.binary import BinaryFolder
from fairseq_advaug.criterion import AdvAugCriterion
from fairseq_advaug.errors import UsageError
from fairseq_advaug.evaluation.translation import System
from fairseq_advaug.model.inputs import Inputs
from fairseq_advaug.model.passes import Passes
from fairseq_advaug.model.wrapper import TakesEmbeddings
from fairseq_advaug.task import AugmentedTranslationTask
from fairseq_advaug.terms.attack import attack
from fairseq_advaug.terms.step import Step

_SHOWN_CANDIDATES = 4
# The settings of training that shape an attack or a soft word.
_CRITERION_SETTINGS = ("advaug_src", "advaug_tgt", "advaug_attack", "advaug_cand", "advaug_lm_")
_TASK_SETTINGS = ("augment_prob", "augment_side", "augment_temperature", "augment_top_k")


def _inherited(stored: Mapping[str, Any], schema: type, names: tuple[str, ...]) -> dict[str, Any]:
    wanted = [entry.name for entry in fields(schema) if entry.name.startswith(names)]
    return {name: stored[name] for name in (*wanted, "advaug_protect") if name in stored}


class Preview:
    """Dropout is off, so that the losses differ by the changed words alone."""

    def __init__(self, checkpoint: Path, corpus: BinaryFolder, lms: Mapping[str, Path]) -> None:
        state = read_checkpoint(checkpoint)
        self.system, self.notes = System(checkpoint, corpus, torch.device("cpu")), list[str]()
        if not isinstance(self.system.hub.models[0], TransformerModelBase | TakesEmbeddings):
            raise UsageError(f"{checkpoint} is no Transformer, which the attack needs; name one")
        self.task = self._task(state["cfg"]["task"], corpus, lms)
        self.criterion = self._criterion(state).eval()

    def _task(self, stored: Any, corpus: BinaryFolder, lms: Mapping[str, Path]) -> Any:
        cfg = AugmentedTranslationConfig(
            **_inherited(stored, AugmentedTranslationConfig, _TASK_SETTINGS)
        )
        cfg.data, cfg.train_subset, cfg.dataset_impl = str(corpus.path), "train", None
        cfg.source_lang, cfg.target_lang = corpus.langs
        cfg.required_seq_len_multiple, sides = 1, []
        for side in ("source", "target"):
            used = stored.get(f"augment_{side}_lm")
            if path := lms.get(side) or (used if used and Path(used).is_file() else None):
                setattr(cfg, f"augment_{side}_lm", str(path))
                sides.append(side)
            elif used:
                self.notes.append(f"{used} is gone; name the LM with --{side}-lm for soft words")
        if sides:
            cfg.augment, cfg.augment_side = "sca", "both" if len(sides) == 2 else sides[0]
        # The model's dictionaries, which have its language tags. `langs` keeps those from change.
        task = AugmentedTranslationTask(cfg, self.system.hub.src_dict, self.system.hub.tgt_dict)
        task.langs = self.system.hub.task.langs
        if sides:
            task.load_dataset("train")  # An LM is checked against it.
        return task

    def _criterion(self, state: State) -> AdvAugCriterion:
        stored = state["cfg"]["criterion"]
        cfg = AdvAugCriterionConfig(
            **_inherited(stored, AdvAugCriterionConfig, _CRITERION_SETTINGS)
        )
        cfg.sentence_avg, cfg.advaug_terms = False, "clean,adv"
        proposing = ("source", "target") if cfg.advaug_tgt_lm_share else ("source",)
        has_lms = all(self.task.lm_paths[side] for side in proposing)
        if stored.get("advaug_proposal") == "frozen-lm" and has_lms:
            cfg.advaug_proposal = "frozen-lm"
        elif not any(key.startswith("proposals.") for key in state.get("criterion") or {}):
            cfg.advaug_proposal, cfg.advaug_tgt_lm_share = "neighbours", 0
            self.notes.append(
                "the checkpoint has no joint LM, so embedding neighbours are proposed"
            )
        criterion = AdvAugCriterion(self.task, cfg)
        criterion.load_state_dict(state.get("criterion"))
        return criterion

    def _step(self, source: str, reference: str) -> Step:
        sides, tags = [], self.system.engine.tags
        for text, codec, with_tags, dictionary in (
            (source, self.system.source, tags.source, self.task.src_dict),
            (reference, self.system.target, tags.target, self.task.tgt_dict),
        ):
            pieces = with_tags(codec.encode(text).split())
            if len(pieces) > min(self.system.engine.max_positions):
                raise UsageError(f"'{text[:40]}...' is too long for the model; split it")
            tokens = torch.tensor([dictionary.index(piece) for piece in pieces])
            sides += [[tokens], [len(tokens)], dictionary]
        pairs = LanguagePairDataset(*sides, eos=self.task.tgt_dict.index(tags.decoder_start))
        translator = Passes(self.system.hub.models[0], self.criterion.execution)
        step = self.criterion.step_of(pairs.collater([pairs[0]]), translator)
        assert self.criterion.proposals is not None
        self.criterion.proposals(step)
        return step

    def rows(self, source: str, reference: str, beam: int) -> Iterator[tuple[str, str]]:
        """Labels and texts, in pieces as the model reads them."""
        step = self._step(source, reference)
        adversaries = attack(step, torch.full((1, 2), 0.5))
        sources = torch.cat([step.source.tokens, adversaries.source_tokens])
        targets = torch.cat([step.target.tokens, adversaries.target_tokens])
        translations = self.system.search(list(sources), beam)
        for index, name in enumerate(("original", "adversarial 1", "adversarial 2")):
            translator, row = step.translator, slice(index, index + 1)
            inputs = Inputs(translator.source(sources[row]), translator.target(targets[row]))
            nll = translator.head.nll(translator.run(inputs).hidden, step.labels).detach()
            yield name, f"loss {nll / step.labels.weight.sum() / math.log(2):.2f} bits a token"
            yield "  source", _marked(self.task.src_dict, sources[0], sources[index])
            yield "  decoder input", _marked(self.task.tgt_dict, targets[0], targets[index])
            yield "  translation", self.system.target.decode(translations[index])
        for side, augmentation in self.task.augmentations.items():
            for text in self._soft_words(step, side, augmentation):
                yield f"soft {side} word", text

    def _soft_words(self, step: Step, side: str, sca: SoftContextual) -> Iterator[str]:
        words, table = getattr(step, side), getattr(step.translator, f"{side}_table")
        dictionary = getattr(self.task, f"{side}_dictionary")
        sentences = Sentences(
            words.tokens, words.vocabulary, table, step.draws, self.task.execution
        )
        positions, picked, probabilities = sca.expectations(sentences)
        for position, row in zip(positions[picked], probabilities[picked], strict=True):
            best = zip(*row.topk(_SHOWN_CANDIDATES), strict=True)
            mix = " + ".join(f"{share:.2f} {dictionary[word]}" for share, word in best)
            yield f"{dictionary[words.tokens[0, position]]} → {mix} + ..."


def _marked(dictionary: Dictionary, old: Tensor, new: Tensor) -> str:
    return " ".join(
        dictionary[after] if after == before else f"[{dictionary[before]} → {dictionary[after]}]"
        for before, after in zip(old, new, strict=True)
        if before != dictionary.eos()
    )
