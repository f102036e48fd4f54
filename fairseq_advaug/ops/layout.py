"""Rows for the position-wise layers: only the real ones on a CPU, all of them on a GPU."""

from typing import Any

import torch
from torch import Tensor

from fairseq_advaug.common import devices
from fairseq_advaug.ops.live_rows import LiveRows, fillers_after


class _Route:
    """Indices between rows and their padded places, for rows that are cut into equal parts."""

    def __init__(self, place_of_row: Tensor, row_of_place: Tensor, real_rows: int) -> None:
        self.place_of_row, self.row_of_place, self.real_rows = place_of_row, row_of_place, real_rows

    def gather(self, values: Tensor, packing: bool) -> Tensor:
        if not packing:
            return values.index_select(0, self.row_of_place)
        rows = values.index_select(0, self.place_of_row)
        rows[self.real_rows :] = 0
        return rows


class _Gather(torch.autograd.Function):
    """Packing and unpacking are each other's backward, which spares index_select's scatter."""

    @staticmethod
    def forward(ctx: Any, values: Tensor, route: _Route, packing: bool) -> Tensor:
        ctx.route, ctx.packing = route, packing
        return route.gather(values, packing)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return ctx.route.gather(gradient.contiguous(), not ctx.packing), None, None


class Layout:
    """Maps padded [B, L, C] to rows [R, C] and back. Unpacked pads hold arbitrary finite values.

    A GPU keeps its padding: counting the real rows would make the host wait. Its heads hold
    `group` sentences one after another, so their B is smaller and their L larger by that factor.
    """

    def __init__(self, mask: Tensor, group: int = 1) -> None:
        self.shape, self.group = mask.shape, group
        self.packs = devices.on_host(mask)
        self.live = LiveRows(mask) if self.packs else None
        if self.packs:
            real = mask.flatten().nonzero()[:, 0]
            count = len(real)
            # At least one filler row follows the real ones. Pads read from it.
            row_of_place = torch.full((mask.numel(),), count)
            row_of_place[real] = torch.arange(count)
            place_of_row = torch.nn.functional.pad(real, (0, fillers_after(count)))
            self._routes = {(1, 1): _Route(place_of_row, row_of_place, count)}

    def _route(self, parts: int, heads: int) -> _Route:
        """Between [R, N, H] and [N, B, H, L], for N parts."""
        if (parts, heads) not in self._routes:
            whole, (sentences, length) = self._routes[1, 1], self.shape
            within_row = torch.arange(parts * heads).view(parts, 1, heads, 1)
            rows = whole.row_of_place.view(1, sentences, 1, length) * (parts * heads) + within_row
            places = torch.arange(rows.numel()).view(rows.shape).permute(1, 3, 0, 2).flatten(0, 1)
            self._routes[parts, heads] = _Route(
                places[whole.place_of_row].flatten(),
                rows.flatten(),
                whole.real_rows * parts * heads,
            )
        return self._routes[parts, heads]

    def pack(self, padded: Tensor) -> Tensor:
        flat = padded.flatten(0, 1)
        return _Gather.apply(flat, self._route(1, 1), True) if self.packs else flat

    def unpack(self, rows: Tensor) -> Tensor:
        flat = _Gather.apply(rows, self._route(1, 1), False) if self.packs else rows
        return flat.view(*self.shape, -1)

    def ends_in(self, output: Tensor) -> None:
        """Name the tensor [B, ...] through which alone the rows get their gradient."""
        if self.live is not None:
            self.live.follow(output)

    def split_heads(self, rows: Tensor, heads: int, width: int) -> tuple[Tensor, ...]:
        """Each of the N projections in rows [R, N * H * width], as [B, H, L, width]."""
        parts, (sentences, length) = rows.size(1) // (heads * width), self.shape
        if self.packs:
            flat = _Gather.apply(rows.view(-1, width), self._route(parts, heads), False)
            if parts == 1:
                return (flat.view(sentences, heads, length, width),)
            return flat.view(parts, sentences, heads, length, width).unbind()
        sentences, length = sentences // self.group, length * self.group
        if parts == 1:
            return (rows.view(sentences, length, heads, width).transpose(1, 2),)
        projections = rows.view(sentences, length, parts, heads, width).unbind(2)
        return tuple(projection.transpose(1, 2) for projection in projections)

    def by_sentence(self, heads: Tensor) -> Tensor:
        """What `split_heads` would have given without groups."""
        return heads.unflatten(2, (self.group, -1)).transpose(1, 2).flatten(0, 1)

    def join_heads(self, values: Tensor) -> Tensor:
        """Rows [R, H * width] from [B, H, L, width]."""
        _, heads, _, width = values.shape
        if self.packs:
            values = _Gather.apply(values.reshape(-1, width), self._route(1, heads), True)
            return values.view(-1, heads * width)
        return values.transpose(1, 2).reshape(-1, heads * width)
