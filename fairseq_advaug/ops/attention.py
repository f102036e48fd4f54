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


def key_bias(mask: Tensor, dtype: torch.dtype) -> Tensor:
    """[B, 1, 1, S] to add to attention scores. Its rows are aligned as CUDA's kernels want."""
    length = mask.size(1)
    return functional.pad(mask, (0, -length % 16)).to(dtype).log()[:, None, None, :length]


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
