"""Sampling from given uniform numbers, with shapes that do not depend on the data."""

import math

import torch
from torch import Tensor

from fairseq_advaug.common import devices

_TINY = 1e-20


def sample_positions(
    weights: Tensor, eligible: Tensor, counts: Tensor, most: int, uniform: Tensor
) -> tuple[Tensor, Tensor]:
    """Draw counts[b] eligible positions without replacement, in proportion to their weights.

    Weights, eligible and uniform are [B, L]; a sentence whose weights are all 0 is drawn evenly.
    Returns positions [B, most], and which of them count.
    """
    # The first arrivals among exponential clocks are such a draw.
    keys = (weights.float() + _TINY) / -uniform.clamp_min(_TINY).log()
    keys, positions = keys.masked_fill(~eligible, -1).topk(most, dim=1)
    return positions, (torch.arange(most, device=keys.device) < counts[:, None]) & (keys >= 0)


def round_at_random(values: Tensor, uniform: Tensor) -> Tensor:
    """Whole numbers whose expectation is `values`."""
    whole = values.floor()
    return whole + (uniform < values - whole)


def sample_words(cumulative: Tensor, uniform: Tensor) -> Tensor:
    """A word for each uniform number [..., N], from cumulative weights [..., V]."""
    # The threshold is above 0, so a word without weight is never the first to reach it.
    return torch.searchsorted(cumulative, (1 - uniform) * cumulative[..., -1:])


def best_words(scores: Tensor, count: int) -> Tensor:
    """The indices of `scores.topk(count)` over [..., V], in no order.

    The best words lie in the `count` groups with the largest maxima. Finding those first takes one
    vectorised pass, which on a CPU is several times faster than topk's partial sort.
    """
    words = scores.size(-1)
    members = max(size for size in (1, 2, 4, 8, 16, 32) if words % size == 0)
    members = min(members, 2 ** round(math.log2(max(words / count, 1)) / 2))
    groups = words // members
    if not devices.on_host(scores) or members == 1 or groups < count:
        return scores.topk(count, sorted=False).indices
    best_groups = scores.unflatten(-1, (members, groups)).amax(-2).topk(count, sorted=False).indices
    shortlist = (best_groups[..., None] + torch.arange(0, words, groups)).flatten(-2)
    return shortlist.gather(-1, scores.gather(-1, shortlist).topk(count, sorted=False).indices)
