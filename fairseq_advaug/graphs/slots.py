"""How a step gets the host's values: one at a time, or all at once into places that stay."""

import contextlib
from collections.abc import Iterator, Sequence
from itertools import accumulate

import numpy as np
import torch
from torch import Tensor

from fairseq_advaug.ops.draws import Recipe, seeded_generator, supplied_by, to_device

_ALIGNMENT = 16


@contextlib.contextmanager
def sent_one_by_one(device: torch.device) -> Iterator[list[np.ndarray]]:
    """For an eager step. The list receives what it has asked for."""
    generator, sent = seeded_generator(), []

    def supply(recipe: Recipe) -> Tensor:
        sent.append(recipe(generator))
        return to_device(sent[-1], device)

    with supplied_by(supply):
        yield sent


class Slots:
    """For a captured step: a place on the device for each value that an eager one was sent."""

    def __init__(self, examples: Sequence[np.ndarray], device: torch.device) -> None:
        sizes = (-(-each.nbytes // _ALIGNMENT) * _ALIGNMENT for each in examples)
        starts = list(accumulate(sizes, initial=0))
        self._on_host = np.zeros(starts.pop(), np.uint8)
        self._places = [
            self._on_host[start : start + each.nbytes].view(each.dtype).reshape(each.shape)
            for start, each in zip(starts, examples, strict=True)
        ]
        self._on_device = torch.empty(len(self._on_host), dtype=torch.uint8, device=device)
        self._tensors = [
            self._on_device[start : start + each.nbytes].view(each.dtype).view(each.shape)
            for start, each in zip(starts, map(torch.from_numpy, examples), strict=True)
        ]
        self._recipes: list[Recipe] = []
        self._send(examples)

    @contextlib.contextmanager
    def noting_recipes(self) -> Iterator[None]:
        """The step gets the slots as they are, and leaves its recipes for `refill`."""
        self._recipes = []

        def supply(recipe: Recipe) -> Tensor:
            if len(self._recipes) == len(self._tensors):
                raise RuntimeError("the step does not ask for the same draws each time")
            self._recipes.append(recipe)
            return self._tensors[len(self._recipes) - 1]

        with supplied_by(supply):
            yield

    def refill(self) -> None:
        """With what an eager step would be sent now."""
        generator = seeded_generator()
        self._send([recipe(generator) for recipe in self._recipes])

    def _send(self, values: Sequence[np.ndarray]) -> None:
        for place, value in zip(self._places, values, strict=True):
            place[...] = value
        # Through a pinned copy of its own, as the device may not have read the last one yet.
        self._on_device.copy_(to_device(self._on_host, self._on_device.device))
