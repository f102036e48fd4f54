"""Applies the augmentations that need no model to a batch, where the data loader collates it."""

import logging
import operator
import random
from argparse import Namespace
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import torch
from fairseq.data import BaseWrapperDataset, Dictionary
from omegaconf import OmegaConf
from torch import Tensor

from fairseq_advaug.augment.base import InLoader
from fairseq_advaug.augment.bpe_dropout import BPEDropout
from fairseq_advaug.augment.copying import Copy
from fairseq_advaug.augment.joining import Join, Pair
from fairseq_advaug.augment.lexicon import LexiconSwap
from fairseq_advaug.augment.pointing import Pointing
from fairseq_advaug.augment.surface import OnText
from fairseq_advaug.ops.padding import pad_on_right, shift_right

logger = logging.getLogger(__name__)

Sample = dict[str, Any]
Rows = list[list[int]]
KEY = "rewritten"  # Of a sample. Only a training step reads it.
NOISY_SOURCE = "noisy_source"  # The key under which that step then finds the source with noise.


class Rewriter:
    """`lexicon`, `copy` and `join` change the pairs. Then come noise, subwords and `pointers`."""

    def __init__(self, task: Any, augmentations: Mapping[str, InLoader]) -> None:
        self._source, self._target = task.texts["source"], task.texts["target"]
        self._pad, self._unk = task.source_dictionary.pad(), task.source_dictionary.unk()
        self._task, self._longest = task, task.max_positions()
        each = augmentations.values()
        self._lexicon = next((x for x in each if isinstance(x, LexiconSwap)), None)
        self._copy = next((x for x in each if isinstance(x, Copy)), None)
        self._join = next((x for x in each if isinstance(x, Join)), None)
        self._pointing = next((x for x in each if isinstance(x, Pointing)), None)
        self._noises = [x for x in each if isinstance(x, OnText)]
        self._samplers = [x for x in each if isinstance(x, BPEDropout)]
        for name, noise in augmentations.items():
            if isinstance(noise, OnText) and not noise.has_effect():
                logger.warning(
                    f"--augment {name} has no effect, as the source has nothing to alter"
                )

    def __reduce__(self) -> tuple[Any, ...]:
        """With several GPUs a loader's workers are spawned, and each builds its own."""
        task, cfg = self._task, self._task.cfg
        pairs = task.dataset(cfg.train_subset)
        if OmegaConf.is_config(cfg):  # fairseq's enums cannot be pickled.
            flags: Any = OmegaConf.to_container(cfg, resolve=True, enum_to_str=True)
            cfg = Namespace(**flags)
        return _rebuilt, (type(task), cfg, task.src_dict, task.tgt_dict, pairs)

    def __call__(self, sample: Sample, rng: random.Random) -> Sample:
        """`pair` updates the sample. `noisy` is its source [B, S'], padded on the right."""
        rows = map(self._rows, (sample["net_input"]["src_tokens"], sample["target"]))
        pairs = given = list(map(Pair, sample["id"].tolist(), *rows))
        counts = {"changed": 0}
        if self._lexicon:
            pairs = self._swapped(self._lexicon, pairs, rng)
            counts["changed"] += _changed(given, [each.source for each in pairs])
        if self._copy:
            before, pairs = pairs, self._with_items(self._copy, pairs, rng)
            counts["copies"] = sum(map(operator.ne, before, pairs))
        if self._join:
            pairs = self._join.join(pairs, rng)
        noisy = [self._noisy(each.source, rng) for each in pairs]
        counts["changed"] += _changed(pairs, noisy)
        if pointing := self._pointing:
            both = [pointing.point(*each, rng) for each in zip(pairs, noisy, strict=True)]
            pairs, noisy = [pair for pair, _ in both], [row for _, row in both]
        update = self._as_sample(sample, pairs) if pairs != given else {}
        return {"pair": update, "noisy": self._padded(noisy), **counts}

    def _swapped(self, lexicon: LexiconSwap, pairs: list[Pair], rng: random.Random) -> list[Pair]:
        return [self._edited(each, partial(lexicon.swap, each.id, rng=rng)) for each in pairs]

    def _with_items(self, copy: Copy, pairs: list[Pair], rng: random.Random) -> list[Pair]:
        # One kind of item for the batch, or each batch would be padded to the length of a URL.
        insert = partial(copy.insert, invent=rng.choice(copy.inventions), rng=rng)
        return [self._edited(x, insert) if rng.random() < copy.prob else x for x in pairs]

    def _edited(self, pair: Pair, edit: Callable[[str, str], tuple[str, str]]) -> Pair:
        """It stays as it is if a side would get too long, or could not spell its new text."""
        sides, rows = (self._source, self._target), (pair.source, pair.target)
        bodies = [side.body(row) for side, row in zip(sides, rows, strict=True)]
        first, second = self._source.text(rows[0][bodies[0]]), self._target.text(rows[1][bodies[1]])
        if not (first and second) or (texts := edit(first, second)) == (first, second):
            return pair
        new = []
        for side, row, body, text, longest in zip(
            sides, rows, bodies, texts, self._longest, strict=True
        ):
            tokens = side.tokens(text) or []
            new.append([*row[: body.start], *tokens, *row[body.stop :]])
            if not tokens or self._unk in tokens or len(new[-1]) > longest:
                return pair
        return Pair(pair.id, *new)

    def _noisy(self, row: list[int], rng: random.Random) -> list[int]:
        noisy = row.copy()
        for stretch in reversed(self._source.stretches(row)):
            noisy[stretch] = self._altered(row[stretch], rng)
        return row if noisy == row or len(noisy) > self._longest[0] else noisy

    def _altered(self, tokens: list[int], rng: random.Random) -> list[int]:
        if self._noises and (clean := self._source.text(tokens)):
            text = clean
            for noise in self._noises:
                text = noise.alter(text, rng)
            tokens = tokens if text == clean else self._source.tokens(text) or tokens
        for sampler in self._samplers:
            tokens = sampler.segment(tokens, rng)
        return tokens

    def _as_sample(self, sample: Sample, pairs: list[Pair]) -> Sample:
        ids, sources, targets = map(list, zip(*pairs, strict=True))
        target = self._padded(targets)
        previous = shift_right(target, self._pad).masked_fill(target == self._pad, self._pad)
        starts = pad_on_right(sample["net_input"]["prev_output_tokens"], self._pad)[:, 0]  # [B]
        previous[:, 0] = starts[: len(targets)]  # All are the same symbol.
        inputs = {
            "src_tokens": self._padded(sources),
            "src_lengths": torch.tensor(list(map(len, sources))),
            "prev_output_tokens": previous,
        }
        return {
            "id": torch.tensor(ids),
            "nsentences": len(ids),
            "net_input": sample["net_input"] | inputs,
            "target": target,
            "ntokens": sum(map(len, targets)),
        }

    def _rows(self, tokens: Tensor) -> Rows:
        return [[token for token in row if token != self._pad] for row in tokens.tolist()]

    def _padded(self, rows: Rows) -> Tensor:
        width = max(map(len, rows))
        return torch.from_numpy(np.array([row + [self._pad] * (width - len(row)) for row in rows]))


