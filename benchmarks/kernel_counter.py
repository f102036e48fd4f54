"""Count the work that CUDA would be given for operators on meta tensors, which hold no values."""

import contextlib
import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any
from unittest import mock

import torch
from torch import Tensor
from torch.nn import functional
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from torch.utils.flop_counter import flop_registry

_NO_KERNEL = {"empty", "empty_like", "empty_strided", "new_empty", "_unsafe_view", "lift_fresh"}
# These touch a few entries of their first operand, however wide it is.
_SPARSE = {"gather", "scatter_", "scatter_add_", "index", "index_put_"}
_WRITE_ONLY = {"zeros_like", "ones_like", "new_zeros", "new_ones", "new_full", "zero_", "copy_"}
# One launch of torch's multi_tensor_apply takes so many tensors, by its lists, and elements.
_FOREACH_TENSORS = {1: 110, 2: 64, 3: 48, 4: 36, 5: 30}
_FOREACH_ELEMENTS = 320 * 2**16
_CAT_TENSORS = 128


@dataclass
class Work:
    launches: int = 0
    flops: int = 0
    wide_bytes: int = 0

    def __add__(self, other: "Work") -> "Work":
        return Work(
            *(a + b for a, b in zip(vars(self).values(), vars(other).values(), strict=True))
        )


def _tensors(values: Any) -> list[Tensor]:
    return [leaf for leaf in tree_leaves(values) if isinstance(leaf, Tensor)]


def _launches(name: str, args: tuple[Any, ...]) -> int:
    if name == "cat":
        return math.ceil(len(args[0]) / _CAT_TENSORS)
    if not name.startswith("_foreach"):
        return 1
    lists = sum(isinstance(arg, list) and bool(_tensors(arg)) for arg in args)
    most = _FOREACH_TENSORS[lists + (not name.endswith("_"))]
    # A launch ends when either limit is reached, so the sum is an upper bound.
    return math.ceil(len(args[0]) / most) + sum(map(torch.numel, args[0])) // _FOREACH_ELEMENTS


class KernelCounter(TorchDispatchMode):
    """A tensor is wide if it has a value for each word, unless it is a table of one of `widths`."""

    def __init__(self, words: int, widths: set[int]) -> None:
        super().__init__()
        self.words, self.tables = words, {words * width for width in {1, *widths}}
        self.by_operator: dict[str, Work] = defaultdict(Work)

    @property
    def total(self) -> Work:
        return sum(self.by_operator.values(), Work())

    def _wide_bytes(self, tensor: Tensor) -> int:
        stored = math.prod(size for size, s in zip(tensor.shape, tensor.stride(), strict=True) if s)
        is_wide = self.words in tensor.shape and stored >= self.words and stored not in self.tables
        return stored * tensor.element_size() if is_wide else 0

    def __torch_dispatch__(self, operator: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = operator.overloadpacket.__name__, kwargs or {}
        if name == "_local_scalar_dense" and args[0].is_meta:  # fairseq checks for overflows.
            return False if args[0].dtype == torch.bool else 1.0
        result = operator(*args, **kwargs)
        on_device = any(tensor.is_meta for tensor in _tensors((args, result)))
        if on_device and not operator.is_view and name not in _NO_KERNEL:
            read = _tensors(args[name in _SPARSE | _WRITE_ONLY :])
            written = [] if name in _SPARSE and name.endswith("_") else _tensors(result)
            formula = flop_registry.get(operator.overloadpacket)
            if name == "addmm_":
                formula = flop_registry[torch.ops.aten.addmm]
            self.by_operator[name] += Work(
                _launches(name, args),
                formula(*args, **kwargs, out_val=result) if formula else 0,
                sum(map(self._wide_bytes, read + written)),
            )
        return result


def _attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    bias: Any = None,
    rate: float = 0,
    causal: Any = False,
) -> Tensor:
    bias = None if bias is None else bias.expand(*query.shape[:-1], key.size(-2))
    kernel = torch.ops.aten._scaled_dot_product_efficient_attention
    return kernel(query, key, value, bias, True, rate, causal)[0]


def _dropout(
    values: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor:
    return torch.native_dropout(values, p, True)[0] if training and p else values


def _widening(kernel: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def softmax(values: Tensor, dim: int, dtype: torch.dtype | None = None) -> Tensor:
        widens = (values.dtype, dtype) == (torch.float16, torch.float32)
        return kernel(values if widens else values.to(dtype or values.dtype), dim, widens)

    return softmax


@contextlib.contextmanager
def cudas_fused_kernels() -> Iterator[None]:
    """Attention, dropout and a softmax from fp16 to fp32 are single kernels only on CUDA."""
    softmaxes = {"softmax": _widening(torch._softmax), "log_softmax": _widening(torch._log_softmax)}
    with (
        mock.patch.multiple(functional, scaled_dot_product_attention=_attention, dropout=_dropout),
        mock.patch.multiple(torch, **softmaxes),
        mock.patch.multiple(Tensor, **softmaxes),
    ):
        yield
