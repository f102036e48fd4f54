"""Move tokens within padded sentences."""

import torch
from torch import Tensor


def positions_like(tokens: Tensor) -> Tensor:
    return torch.arange(tokens.size(1), device=tokens.device)


def left_alignment(tokens: Tensor, pad: int) -> Tensor:
    """[B, L] indices that move every sentence to position 0, whichever side is padded."""
    leading_pads = (tokens.ne(pad).cumsum(1) == 0).sum(1, keepdim=True)
    return (positions_like(tokens) + leading_pads) % tokens.size(1)


def pad_on_right(tokens: Tensor, pad: int) -> Tensor:
    return tokens.gather(1, left_alignment(tokens, pad))


def shift_right(tokens: Tensor, first: int) -> Tensor:
    """[B, L] in which position j holds token j - 1, and position 0 holds `first`."""
    return torch.nn.functional.pad(tokens[:, :-1], (1, 0), value=first)


def reversal(mask: Tensor) -> Tensor:
    """[B, L] indices that reverse each sentence and leave its padding. Its own inverse."""
    positions = positions_like(mask)
    return torch.where(mask, mask.sum(1, keepdim=True) - 1 - positions, positions)


def take_positions(values: Tensor, positions: Tensor) -> Tensor:
    """[B, K, D] from values [B, L, D] at positions [B, K]."""
    return values.gather(1, positions[..., None].expand(-1, -1, values.size(-1)))
