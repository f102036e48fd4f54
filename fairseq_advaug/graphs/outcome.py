"""What a step leaves behind, and how far two of those lie apart."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from fairseq_advaug.common.logs import Logs


@dataclass(frozen=True)
class Outcome:
    gradient: Tensor  # Of all parameters, flat. The next step writes over it.
    figures: Tensor  # fp32: the loss, then the log's tensors. So does the next replay.
    names: list[str]  # Of those tensors.
    counts: Logs  # The rest of the log, which follows from the batch's shape.

    @classmethod
    def of(cls, loss: Tensor, log: Logs, gradient: Tensor) -> "Outcome":
        names = [name for name, value in log.items() if isinstance(value, Tensor)]
        figures = [each.detach().float() for each in (loss, *(log[name] for name in names))]
        counts = {name: value for name, value in log.items() if name not in names}
        return cls(gradient, torch.stack(figures), names, counts)

    def copy(self) -> "Outcome":
        return replace(self, gradient=self.gradient.clone(), figures=self.figures.clone())

    def loss_and_log(self) -> tuple[Tensor, Logs]:
        loss, *figures = self.figures.clone().unbind()
        return loss, dict(zip(self.names, figures, strict=True)) | self.counts

    def is_finite(self) -> bool:
        return bool(self.gradient.isfinite().all() & self.figures.isfinite().all())

    def distance_from(self, expected: "Outcome") -> float:
        """The largest relative difference: of the gradient, or of a figure. It may be NaN."""
        gradient, figures = expected.gradient.float(), expected.figures
        by_gradient = (self.gradient - gradient).norm() / gradient.norm().clamp_min(1e-30)
        by_figures = ((self.figures - figures).abs() / figures.abs().clamp_min(1)).max()
        return float(torch.maximum(by_gradient, by_figures))
