"""The sweep for any teachers: each goes through the output layer, in fp32, and may learn."""

from collections.abc import Callable, Sequence
from functools import reduce

import torch
from torch import Tensor

from fairseq_advaug.common import devices
from fairseq_advaug.ops.loss import TINY
from fairseq_advaug.ops.products import product
from fairseq_advaug.ops.sweep import Rows, Sweep, exp, flat
from fairseq_advaug.ops.targets import Selection, Target, Teacher


class ProjectingSweep(Sweep):
    def __init__(
        self, hidden: Tensor, output: Tensor, targets: Sequence[Target], selection: Selection | None
    ) -> None:
        super().__init__(hidden, output, targets, selection)
        teachers = [target for target in targets if isinstance(target, Teacher)]
        self.teacher_shares = [self.share_of(teacher)[:, None] for teacher in teachers]
        for teacher in teachers:
            self.add_states(teacher.hidden)
        self.anchors = flat(torch.zeros_like(self.weight, dtype=torch.long))[:, None]

    def add_chunk(self, rows: Rows) -> None:
        log_probs, log_total = self.log_probs(rows, self.anchors[rows], torch.float32)
        loss = self.label_loss(log_probs, log_total, rows)
        mixture, kl, cross_entropy, by_teachers = self._teacher_loss(log_probs, rows)
        weight = self.record(
            rows, loss + kl, loss + (kl if cross_entropy is None else cross_entropy)
        )
        if self.labels:
            gradient = self.label_gradient(log_probs, rows, out=log_probs)
        else:
            gradient = exp(log_probs, out=log_probs)
        for which, by_logits in {0: gradient.sub_(mixture), **by_teachers}.items():
            self.project_back(which, rows, by_logits, weight)

    def _predict(self, which: int, rows: Rows, normalise: Callable[..., Tensor]) -> Tensor:
        """fp32 [R, V], by softmax or log_softmax. A CPU writes over the logits, in its cache."""
        logits = product(self.states[which][rows], self.output)
        if devices.on_host(logits) and logits.dtype == torch.float32:
            return normalise(logits, -1, out=logits)
        return normalise(logits, -1, dtype=torch.float32)

    def _teacher_loss(
        self, log_probs: Tensor, rows: Rows
    ) -> tuple[Tensor, Tensor, Tensor | None, dict[int, Tensor]]:
        """The mixed teacher, the KL, the cross-entropy if it ranks, and gradients by teachers."""
        shares = [share[rows] for share in self.teacher_shares]
        if len(shares) == 1 and not self.labels:
            log_mixture = self._predict(1, rows, torch.log_softmax)
            mixture = exp(log_mixture)
            parts = [mixture]
        else:
            parts = [
                self._predict(which, rows, torch.softmax).mul_(share)
                for which, share in enumerate(shares, 1)
            ]
            if any(gradient is not None for gradient in self.by_states[1:]):
                mixture = sum(parts[1:], parts[0])
            else:  # Nothing reads the parts again.
                mixture = reduce(Tensor.add_, parts)
            log_mixture = mixture.clamp_min(TINY).log_()
            if self.labels:  # The teachers then hold only a part of the mass.
                log_mixture.sub_(sum(shares[1:], shares[0]).clamp_min(TINY).log())

        cross_entropy = None
        if self.selection is not None and self.selection.by_cross_entropy:
            cross_entropy = -(mixture * log_probs).sum(1)
        log_ratio = log_mixture.sub_(log_probs)
        gradients = {}
        for which, part in enumerate(parts, 1):
            if self.by_states[which] is not None:
                pull = part * log_ratio
                mean = pull.sum(1, keepdim=True) / part.sum(1, keepdim=True).clamp_min(TINY)
                gradients[which] = pull.addcmul_(part, mean, value=-1)
        return mixture, log_ratio.mul_(mixture).sum(1), cross_entropy, gradients
