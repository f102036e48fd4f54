"""On a CPU, the backward's products leave out the sentences that have no gradient.

Those are the ones that the curriculum has dropped. A GPU cannot count them without a wait.
"""

import torch
from torch import Tensor
from torch.nn import functional

from fairseq_advaug.ops.chunks import LAYER_ROW_MULTIPLE


class LiveRows:
    """For packed rows whose sentences never mix, and after which at least one filler follows."""

    def __init__(self, mask: Tensor) -> None:
        self._mask = mask  # [B, L]
        self._is_differentiated_twice = False
        self.chosen: Tensor | None = None  # [K]: the live rows, then the filler; None for all
        self._place: Tensor  # [R]: each row's place among the chosen, or a filler's

    def follow(self, output: Tensor) -> None:
        """A backward reaches these rows only through `output` [B, ...], so it looks there first."""
        if output.requires_grad:
            output.register_hook(self._choose)

    def _choose(self, gradient: Tensor | None) -> None:
        self.chosen = None
        self._is_differentiated_twice |= torch.is_grad_enabled()
        if gradient is None or self._is_differentiated_twice:
            return
        is_live = gradient.flatten(1).any(1).repeat_interleave(self._mask.sum(1))
        real, live = len(is_live), is_live.nonzero()[:, 0]
        if len(live) // LAYER_ROW_MULTIPLE < real // LAYER_ROW_MULTIPLE:
            self.chosen = functional.pad(live, (0, fillers_after(len(live))), value=real)
            self._place = torch.full((real + fillers_after(real),), len(live))
            self._place[live] = torch.arange(len(live))

    def spread(self, gradient: Tensor) -> Tensor:
        """[R, C] from the chosen rows' [K, C]. The others get a filler's gradient, which is 0."""
        return gradient.index_select(0, self._place)


def fillers_after(rows: int) -> int:
    return LAYER_ROW_MULTIPLE - rows % LAYER_ROW_MULTIPLE
