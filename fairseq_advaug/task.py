"""`--task augmented_translation`: stock translation, whose training batches are augmented."""

import random
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from fairseq import utils
from fairseq.data import Dictionary
from fairseq.optim.amp_optimizer import AMPOptimizer
from fairseq.tasks import register_task
from fairseq.tasks.translation import TranslationTask
from torch import Tensor, nn
from torch.nn import functional

from fairseq_advaug import graphs
from fairseq_advaug.augment import rewriting
from fairseq_advaug.augment.base import Augmentation, InLoader, Sentences
from fairseq_advaug.augment.chain import Chain
from fairseq_advaug.augment.choices import parse_augmentations
from fairseq_advaug.augment.rewriting import Rewriter, RewrittenPairs
from fairseq_advaug.augment.texts import SideText
from fairseq_advaug.common import devices, logs
from fairseq_advaug.common.flags import AugmentedTranslationConfig, check_ranges
from fairseq_advaug.common.registry import is_built_in
from fairseq_advaug.common.untyped import FairseqModule
from fairseq_advaug.errors import UsageError
from fairseq_advaug.fairseq_patches.gathered_pairs import gather_if_possible
from fairseq_advaug.lm.frozen import FrozenLM
from fairseq_advaug.lm.loading import check_language, load_lm
from fairseq_advaug.model import from_flags
from fairseq_advaug.model.wrapper import wrap
from fairseq_advaug.ops.draws import Draws, seeded_generator
from fairseq_advaug.ops.padding import pad_on_right
from fairseq_advaug.ops.vocabulary import Vocabulary
from fairseq_advaug.terms import effects

Sample = dict[str, Any]
_INPUT_KEYS = {
    "source": ("src_tokens", "src_embeddings"),
    "target": ("prev_output_tokens", "tgt_embeddings"),
}
_SENTENCES_TO_CHECK_AN_LM = 32


