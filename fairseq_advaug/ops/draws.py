"""What the host contributes to a step: its random numbers, and numbers that follow the updates.

Each is asked for as a recipe. So a captured step, which runs no Python, can be given new values.
"""

import contextlib
import math
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

Recipe = Callable[[np.random.Generator], np.ndarray]
Supply = Callable[[Recipe], Tensor]
_supply: ContextVar[Supply | None] = ContextVar("supply", default=None)


@contextlib.contextmanager
def supplied_by(supply: Supply) -> Iterator[None]:
    """Hand all recipes to `supply`. The shape of a recipe's result then never varies."""
    token = _supply.set(supply)
    try:
        yield
    finally:
        _supply.reset(token)


def changing(number: Callable[[], float], dtype: type = np.float32) -> Tensor | float:
    """A number that may be another in the next update."""
    supply = _supply.get()
    return number() if supply is None else supply(lambda _: np.array(number(), dtype))


def seeded_generator() -> np.random.Generator:
    """A generator that follows torch's, which fairseq reseeds on each update, and the rank."""
    rank = torch.distributed.get_rank() if torch.distributed.is_initialized() else 0
    seed = int(torch.randint(2**62, (), device="cpu"))
    return np.random.Generator(np.random.SFC64([seed, rank]))


def to_device(values: np.ndarray, device: torch.device) -> Tensor:
    """Without waiting for the device."""
    tensor = torch.from_numpy(values)
    if device.type == "cuda":
        tensor = tensor.pin_memory()
    return tensor.to(device, non_blocking=True)


def host_uniform(generator: np.random.Generator, *shape: int) -> np.ndarray:
    return generator.random(shape, dtype=np.float32)


class Draws:
    """Draws on the host, so that a GPU is never waited for. Shapes start with the sentences."""

    def __init__(self, device: torch.device) -> None:
        self.device = device

    @cached_property
    def generator(self) -> np.random.Generator:
        # Made on first use: a step that draws nothing leaves torch's generator as stock does.
        return seeded_generator()

    def _draw(self, recipe: Recipe) -> Tensor:
        supply = _supply.get()
        return to_device(recipe(self.generator), self.device) if supply is None else supply(recipe)

    def uniform(self, *shape: int) -> Tensor:
        """In [0, 1)."""
        return self._draw(lambda generator: host_uniform(generator, *shape))

    def beta(self, alpha: float, count: int) -> Tensor:
        return self._draw(lambda generator: generator.beta(alpha, alpha, count).astype(np.float32))

    def normal(self, *shape: int) -> Tensor:
        """Drawn on the device: they are too many to send over."""
        if _supply.get() is not None:
            # A graph follows only torch's own generator, which fairseq seeds alike on all ranks.
            signs = torch.where(self.uniform(*shape[-1:]) < 0.5, -1, 1)
            return signs * torch.randn(shape, device=self.device)
        generator = torch.Generator("cuda" if self.device.type == "cuda" else "cpu")
        generator.manual_seed(int(self.generator.integers(2**62)))
        return torch.randn(shape, device=self.device, generator=generator)

    def partners(self, count: int) -> Tensor:
        """A permutation in which no sentence meets itself, unless it is alone."""

        def recipe(generator: np.random.Generator) -> np.ndarray:
            cycle = generator.permutation(count)
            partners = np.empty_like(cycle)
            partners[cycle] = np.roll(cycle, 1)
            return partners

        return self._draw(recipe)

    def subset(self, count: int, size: int) -> Tensor:
        """So many of the numbers below `count`, in order."""
        return self._draw(lambda generator: np.sort(generator.permutation(count)[:size]))

    def picks(self, probability: float, eligible: Tensor) -> tuple[Tensor, Tensor]:
        """Distinct flat positions [K], and which of them are picked: each eligible one by chance.

        The others are masked and not left out, so that a GPU need not report a count.
        """
        shape, expected = eligible.shape, probability * eligible.numel()
        if _supply.get() is None:
            positions = self._draw(lambda g: np.flatnonzero(host_uniform(g, *shape) < probability))
            return positions, eligible.flatten()[positions]
        # Six standard deviations: fewer than one batch in 100 million has more picks.
        room = min(
            math.ceil(expected + 6 * math.sqrt(expected * (1 - probability))) + 6, eligible.numel()
        )

        def recipe(generator: np.random.Generator) -> np.ndarray:
            uniform = host_uniform(generator, *shape).ravel()
            lowest = np.sort(uniform.argpartition(room - 1)[:room])
            return np.stack([lowest, uniform[lowest] < probability])

        positions, is_drawn = self._draw(recipe)
        return positions, eligible.flatten()[positions] & is_drawn.bool()
