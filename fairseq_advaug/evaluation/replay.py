"""A checkpoint set up as its training had it, so that `preview` can call training's own code."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

import torch
from fairseq.data import LanguagePairDataset
from fairseq.models.transformer import TransformerModelBase

from fairseq_advaug.checkpoints import read_checkpoint
from fairseq_advaug.checkpoints.loading import TrainedModel
from fairseq_advaug.common.flags import AdvAugCriterionConfig, AugmentedTranslationConfig
from fairseq_advaug.common.options import join_entries, split_entries
from fairseq_advaug.corpus.binary import BinaryFolder
from fairseq_advaug.criterion import AdvAugCriterion, Sample
from fairseq_advaug.errors import UsageError
from fairseq_advaug.model.passes import Passes
from fairseq_advaug.model.prediction import Prediction
from fairseq_advaug.model.words import Words
from fairseq_advaug.model.wrapper import TakesEmbeddings
from fairseq_advaug.task import AugmentedTranslationTask
from fairseq_advaug.terms.step import Step

PiecePair = tuple[list[str], list[str]]

# The starts of the names of those settings that shape a term, and not its speed or precision.
_CRITERION_SETTINGS = (
    *("advaug_src", "advaug_tgt", "advaug_attack", "advaug_cand", "advaug_lm_"),
    *("advaug_protect", "advaug_teacher", "label_smoothing", "ignore_prefix_size"),
)
_TASK_SETTINGS = ("augment_", "advaug_protect")


def _inherited(schema: type, stored: Mapping[str, Any], starts: tuple[str, ...]) -> Any:
    names = [each.name for each in fields(schema) if each.name.startswith(starts)]
    return schema(**{name: stored[name] for name in names if name in stored})


class Replay:
    def __init__(self, checkpoint: Path, corpus: BinaryFolder, lms: Mapping[str, Path]) -> None:
        """`lms` are by side, and take the place of those of training."""
        self.state, self.corpus, self.notes = read_checkpoint(checkpoint), corpus, list[str]()
        self.trained = TrainedModel(self.state, str(checkpoint), corpus)
        self.model = self.trained.build()
        if not isinstance(self.model, TransformerModelBase | TakesEmbeddings):
            raise UsageError(f"{checkpoint} is no Transformer, which the attack needs; name one")
        self.own_terms = self.state["cfg"]["criterion"].get("advaug_terms", "clean")
        self.own_augment = self.state["cfg"]["task"].get("augment", "none")
        self.lms = {}
        for side in ("source", "target"):
            used = self.state["cfg"]["task"].get(f"augment_{side}_lm")
            if path := lms.get(side) or (used if used and Path(used).is_file() else None):
                self.lms[side] = str(path)
            elif used:
                self.notes.append(f"{used} is gone; name the LM with --{side}-lm for soft words")
        # It attacks and, if there are LMs, makes soft words, whatever training did.
        self.attacker = self.criterion("clean,adv", self._sca()).eval()
        if self.attacker.cfg.advaug_proposal == "neighbours":
            self.notes.append(
                "the checkpoint has no joint LM, so embedding neighbours are proposed"
            )

    def _sca(self) -> str:
        if not self.lms:
            return "none"
        own = split_entries(self.own_augment, "--augment")
        side = "both" if len(self.lms) == 2 else next(iter(self.lms))
        return join_entries({"sca": {**own.get("sca", own.get("lm-sample", {})), "side": side}})

    def criterion(self, terms: str, augment: str, path: str = "fast") -> AdvAugCriterion:
        """With the checkpoint's other settings and its joint LM, and with a task of its own."""
        stored = self.state["cfg"]["criterion"]
        cfg = _inherited(AdvAugCriterionConfig, stored, _CRITERION_SETTINGS)
        cfg.sentence_avg, cfg.advaug_terms, cfg.advaug_path = False, terms, path
        proposing = {"source", "target"} if cfg.advaug_tgt_lm_share else {"source"}
        if stored.get("advaug_proposal") == "frozen-lm" and proposing <= set(self.lms):
            cfg.advaug_proposal = "frozen-lm"
        elif not any(key.startswith("proposals.") for key in self.state.get("criterion") or {}):
            cfg.advaug_proposal, cfg.advaug_tgt_lm_share = "neighbours", 0
        criterion = AdvAugCriterion(self._task(augment), cfg)
        criterion.load_state_dict(self.state.get("criterion"))
        return criterion

    def _task(self, augment: str) -> AugmentedTranslationTask:
        cfg = _inherited(AugmentedTranslationConfig, self.state["cfg"]["task"], _TASK_SETTINGS)
        cfg.data, cfg.train_subset, cfg.dataset_impl = str(self.corpus.path), "train", None
        cfg.source_lang, cfg.target_lang = self.corpus.langs
        cfg.augment_source_lm, cfg.augment_target_lm = map(self.lms.get, ("source", "target"))
        cfg.augment, cfg.required_seq_len_multiple = augment, 1
        # The model's dictionaries, which have its language tags. `langs` keeps those from change.
        own = self.trained.task
        task = AugmentedTranslationTask(cfg, own.src_dict, own.tgt_dict)
        task.langs = own.langs
        if self.lms or task.augments:
            task.load_dataset("train")  # Augmentations read it, and an LM is checked against it.
        return task

    def fits(self, pair: PiecePair) -> bool:
        tags = self.trained.tags
        longest = max(len(tags.source(pair[0])), len(tags.target(pair[1])))
        return all(pair) and longest <= min(self.model.max_positions())

    def batch(self, pairs: Sequence[PiecePair]) -> Sample:
        sides, task, tags = [], self.trained.task, self.trained.tags
        for sentences, with_tags, dictionary in zip(
            zip(*pairs, strict=True),
            (tags.source, tags.target),
            (task.src_dict, task.tgt_dict),
            strict=True,
        ):
            rows = [torch.tensor([*map(dictionary.index, with_tags(each))]) for each in sentences]
            sides += [rows, [len(row) for row in rows], dictionary]
        dataset = LanguagePairDataset(*sides, eos=task.tgt_dict.index(tags.decoder_start))
        return dataset.collater([dataset[index] for index in range(len(pairs))])

    def step(self, batch: Sample, criterion: AdvAugCriterion) -> Step:
        """With its proposals, if the criterion has any."""
        step = criterion.step_of(batch, Passes(self.model, criterion.execution))
        if criterion.proposals is not None:
            criterion.proposals(step)
        return step

    def sca_predictions(self, step: Step) -> Iterator[tuple[str, Any, Words, Prediction]]:
        """Each side that has an LM, with its augmentation, its words and what the LM expects."""
        for side, sca in self.attacker.task.augmentations.items() if self.lms else ():
            words, table = getattr(step, side), getattr(step.passes, f"{side}_table")
            yield side, sca, words, sca.lm.predict(words.tokens, table, step.passes.execution)
