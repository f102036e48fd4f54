"""Matrix products, through oneDNN for fp32 on an AMD processor with AVX-512.

torch sends those to MKL, which leaves AVX-512 unused there. On Intel, and on AMD with AVX2 alone,
oneDNN gains nothing and costs memory: it keeps a kernel for each shape. So callers round their row
counts.
"""

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from fairseq_advaug.common import devices
from fairseq_advaug.ops.live_rows import LiveRows

_HAS_ONEDNN = torch.backends.mkldnn.is_available() and hasattr(
    torch.ops.mkldnn, "_linear_pointwise"
)
_CPU_INFO = Path("/proc/cpuinfo")
IS_AMD = _CPU_INFO.exists() and b"AuthenticAMD" in _CPU_INFO.read_bytes()
_ONEDNN_IS_FASTER = IS_AMD and torch.backends.cpu.get_cpu_capability() == "AVX512"
_inputs_only = ContextVar("inputs_only", default=False)


@contextlib.contextmanager
def without_weight_gradients() -> Iterator[None]:
    """For a backward to the inputs alone. torch tells its own operators that, but not ours."""
    token = _inputs_only.set(True)
    try:
        yield
    finally:
        _inputs_only.reset(token)


def _uses_onednn(rows: Tensor) -> bool:
    wanted = _HAS_ONEDNN and _ONEDNN_IS_FASTER
    return wanted and devices.on_host(rows) and rows.dtype == torch.float32 and rows.numel() > 0


def product(rows: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """rows [R, I] times the transpose of weight [O, I], without a gradient."""
    if _uses_onednn(rows):
        return torch.ops.mkldnn._linear_pointwise(rows, weight, bias, "none", [], "")
    return functional.linear(rows, weight, bias)


def weight_gradient(output_gradient: Tensor, rows: Tensor) -> Tensor:
    """[O, I] from output_gradient [R, O] and rows [R, I]."""
    # oneDNN copies a transposed first operand, so let that be the smaller one.
    if _uses_onednn(rows) and rows.size(1) < output_gradient.size(1):
        return product(rows.t(), output_gradient.t()).t()
    return product(output_gradient.t(), rows.t())


def add_weight_gradient(total: Tensor | None, output_gradient: Tensor, rows: Tensor) -> Tensor:
    """Adds `weight_gradient` to an fp32 total in place, or starts one."""
    if total is None:
        return weight_gradient(output_gradient, rows).float()
    if rows.dtype == total.dtype and not _uses_onednn(rows):
        return total.addmm_(output_gradient.t(), rows)
    return total.add_(weight_gradient(output_gradient, rows))


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, rows: Tensor, weight: Tensor, bias: Tensor | None, live: LiveRows | None
    ) -> Tensor:
        ctx.save_for_backward(rows, weight)
        ctx.live = live
        return product(rows, weight, bias)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        rows, weight = ctx.saved_tensors
        wants_rows, wants_weight, wants_bias, _ = ctx.needs_input_grad
        if _inputs_only.get():
            wants_weight = wants_bias = False
        chosen = None if ctx.live is None else ctx.live.chosen
        if chosen is not None:
            gradient = gradient.index_select(0, chosen)
            rows = rows.index_select(0, chosen) if wants_weight else rows
        by_rows = product(gradient, weight.t()) if wants_rows else None
        return (
            by_rows if by_rows is None or chosen is None else ctx.live.spread(by_rows),
            weight_gradient(gradient, rows) if wants_weight else None,
            gradient.sum(0) if wants_bias else None,
            None,
        )


def linear(
    rows: Tensor, weight: Tensor, bias: Tensor | None = None, live: LiveRows | None = None
) -> Tensor:
    """`functional.linear` for rows [R, I]."""
    if live is not None or _uses_onednn(rows):
        return _Linear.apply(rows, weight, bias, live)
    return functional.linear(rows, weight, bias)


def linear_any_rows(rows: Tensor, weight: Tensor) -> Tensor:
    """`linear` for [..., I], with a row count that the caller has not rounded."""
    flat = rows.flatten(0, -2).to(weight.dtype)
    count = flat.size(0)
    if devices.on_host(flat) and count % 32:
        flat = functional.pad(flat, (0, 0, 0, -count % 32))
    return linear(flat, weight)[:count].view(*rows.shape[:-1], weight.size(0))
