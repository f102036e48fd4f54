"""The random numbers of one step."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor


def seeded_generator() -> np.random.Generator:
    """A generator that follows torch's, which fairseq reseeds on each update, and the rank."""
    rank = torch.distributed.get_rank() if torch.distributed.is_initialized() else 0
    seed = int(torch.randint(2**62, (), device="cpu"))
    return np.random.Generator(np.random.SFC64([seed, rank]))


class Draws:
    """Draws on the host, so that a GPU is never waited for. Shapes start with the sentences."""

    def __init__(self, device: torch.device) -> None:
        self.device = device

    @cached_property
    def generator(self) -> np.random.Generator:
        # Made on first use: a step that draws nothing leaves torch's generator as stock does.
        return seeded_generator()

    def host_uniform(self, *shape: int) -> np.ndarray:
        return self.generator.random(shape, dtype=np.float32)

    def uniform(self, *shape: int) -> Tensor:
        """In [0, 1)."""
        return self.to_device(self.host_uniform(*shape))

    def beta(self, alpha: float, count: int) -> Tensor:
        return self.to_device(self.generator.beta(alpha, alpha, count).astype(np.float32))

    def normal(self, *shape: int) -> Tensor:
        """Drawn on the device: they are too many to send over."""
        generator = torch.Generator("cuda" if self.device.type == "cuda" else "cpu")
        generator.manual_seed(int(self.generator.integers(2**62)))
        return torch.randn(shape, device=self.device, generator=generator)

    def partners(self, count: int) -> Tensor:
        """A permutation in which no sentence meets itself, unless it is alone."""
        cycle = self.generator.permutation(count)
        partners = np.empty_like(cycle)
        partners[cycle] = np.roll(cycle, 1)
        return self.to_device(partners)

    def subset(self, count: int, size: int) -> Tensor:
        """So many of the numbers below `count`, in order."""
        return self.to_device(np.sort(self.generator.permutation(count)[:size]))

    def picks(self, probability: float, *shape: int) -> Tensor:
        """The flat indices of the cells picked, each with this probability."""
        return self.to_device(np.flatnonzero(self.host_uniform(*shape) < probability))

    def to_device(self, values: np.ndarray) -> Tensor:
        tensor = torch.from_numpy(values)
        if self.device.type == "cuda":
            tensor = tensor.pin_memory()
        return tensor.to(self.device, non_blocking=True)
