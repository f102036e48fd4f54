"""How a step is computed: by which path, and in which precision."""

import contextlib
from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Execution:
    fast: bool = True
    bf16: bool = False

    def dtype(self, parameter: Tensor) -> torch.dtype:
        """The precision of matrix products."""
        if self.bf16:
            return torch.bfloat16
        if parameter.is_cuda and torch.is_autocast_enabled():
            return torch.float16  # fairseq's --amp
        return parameter.dtype

    def autocast(self, device: torch.device) -> contextlib.AbstractContextManager[object]:
        """The same precision for fairseq's own layers."""
        if self.bf16:
            return torch.autocast(device.type, torch.bfloat16)
        return contextlib.nullcontext()


def has_bf16(device: torch.device) -> bool:
    """Whether the device has bf16 instructions. Without them bf16 is emulated, slowly."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    checks = ("_is_avx512_bf16_supported", "_is_amx_tile_supported")
    return any(getattr(torch.cpu, check, bool)() for check in checks)
