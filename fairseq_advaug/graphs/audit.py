"""Watches an eager step for what a graph cannot hold.

It comes before each capture, since a failed one can leave torch's generator and allocator broken.
"""

from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

aten = torch.ops.aten


class Uncapturable(RuntimeError):
    pass


def tensors_in(values: Any) -> list[Tensor]:
    if isinstance(values, dict):
        values = list(values.values())
    if isinstance(values, list | tuple):
        return [tensor for each in values for tensor in tensors_in(each)]
    return [values] if isinstance(values, Tensor) else []


def reads_values(operator: Any, read: list[Tensor]) -> bool:
    """Whether the host needs values of these tensors, as a result or for its shape."""
    if operator is aten.index.Tensor:
        return any(index.dtype == torch.bool for index in read[1:])
    return bool(
        {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape} & {*operator.tags}
    )


class Audit(TorchDispatchMode):
    def __init__(self, device: torch.device) -> None:
        super().__init__()
        self._device = device
        self._made: set[int] = set()
        # What the step reads and did not make, such as cached tables. A graph knows only their
        # addresses, so it must keep them alive.
        self.given: dict[int, torch.UntypedStorage] = {}

    def __torch_dispatch__(self, operator: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        read = tensors_in((args, kwargs))
        if read and read[0].device == self._device and reads_values(operator, read):
            raise Uncapturable(f"{operator} waits for the device")
        result = operator(*args, **(kwargs or {}))
        written = tensors_in(result)
        is_copy = operator in (aten._to_copy.default, aten.copy_.default)
        if (is_copy and len({each.device for each in read + written}) > 1) or (
            operator is aten.lift_fresh.default and result.dim() > 0
        ):
            raise Uncapturable(f"{operator} moves values between the host and the device")
        for storage in (each.untyped_storage() for each in read):
            if storage.data_ptr() not in self._made:
                self.given[storage.data_ptr()] = storage
        self._made.update(each.untyped_storage().data_ptr() for each in written)
        return result
