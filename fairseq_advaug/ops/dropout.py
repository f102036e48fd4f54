"""Dropout with cheap masks on a CPU, where torch's random numbers cost more than the layer."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from fairseq_advaug.common import devices
from fairseq_advaug.ops.draws import seeded_generator

_LEVELS = 2**16


class Dropout:
    """The dropout of one step. On a CPU the rate is rounded to a multiple of 1 / 65,536."""

    @cached_property
    def _bits(self) -> np.random.BitGenerator:
        return seeded_generator().bit_generator

    def __call__(self, values: Tensor, rate: float, residual: Tensor | None = None) -> Tensor:
        """dropout(values), plus the residual if there is one."""
        dropped_levels = round(rate * _LEVELS)
        if devices.on_host(values) and 0 < dropped_levels < _LEVELS:
            count = values.numel()
            levels = torch.from_numpy(self._bits.random_raw(-(-count // 4)).view(np.int16)[:count])
            keep = torch.ge(levels, dropped_levels - _LEVELS // 2, out=values.new_empty(count))
            keep = keep.view(values.shape)
            scale = _LEVELS / (_LEVELS - dropped_levels)
            if residual is None:
                return values * keep * scale
            return torch.addcmul(residual, values, keep, value=scale)
        if rate > 0:
            values = functional.dropout(values, rate)
        return values if residual is None else residual + values