def _changed(pairs: list[Pair], sources: Rows) -> int:
    """How many of the pairs' source tokens are gone."""
    return sum(
        sum(token not in kept for token in pair.source)
        for pair, new in zip(pairs, sources, strict=True)
        if pair.source is not new and (kept := set(new))
    )


def _rebuilt(kind: Any, cfg: Any, source: Dictionary, target: Dictionary, pairs: Any) -> Rewriter:
    task = kind(cfg, source, target)
    task.datasets[cfg.train_subset] = pairs
    return task.rewriter


class RewrittenPairs(BaseWrapperDataset):
    """A batch's noise follows from the seed, the epoch and its pairs, so a run resumes exactly."""

    def __init__(self, pairs: Any, rewriter: Rewriter, seed: int) -> None:
        super().__init__(pairs)
        self._rewriter, self._seed = rewriter, seed
        # fairseq's workers outlive an epoch, and would never see a plain number change.
        self._epoch = torch.zeros((), dtype=torch.long).share_memory_()

    def set_epoch(self, epoch: int) -> None:
        super().set_epoch(epoch)
        self._epoch.fill_(epoch)

    def __getitems__(self, indices: list[int]) -> Any:
        if hasattr(self.dataset, "__getitems__"):
            return self.dataset.__getitems__(indices)
        return [self.dataset[index] for index in indices]

    def collater(self, samples: Any) -> Sample:
        if not (batch := self.dataset.collater(samples)):
            return batch
        rng = random.Random(f"{self._seed} {int(self._epoch)} {int(batch['id'].min())}")
        return {**batch, KEY: self._rewriter(batch, rng)}