@register_task("augmented_translation", dataclass=AugmentedTranslationConfig)
class AugmentedTranslationTask(TranslationTask):
    """Files are opened only by training: whatever else builds the task needs no LM."""

    def __init__(
        self, cfg: AugmentedTranslationConfig, src_dict: Dictionary, tgt_dict: Dictionary
    ) -> None:
        super().__init__(cfg, src_dict, tgt_dict)
        check_ranges(cfg, AugmentedTranslationConfig)
        self.execution = from_flags.execution_of(cfg)
        self.lm_paths = {"source": cfg.augment_source_lm, "target": cfg.augment_target_lm}
        self._lms: dict[str, FrozenLM] = {}
        self._choices = parse_augmentations(cfg.augment)
        self.augments = any(each.kind.sides for each in self._choices)
        self._active = [each for each in self._choices if each.is_on(cfg.augment_prob)]
        self.changes_batches = bool(self._active)
        self._rewritten: RewrittenPairs | None = None
        self._criterion_may_read_lms = True
        self.updates_before_epoch = 0  # The trainer sets it.
        graphs.attach(self, cfg)
        if self.augments:
            self._check_flags()

    def _check_flags(self) -> None:
        from_flags.refuse_sharding(self.cfg)
        soft: dict[str, str] = {}
        for choice in self._choices:
            name, sides = f"--augment {choice.name}", choice.sides(self.cfg.augment_side)
            if not sides:
                raise UsageError(f"{name} acts only with --augment-side {choice.kind.sides[0]}")
            if self.cfg.load_alignments:
                raise UsageError(f"{name} moves tokens away from --load-alignments; leave one out")
            for side in sides:
                if choice.kind.needs_lm and not self.lm_paths[side]:
                    raise UsageError(
                        f"{name} needs --augment-{side}-lm; train it with `fairseq-advaug "
                        "train-lm`, or leave that side alone with --augment-side"
                    )
                if side in choice.kind.soft_sides and soft.setdefault(side, name) != name:
                    raise UsageError(
                        f"{soft[side]} and {choice.name} both replace the {side}'s embeddings; "
                        "keep one of them to the other side, as in drop:side=source"
                    )
        if {"bpe-dropout", "subwords"} <= {each.name for each in self._choices}:
            raise UsageError("--augment bpe-dropout is another name of subwords; give one")

    def build_criterion(self, *args: Any, **kwargs: Any) -> nn.Module:
        criterion = super().build_criterion(*args, **kwargs)
        is_stock = type(criterion).__module__.startswith("fairseq.")
        self._criterion_may_read_lms = getattr(criterion, "may_read_lms", not is_stock)
        return criterion

    def _refuse_unread_lms(self) -> None:
        flags = [f"--augment-{side}-lm" for side, path in self.lm_paths.items() if path]
        may_read = (each.kind.needs_lm or not is_built_in(each.kind) for each in self._choices)
        if flags and not self._criterion_may_read_lms and not any(may_read):
            raise UsageError(
                f"nothing reads {' and '.join(flags)}; add --augment sca, or an attack with "
                "--advaug-proposal frozen-lm, or name no LM"
            )

    @cached_property
    def vocabularies(self) -> dict[str, Vocabulary]:
        return dict(zip(_INPUT_KEYS, from_flags.vocabularies_of(self, self.cfg), strict=True))

    @cached_property
    def texts(self) -> dict[str, SideText]:
        return {side: SideText(self, side) for side in _INPUT_KEYS}

    @cached_property
    def rewriter(self) -> Rewriter | None:
        """The augmentations that the data loader runs."""
        chosen = [each for each in self._active if issubclass(each.kind, InLoader)]
        if not chosen:
            return None
        return Rewriter(self, {each.name: each.build(self, "source") for each in chosen})

    @cached_property
    def augmentations(self) -> dict[str, Augmentation]:
        """By side, those that run in the step."""
        self._refuse_unread_lms()
        idle = effects.idle_for_augmentation(self.cfg.augment)
        if self.cfg.augment_prob == 0:  # That turns any augmentation off.
            idle.pop("augment-prob", None)
        effects.warn_of_idle_flags(self.cfg, AugmentedTranslationConfig, idle)
        found = {}
        for side in self.vocabularies:
            links = {
                each.name: each.build(self, side)
                for each in self._active
                if side in each.sides(self.cfg.augment_side) and each.name in self.kinds_in_step
            }
            if links:
                found[side] = Chain(links) if len(links) > 1 else links.popitem()[1]
        return found

    @property
    def kinds_in_step(self) -> dict[str, type[Augmentation]]:
        return {x.name: x.kind for x in self._active if not issubclass(x.kind, InLoader)}

    def load_dataset(self, split: str, *args: Any, **kwargs: Any) -> None:
        super().load_dataset(split, *args, **kwargs)
        gather_if_possible(self.datasets[split])

    def get_batch_iterator(self, dataset: Any, *args: Any, **kwargs: Any) -> Any:
        # Only the trainer names an epoch: fairseq-generate may read the training split too.
        is_training = "epoch" in kwargs and dataset is self.datasets.get(self.cfg.train_subset)
        if is_training and self.rewriter:
            if self._rewritten is None or self._rewritten.dataset is not dataset:
                self._rewritten = RewrittenPairs(dataset, self.rewriter, self.cfg.advaug_seed)
            dataset = self._rewritten
        return super().get_batch_iterator(dataset, *args, **kwargs)

    def training_sentences(self, side: str, most: int) -> list[Tensor]:
        """Up to `most` sentences of one side, spread evenly over the training data."""
        pairs = self.dataset(self.cfg.train_subset)
        sentences = pairs.src if side == "source" else pairs.tgt
        return [sentences[i] for i in range(0, len(sentences), -(-len(sentences) // most))]

    def frozen_lm(self, side: str) -> FrozenLM:
        if side not in self._lms:
            path, pairs = Path(self.lm_paths[side] or ""), self.dataset(self.cfg.train_subset)
            is_source = side == "source"
            sizes = pairs.src_sizes if is_source else pairs.tgt_sizes
            longest = min(int(sizes.max()), self.max_positions()[0 if is_source else 1])
            lm = load_lm(path, side, getattr(self, f"{side}_dictionary"), longest)
            own, other = (
                self.training_sentences(name, _SENTENCES_TO_CHECK_AN_LM)
                for name in (side, "target" if is_source else "source")
            )
            other_side = other if self.src_dict == self.tgt_dict else None
            is_joint = self.lm_paths["source"] == self.lm_paths["target"]
            check_language(lm, path, own, other_side, self.updates_before_epoch > 0, is_joint)
            self._lms[side] = lm
        return self._lms[side]

    def begin_epoch(self, epoch: int, model: FairseqModule) -> None:
        super().begin_epoch(epoch, model)
        _ = self.augmentations  # Only training gets here: open the LMs, and fail early.

    def train_step(
        self,
        sample: Sample,
        model: FairseqModule,
        criterion: nn.Module,
        optimizer: Any,
        update_num: int,
        ignore_grad: bool = False,
    ) -> tuple[Tensor, int, logs.Logs]:
        host_log: logs.Logs = {}
        sample = self.with_rewriting(sample, host_log)
        loss, sample_size, log = self.device_step(
            sample, model, criterion, optimizer, update_num, ignore_grad
        )
        for key, value in host_log.items():
            logs.add(log, key, value)
        return loss, sample_size, log

    def with_rewriting(self, sample: Sample, log: logs.Logs) -> Sample:
        """The batch with the loader's new pairs, and with its noisy source beside the clean one."""
        if not self.rewriter:
            return sample
        rewritten = sample.get(rewriting.KEY) or self._rewrite_now(self.rewriter, sample)
        if "copies" in rewritten:
            logs.add_share(log, "copies", rewritten["copies"], sample["nsentences"])
        logs.add_share(log, "augmented", rewritten["changed"], 0)
        return {**sample, **rewritten["pair"], rewriting.NOISY_SOURCE: rewritten["noisy"]}

    def device_step(
        self,
        sample: Sample,
        model: FairseqModule,
        criterion: nn.Module,
        optimizer: Any,
        update_num: int,
        ignore_grad: bool = False,
    ) -> tuple[Tensor, int, logs.Logs]:
        """The part of a training step that a graph can hold."""
        log: logs.Logs = {}
        if self.changes_batches:
            with torch.autocast("cuda", enabled=isinstance(optimizer, AMPOptimizer)):
                sample = self.augment(sample, model, log)
        loss, sample_size, criterion_log = super().train_step(
            sample, model, criterion, optimizer, update_num, ignore_grad
        )
        return loss, sample_size, {**criterion_log, **log}

    def augment(self, sample: Sample, model: FairseqModule, log: logs.Logs) -> Sample:
        """A copy of the batch, padded on the right. fairseq may run the original again."""
        transformer, device = wrap(model), sample["target"].device
        from_flags.warn_if_slow(self.execution, device)
        tables = transformer.encoder.embed_tokens, transformer.decoder.embed_tokens
        draws, original = Draws(device), sample["net_input"]
        inputs = {**original, "execution": self.execution}
        changed: dict[str, Tensor | int] = {}
        if rewriting.NOISY_SOURCE in sample:
            inputs["src_tokens"], changed["source"] = sample[rewriting.NOISY_SOURCE], 0
        for (side, (tokens_key, embeddings_key)), table in zip(
            _INPUT_KEYS.items(), tables, strict=True
        ):
            vocabulary = self.vocabularies[side] = self.vocabularies[side].to(device)
            tokens = pad_on_right(inputs[tokens_key], vocabulary.pad)
            inputs[tokens_key], inputs[embeddings_key] = tokens, None
            if side in self.augmentations:
                sentences = Sentences(tokens, vocabulary, table, draws, self.execution)
                result = self.augmentations[side](sentences)
                inputs[tokens_key], inputs[embeddings_key] = result.tokens, result.embeddings
                changed[side] = changed.get(side, 0) + result.changed.sum()
            if side in changed:
                words = vocabulary.ordinary[original[tokens_key]].sum()
                logs.add_share(log, "augmented", changed[side], words)
        inputs["src_lengths"] = inputs["src_tokens"].ne(self.src_dict.pad()).sum(1)
        return {
            **sample,
            "net_input": inputs,
            "original_net_input": self._as_wide_as(inputs, original),
            "target": pad_on_right(sample["target"], self.tgt_dict.pad()),
        }

    def _rewrite_now(self, rewriter: Rewriter, sample: Sample) -> Sample:
        """For a batch that did not come from `get_batch_iterator`. A GPU waits for this."""
        rng = random.Random(int(seeded_generator().integers(2**62)))
        rewritten = rewriter(utils.move_to_cpu(sample), rng)
        return utils.apply_to_sample(lambda values: values.to(sample["target"].device), rewritten)

    def _as_wide_as(self, noisy: Sample, original: Sample) -> Sample:
        """A GPU runs both batches as one if their sources are equally wide."""
        tokens = original["src_tokens"]
        missing = noisy["src_tokens"].size(1) - tokens.size(1)
        if missing <= 0 or devices.on_host(tokens):
            return original
        return {
            **original,
            "src_tokens": functional.pad(tokens, (0, missing), value=self.src_dict.pad()),
        }

    def reduce_metrics(self, logging_outputs: list[logs.Logs], criterion: nn.Module) -> None:
        super().reduce_metrics(logging_outputs, criterion)
        for key in ("augmented", "copies"):
            logs.report_share(logging_outputs, key)
