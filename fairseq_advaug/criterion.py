"""`--criterion advaug`: fairseq's batch becomes a `Step`, and its terms a loss and a log."""

import logging
import math
import weakref
from functools import partial
from typing import Any, ClassVar

import torch
from fairseq.criterions import register_criterion
from fairseq.criterions.label_smoothed_cross_entropy import LabelSmoothedCrossEntropyCriterion
from fairseq.data import ConcatDataset
from fairseq.logging import metrics
from torch import Tensor, nn

from fairseq_advaug import graphs
from fairseq_advaug.common import logs
from fairseq_advaug.common.flags import AdvAugCriterionConfig, check_ranges
from fairseq_advaug.errors import UsageError
from fairseq_advaug.model import from_flags
from fairseq_advaug.model.inputs import Inputs
from fairseq_advaug.model.passes import Passes
from fairseq_advaug.model.wrapper import TakesEmbeddings, wrap
from fairseq_advaug.ops.draws import Draws, changing
from fairseq_advaug.ops.padding import pad_on_right
from fairseq_advaug.ops.targets import Labels
from fairseq_advaug.terms import effects
from fairseq_advaug.terms.base import parse_terms
from fairseq_advaug.terms.curriculum import Curriculum, half_life_of
from fairseq_advaug.terms.objective import sum_of_terms
from fairseq_advaug.terms.proposals import Proposals
from fairseq_advaug.terms.step import Step, Words

logger = logging.getLogger(__name__)

STATE_VERSION = 1
Sample = dict[str, Any]


