"""Rows for the position-wise layers: only the real ones on a CPU, all of them on a GPU."""

from typing import Any

import torch
from torch import Tensor

_ROW_MULTIPLE = 64


class _Gather(torch.autograd.Function):
    """Packing and unpacking are each other's backward, which spares index_select's scatter."""

    @staticmethod
    def forward(ctx: Any, values: Tensor, layout: "Layout", packing: bool) -> Tensor:
        ctx.layout, ctx.packing = layout, packing
        return layout.gather(values, packing)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return ctx.layout.gather(gradient, not ctx.packing), None, None


class Layout:
    """Maps padded [B, L, C] to rows [R, C] and back. Unpacked pads hold arbitrary finite values.

    A GPU keeps its padding: counting the real rows would make the host wait.
    """

    def __init__(self, mask: Tensor) -> None:
        self.shape = mask.shape
        self.packs = mask.is_cpu
        if self.packs:
            real = mask.flatten().nonzero()[:, 0]
            self.count = len(real)
            # At least one filler row follows the real ones. Pads read from it.
            fillers = _ROW_MULTIPLE - self.count % _ROW_MULTIPLE
            self.position_of_row = torch.nn.functional.pad(real, (0, fillers))
            self.row_of_position = torch.full((mask.numel(),), self.count)
            self.row_of_position[real] = torch.arange(self.count)

    def gather(self, values: Tensor, packing: bool) -> Tensor:
        if not packing:
            return values.index_select(0, self.row_of_position)
        rows = values.index_select(0, self.position_of_row)
        rows[self.count :] = 0
        return rows

    def pack(self, padded: Tensor) -> Tensor:
        flat = padded.reshape(self.shape.numel(), -1)
        return _Gather.apply(flat, self, True) if self.packs else flat

    def unpack(self, rows: Tensor, *trailing: int) -> Tensor:
        """[B, L, *trailing]."""
        flat = _Gather.apply(rows, self, False) if self.packs else rows
        return flat.view(*self.shape, *trailing)
