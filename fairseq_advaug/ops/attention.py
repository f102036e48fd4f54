"""Scaled dot-product attention on [B, H, L, D / H], by whichever kernel is faster."""

import contextlib
import math
from collections.abc import Callable, Iterator

import torch
from torch import Tensor
from torch.nn import functional

from fairseq_advaug.common import devices

# On a CPU, torch's fused kernel takes twice as long on sentences, and ten times in bf16.
# Beyond this many keys its memory, which does not grow with the square, matters more.
_MOST_KEYS_FOR_PRODUCTS = 128
_VECTOR = 16  # A CPU's softmax is slow on rows shorter than one vector.
_TILES = (64, 128)  # The positions of a GPU kernel's tile: the first for heads up to that width.


@contextlib.contextmanager
def without_cudnn() -> Iterator[None]:
    """Leave torch its other attention kernels, which take any shape as it comes.

    From torch 2.11 on, Hopper and Blackwell GPUs prefer cuDNN's (`check_prefer_cudnn_attention` in
    sdp_utils.cpp). That builds a plan for each new shape, and batches of sentences have hundreds.
    """
    was_enabled = torch.backends.cuda.cudnn_sdp_enabled()
    torch.backends.cuda.enable_cudnn_sdp(False)
    try:
        yield
    finally:
        torch.backends.cuda.enable_cudnn_sdp(was_enabled)


def group_size(mask: Tensor, keys: int, head_width: int) -> int:
    """How many sentences of mask [B, T] attend side by side, as one sequence.

    A GPU's kernels take as long for a short sentence as for a whole tile of positions.
    """
    if devices.on_host(mask):
        return 1
    sentences, length = mask.size(0), max(mask.size(1), keys)
    most = _TILES[head_width > _TILES[0]] // length
    return max((size for size in range(2, most + 1) if sentences % size == 0), default=1)


def key_bias(mask: Tensor, dtype: torch.dtype, group: int = 1, queries: int = 1) -> Tensor:
    """To add to attention scores: [B, 1, 1, S] for mask [B, S], or [B / G, 1, G * T, G * S]."""
    if group == 1:
        return _as_bias(mask[:, None], dtype)
    is_own = torch.eye(group, dtype=torch.bool, device=mask.device)[:, None, :, None]
    visible = mask.unflatten(0, (-1, 1, 1, group)) & is_own.expand(-1, queries, -1, -1)
    return _as_bias(visible.flatten(3).flatten(1, 2), dtype)


def causal_bias(mask: Tensor, dtype: torch.dtype, group: int) -> Tensor | None:
    """[1, 1, G * T, G * T] for mask [B, T]. A sentence on its own needs none."""
    if group == 1:
        return None
    owners = torch.arange(group * mask.size(1), device=mask.device) // mask.size(1)
    return _as_bias((owners[:, None] == owners).tril()[None], dtype)


def _as_bias(visible: Tensor, dtype: torch.dtype) -> Tensor:
    """[N, 1, T, S] from [N, T, S]. Its rows are aligned as CUDA's kernels want."""
    keys = visible.size(2)
    return functional.pad(visible, (0, -keys % 16)).to(dtype).log()[:, None, :, :keys]


def attention_weights(query: Tensor, key: Tensor, bias: Tensor | None) -> Tensor:
    """fp32 [B, H, T, S]. Without a bias it is causal, which also hides padding on the right."""
    keys = key.size(2)
    if bias is None:
        bias = query.new_full((keys, keys), -math.inf).triu_(1)
    # In fp32, whose softmax is also the faster one on a CPU.
    scores = bias.float().add(query @ key.transpose(2, 3), alpha=query.size(-1) ** -0.5)
    if devices.on_host(scores) and keys < _VECTOR:
        return functional.pad(scores, (0, _VECTOR - keys), value=-math.inf).softmax(-1)[..., :keys]
    return scores.softmax(-1)


def attend(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    bias: Tensor | None,
    rate: float,
    dropout: Callable[[Tensor, float], Tensor],
) -> Tensor:
    suits_products = key.size(2) <= _MOST_KEYS_FOR_PRODUCTS or key.dtype == torch.bfloat16
    if devices.on_host(query) and suits_products:
        return dropout(attention_weights(query, key, bias).to(value.dtype), rate) @ value
    with without_cudnn():
        return functional.scaled_dot_product_attention(query, key, value, bias, rate, bias is None)