@register_criterion("advaug", dataclass=AdvAugCriterionConfig)
class AdvAugCriterion(LabelSmoothedCrossEntropyCriterion):
    """Outside training it is the stock criterion. Checkpoints store this class's name."""

    # fairseq reports a finished update only through reduce_metrics, which it calls on the class.
    _in_training: ClassVar["weakref.ref[AdvAugCriterion]"]

    def __init__(self, task: Any, cfg: AdvAugCriterionConfig) -> None:
        super().__init__(
            task, cfg.sentence_avg, cfg.label_smoothing, cfg.ignore_prefix_size, cfg.report_accuracy
        )
        check_ranges(cfg, AdvAugCriterionConfig)
        from_flags.refuse_sharding(cfg)
        self.cfg = cfg
        self.execution = from_flags.execution_of(cfg)
        self.vocabularies = from_flags.vocabularies_of(task, cfg)
        self.terms = parse_terms(cfg.advaug_terms)
        self._check_against_task()
        needs_proposals = any(term.needs_proposals for term in self.terms.values())
        self.proposals = Proposals(cfg, task) if needs_proposals else None
        self.may_read_lms = needs_proposals and cfg.advaug_proposal == "frozen-lm"
        self.curriculum = Curriculum(half_life_of(cfg), cfg.advaug_curriculum_rank != "kl")
        self.updates = 0
        # fairseq saves a criterion only if it has parameters.
        self.anchor = None if list(self.parameters()) else nn.Parameter(torch.zeros(1))
        self._model_is_checked = False
        graphs.attach(task, cfg)

    def _check_against_task(self) -> None:
        readers = [name for name, term in self.terms.items() if term.reads_augmented]
        augments = getattr(self.task, "augments", False)
        if readers and not augments:
            raise UsageError(
                f"--advaug-terms {readers[0]} needs --task augmented_translation and an --augment"
            )
        if augments and not readers and not {"clean", "rdrop"} & set(self.terms):
            raise UsageError("no term reads the batch of --augment; add clean or agree")
        self.clean_reads_augmented = not readers

    def check_model(self, model: nn.Module) -> None:
        if any(term.reads_gradients for term in self.terms.values()) and any(
            hasattr(part, "precheckpoint_forward") for part in model.modules()
        ):
            raise UsageError(
                "--checkpoint-activations gives no gradient by the embeddings, which attacks "
                "need; leave it out, and save memory with a smaller batch and --update-freq"
            )
        self._model_is_checked = True

    def _warn_of_idle_flags(self) -> None:
        cfg = self.cfg
        has_synthetic = cfg.advaug_synthetic_part is not None
        idle = effects.idle_for_terms(self.terms, str(cfg.advaug_proposal), has_synthetic)
        effects.warn_of_idle_flags(cfg, AdvAugCriterionConfig, idle)

    def forward(
        self, model: nn.Module, sample: Sample, reduce: bool = True
    ) -> tuple[Tensor, int, logs.Logs]:
        if not model.training:
            return super().forward(model, sample, reduce)
        transformer = wrap(model)
        if not self._model_is_checked:
            self.check_model(transformer)
            self._warn_of_idle_flags()
        self._follow_updates(transformer)
        AdvAugCriterion._in_training = weakref.ref(self)
        from_flags.warn_if_slow(self.execution, sample["target"].device)

        objective = partial(self._objective, sample)
        loss, log = model(None, None, None, execution=self.execution, objective=objective)
        sentences = sample["target"].size(0)
        sample_size = sentences if self.sentence_avg else sample["ntokens"]
        log.update(ntokens=sample["ntokens"], nsentences=sentences, sample_size=sample_size)
        return loss, sample_size, log

    def _follow_updates(self, transformer: TakesEmbeddings) -> None:
        """Start the curriculum afresh if fairseq has reset its count, as fine-tuning does."""
        if transformer.num_updates not in (None, self.updates):
            self.updates, self.curriculum.threshold = transformer.num_updates or 0, None

    def _objective(self, sample: Sample, passes: Passes) -> tuple[Tensor, logs.Logs]:
        step = self.step_of(sample, passes)
        loss, main = sum_of_terms(
            step, self.terms, self.curriculum, lambda: self.updates, self.proposals
        )
        if self.anchor is not None:
            loss = loss + 0 * self.anchor[0]  # DDP waits for every parameter's gradient.
        logs.add(step.logs, "loss", loss.clone())  # fairseq may zero the loss in place.
        labels = main.targets[0]  # Of a part of the batch, if the term has a share.
        assert isinstance(labels, Labels)
        scale = step.sentences / len(labels.tokens)
        logs.add(step.logs, "nll_loss", step.score(main).nll * scale)
        if self.report_accuracy:
            with torch.no_grad():
                guesses = passes.head.logits(passes.run(main.inputs).hidden).argmax(-1)
            counted = labels.weight > 0
            logs.add(step.logs, "n_correct", (counted & (guesses == labels.tokens)).sum())
            logs.add(step.logs, "total", counted.sum())
        return loss, step.logs

    def step_of(self, sample: Sample, passes: Passes) -> Step:
        device = sample["target"].device
        if self.vocabularies[0].ordinary.device != device:
            self.vocabularies = self.vocabularies[0].to(device), self.vocabularies[1].to(device)
        given = sample["net_input"]
        original = sample.get("original_net_input") or given
        source, target = (
            Words(pad_on_right(original[key], vocabulary.pad), vocabulary)
            for key, vocabulary in zip(
                ("src_tokens", "prev_output_tokens"), self.vocabularies, strict=True
            )
        )
        augmented = augmented_words = None
        if original is not given:
            augmented = Inputs(
                passes.source(given["src_tokens"], given["src_embeddings"]),
                passes.target(given["prev_output_tokens"], given["tgt_embeddings"]),
            )
            augmented_words = (
                Words(given["src_tokens"], source.vocabulary),
                Words(given["prev_output_tokens"], target.vocabulary),
            )
        tokens = pad_on_right(sample["target"], self.padding_idx)
        weight = tokens.ne(self.padding_idx).float()
        weight[:, : self.ignore_prefix_size] = 0
        return Step(
            passes,
            self.cfg,
            Draws(device),
            source,
            target,
            Labels(tokens, weight, self.eps),
            augmented,
            self.clean_reads_augmented,
            self._is_synthetic(sample),
            augmented_words=augmented_words,
        )

    def _is_synthetic(self, sample: Sample) -> Tensor | None:
        if (part := self.cfg.advaug_synthetic_part) is None:
            return None
        # With shards, it changes from one epoch to the next.
        return sample["id"] >= changing(lambda: self._first_id_of(part), int)

    def _first_id_of(self, part: int) -> int:
        split = getattr(self.task.cfg, "train_subset", "train")
        parts: Any = getattr(self.task.dataset(split), "src", None)
        while not isinstance(parts, ConcatDataset) and hasattr(parts, "dataset"):
            parts = parts.dataset
        if not isinstance(parts, ConcatDataset) or len(parts.datasets) <= part:
            raise UsageError(
                f"--advaug-synthetic-part {part}: the data has no split {split}{part}; "
                "add it with `fairseq-advaug add-synthetic`"
            )
        return int(parts.cumulative_sizes[part - 1])

    @classmethod
    def reduce_metrics(cls, logging_outputs: list[logs.Logs]) -> None:
        super().reduce_metrics(logging_outputs)
        keys = dict.fromkeys(key for log in logging_outputs for key in log)
        terms = [key for key in keys if key.endswith("_loss") and key != "nll_loss"]
        if not terms:  # Validation.
            return
        sample_size = logs.total(logging_outputs, "sample_size")
        for key in terms:
            bits = logs.total(logging_outputs, key) / sample_size / math.log(2)
            metrics.log_scalar(key, bits, sample_size, round=3)
        for key in keys:
            if key.endswith(("_kept_whole", "_replaced_whole")):
                logs.report_share(logging_outputs, key.removesuffix("_whole"))
        if words := logs.total(logging_outputs, "lm_nll_whole"):
            bits = logs.total(logging_outputs, "lm_nll_part") / words / math.log(2)
            metrics.log_scalar("lm_loss", bits, words, round=3)

        if (criterion := cls._in_training()) is not None:
            criterion.updates += 1
            if sentences := logs.total(logging_outputs, "percentile_whole"):
                percentile = logs.total(logging_outputs, "percentile_part") / sentences
                criterion.curriculum.advance(percentile)

    def get_extra_state(self) -> dict[str, Any]:
        threshold = self.curriculum.threshold
        return {"format_version": STATE_VERSION, "updates": self.updates, "threshold": threshold}

    def set_extra_state(self, state: dict[str, Any]) -> None:
        if state["format_version"] > STATE_VERSION:
            raise UsageError("the checkpoint is from a later release; upgrade fairseq-advaug")
        self.updates, self.curriculum.threshold = state["updates"], state["threshold"]

    def load_state_dict(self, state_dict: dict[str, Any] | None, strict: bool = True) -> Any:
        """Take what fits: fine-tuning may start from stock training, or from other terms."""
        own, stored = self.state_dict(), state_dict or {}
        fitting = {
            key: value
            for key, value in stored.items()
            if key in own and getattr(value, "shape", None) == getattr(own[key], "shape", None)
        }
        # Only some builds of fairseq store _float_tensor, which holds nothing.
        missing = [key for key in own if key not in fitting and not key.endswith("_float_tensor")]
        if any(key.startswith("proposals.") for key in missing):
            logger.info("the checkpoint has no joint LM of this shape; it starts untrained")
            fitting = {key: v for key, v in fitting.items() if not key.startswith("proposals.")}
        return super().load_state_dict(fitting, strict=False)
