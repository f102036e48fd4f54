"""fairseq's pairs, of which a batch is read in one gather and not sentence by sentence."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from fairseq.data import ConcatDataset, LanguagePairDataset
from fairseq.data.indexed_dataset import MMapIndexedDataset
from torch import Tensor

Sample = dict[str, Any]


class GatheredPairs(LanguagePairDataset):
    def __getitems__(self, indices: Sequence[int]) -> np.ndarray:
        """torch's loader calls this in place of `__getitem__`. `collater` gets the result."""
        return np.array(indices, np.int64)

    def collater(self, samples: Any, pad_to_length: Any = None) -> Sample:
        if not isinstance(samples, np.ndarray):
            return super().collater(samples, pad_to_length)
        if len(samples) == 0:
            return {}
        pad, ids = self.src_dict.pad(), torch.from_numpy(samples)
        source, _ = self._padded(self.src, samples, self.left_pad_source)
        lengths, order = source.ne(pad).sum(1).sort(descending=True)
        ids = ids[order]
        target, places = self._padded(self.tgt, ids.numpy(), self.left_pad_target)
        previous = target.roll(1, 1).masked_fill(places < 0, pad).masked_fill(places == 0, self.eos)
        return {
            "id": ids,
            "nsentences": len(ids),
            "ntokens": int(target.ne(pad).sum()),
            "net_input": {
                "src_tokens": source[order],
                "src_lengths": lengths,
                "prev_output_tokens": previous,
            },
            "target": target,
        }

    def _padded(self, side: Any, ids: np.ndarray, on_left: bool) -> tuple[Tensor, Tensor]:
        """Tokens [B, L], and each one's place in its sentence, which is -1 for a pad."""
        sizes = (self.src_sizes if side is self.src else self.tgt_sizes)[ids][:, None]
        width = -(-int(sizes.max()) // self.pad_to_multiple) * self.pad_to_multiple
        places = np.arange(width) - (width - sizes) * on_left
        is_real = (places >= 0) & (places < sizes)
        tokens = np.full(places.shape, self.src_dict.pad(), np.int64)
        start = 0
        for part, end in _parts(side):
            is_read = is_real & ((start <= ids) & (ids < end))[:, None]
            stored = np.frombuffer(part._bin_buffer, part._index.dtype)
            # A part that is upsampled repeats itself.
            firsts = part._index._pointers[(ids - start) % len(part)] // stored.itemsize
            tokens[is_read] = stored[(firsts[:, None] + places)[is_read]]
            start = end
        return torch.from_numpy(tokens), torch.from_numpy(np.where(is_real, places, -1))


def _parts(side: Any) -> list[tuple[Any, int]]:
    """The splits train, train1 and so on, each with the id at which it ends."""
    if type(side) is ConcatDataset:
        return list(zip(side.datasets, side.cumulative_sizes, strict=True))
    return [(side, len(side))]


def gather_if_possible(pairs: LanguagePairDataset) -> None:
    """Truncation, buckets, alignments and other formats than mmap keep fairseq's way."""
    if pairs.tgt is None or pairs.align_dataset is not None:
        return
    parts = [part for side in (pairs.src, pairs.tgt) for part, _ in _parts(side)]
    if all(type(part) is MMapIndexedDataset and len(part) > 0 for part in parts):
        pairs.__class__ = GatheredPairs
