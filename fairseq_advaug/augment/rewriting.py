"""Applies the augmentations that need no model to a batch, where the data loader collates it."""

import logging
import random
from argparse import Namespace
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from fairseq.data import BaseWrapperDataset, Dictionary
from omegaconf import OmegaConf
from torch import Tensor

from fairseq_advaug.augment.base import InLoader
from fairseq_advaug.augment.bpe_dropout import BPEDropout
from fairseq_advaug.augment.copying import Copy
from fairseq_advaug.augment.surface import OnText
from fairseq_advaug.noise.inventions import Invention
from fairseq_advaug.ops.padding import pad_on_right, shift_right

logger = logging.getLogger(__name__)

Sample = dict[str, Any]
Rows = list[list[int]]
KEY = "rewritten"  # Of a sample. Only a training step reads it.


class Rewriter:
    """First `copy` changes the pair. Then its source gets noise, and last other subwords."""

    def __init__(self, task: Any, augmentations: Mapping[str, InLoader]) -> None:
        self._source, self._target = task.texts["source"], task.texts["target"]
        self._pad, self._unk = task.source_dictionary.pad(), task.source_dictionary.unk()
        self._task, self._longest = task, task.max_positions()
        each = augmentations.values()
        self._copy = next((x for x in each if isinstance(x, Copy)), None)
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
        sources, pair, copies = self._rows(sample["net_input"]["src_tokens"]), {}, 0
        if copy := self._copy:
            targets = self._rows(sample["target"])
            # One kind of item for the batch, or each batch would be padded to the length of a URL.
            invent = rng.choice(copy.inventions)
            copies = sum(
                self._insert(copy, *rows, invent, rng)
                for rows in zip(sources, targets, strict=True)
            )
            pair = self._pair(sample, sources, targets) if copies else {}
        noisy = [self._noisy(row, rng) for row in sources]
        changed = sum(
            sum(token not in kept for token in old)
            for old, new in zip(sources, noisy, strict=True)
            if old is not new and (kept := set(new))
        )
        counts = {"changed": changed} | ({"copies": copies} if copy else {})
        return {"pair": pair, "noisy": self._padded(noisy), **counts}

    def _insert(
        self,
        copy: Copy,
        source: list[int],
        target: list[int],
        invent: Invention,
        rng: random.Random,
    ) -> bool:
        """In place, unless a side would get too long or could not spell the item."""
        sides, rows = (self._source, self._target), (source, target)
        if rng.random() >= copy.prob:
            return False
        bodies = [side.body(row) for side, row in zip(sides, rows, strict=True)]
        first, second = self._source.text(source[bodies[0]]), self._target.text(target[bodies[1]])
        if not (first and second):
            return False
        new = [
            side.tokens(x) or []
            for side, x in zip(sides, copy.insert(first, second, invent, rng), strict=True)
        ]
        for row, body, tokens, longest in zip(rows, bodies, new, self._longest, strict=True):
            if (
                not tokens
                or self._unk in tokens
                or len(row) - len(row[body]) + len(tokens) > longest
            ):
                return False
        source[bodies[0]], target[bodies[1]] = new
        return True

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

    def _pair(self, sample: Sample, sources: Rows, targets: Rows) -> Sample:
        target = self._padded(targets)
        previous = shift_right(target, self._pad).masked_fill(target == self._pad, self._pad)
        previous[:, 0] = pad_on_right(sample["net_input"]["prev_output_tokens"], self._pad)[:, 0]
        inputs = {
            "src_tokens": self._padded(sources),
            "src_lengths": torch.tensor(list(map(len, sources))),
            "prev_output_tokens": previous,
        }
        return {
            "net_input": sample["net_input"] | inputs,
            "target": target,
            "ntokens": sum(map(len, targets)),
        }

    def _rows(self, tokens: Tensor) -> Rows:
        return [[token for token in row if token != self._pad] for row in tokens.tolist()]

    def _padded(self, rows: Rows) -> Tensor:
        width = max(map(len, rows))
        return torch.from_numpy(np.array([row + [self._pad] * (width - len(row)) for row in rows]))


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

    def collater(self, samples: list[Sample]) -> Sample:
        if not (batch := self.dataset.collater(samples)):
            return batch
        rng = random.Random(f"{self._seed} {int(self._epoch)} {int(batch['id'].min())}")
        return {**batch, KEY: self._rewriter(batch, rng)}
