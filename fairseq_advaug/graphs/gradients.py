"""Stands in for fairseq's optimiser during a step, and gives it the gradient afterwards."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from fairseq_advaug.ops.draws import changing


class Gradients:
    """A step writes only to `latest`, so it can be run again, or thrown away."""

    def __init__(self, parameters: Sequence[nn.Parameter]) -> None:
        self._parameters, self._identity = parameters, _identity(parameters)
        self._learning = [each for each in parameters if each.requires_grad]
        sizes = [each.numel() for each in self._learning]
        self.latest = self._learning[0].new_zeros(sum(sizes))
        self._total = torch.zeros_like(self.latest)
        self._views = list(map(Tensor.view_as, self._total.split(sizes), self._learning))
        self._scale = 1.0

    def fit_parameters(self) -> bool:
        """False once a parameter has been moved, frozen or thawed."""
        return _identity(self._parameters) == self._identity

    def follow(self, optimizer: Any, ignore_grad: bool) -> None:
        """Learn the loss scale, as the gradient that the optimiser gives a loss of its own.

        The call also tells an fp16 optimiser that gradients are coming. Without it, that would
        step on zeros.
        """
        probe = torch.zeros((), requires_grad=True)
        optimizer.backward(probe)
        assert probe.grad is not None
        self._scale = 0.0 if ignore_grad else float(probe.grad)

    def backward(self, loss: Tensor) -> None:
        scaled = loss * changing(lambda: self._scale)
        gradients = torch.autograd.grad(scaled, self._learning, materialize_grads=True)
        torch.cat([each.detach().flatten() for each in gradients], out=self.latest)

    def hand_over(self, gradient: Tensor) -> None:
        """Add to each parameter's `.grad`, which fairseq sets to None before an update."""
        if self._learning[0].grad is not None:
            self._total.add_(gradient)
            return
        self._total.copy_(gradient)
        for parameter, view in zip(self._learning, self._views, strict=True):
            parameter.grad = view


def _identity(parameters: Sequence[nn.Parameter]) -> list[tuple[int, bool]]:
    return [(each.data_ptr(), each.requires_grad) for each in parameters]
