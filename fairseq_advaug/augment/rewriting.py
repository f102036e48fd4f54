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
from fairseq_advaug.augment.batch import Batch, Rows, TokenPair
from fairseq_advaug.ops.padding import pad_on_right, shift_right

logger = logging.getLogger(__name__)

Sample = dict[str, Any]
KEY = "rewritten"  # Of a sample. Only a training step reads it.
NOISY_SOURCE = "noisy_source"  # The key under which that step then finds the source with noise.


class Rewriter:
    def __init__(self, task: Any, augmentations: Mapping[str, InLoader]) -> None:
        self._task, self._pad = task, task.source_dictionary.pad()
        self.augmentations = sorted(augmentations.values(), key=lambda each: each.turn)
        for name in (name for name, each in augmentations.items() if not each.has_effect()):
            logger.warning(f"--augment {name} has no effect, as the source has nothing to alter")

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
        given = list(map(TokenPair, sample["id"].tolist(), *rows))
        batch = Batch(self._task.texts["source"], self._task.texts["target"], given)
        for augmentation in self.augmentations:
            augmentation.rewrite(batch, rng)
        noisy = self._padded(batch.noisy_sources(rng))
        update = self._as_sample(sample, batch.pairs) if batch.pairs != given else {}
        return {"pair": update, "noisy": noisy, **batch.counts}

    def _as_sample(self, sample: Sample, pairs: list[TokenPair]) -> Sample:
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
