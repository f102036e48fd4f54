"""Sweeps that keep the clean pass's probabilities, and learn from them without a projection."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from fairseq_advaug.common import devices
from fairseq_advaug.ops.loss import TINY
from fairseq_advaug.ops.sweep import Rows, Sweep, flat
from fairseq_advaug.ops.targets import Labels, PassTeacher, Selection

# The most probabilities that a step keeps: 64 MiB in fp32 on a CPU, 512 MiB in fp16 on a GPU.
CPU_ELEMENTS = 2**24
GPU_ELEMENTS = 2**28


@dataclass(frozen=True)
class Remembered:
    """What the output layer made of a pass, at each position that has a label."""

    probabilities: Tensor  # [R, V], in the dtype of the products
    row: Tensor  # [B, T]: each position's row there
    mean_output: Tensor  # [B, T, D] fp32: the output matrix, averaged by the probabilities
    entropy: Tensor  # [B, T] fp32
    labels: Tensor  # [B, T]


def can_remember(labels: Labels, words: int) -> bool:
    if devices.on_host(labels.weight):
        return int(labels.weight.count_nonzero()) * words <= CPU_ELEMENTS
    return labels.weight.numel() * words <= GPU_ELEMENTS


class RememberingSweep(Sweep):
    """For one set of labels, and states that need their gradient."""

    def __init__(self, hidden: Tensor, output: Tensor, labels: Labels) -> None:
        super().__init__(hidden, output, [labels], None)
        self._places = torch.arange(len(self.row_weight), device=hidden.device)
        rows = sum(len(self._places[chunk]) for chunk in self.chunks)
        self._probabilities = self.output.new_empty(rows, len(output))
        self._row = torch.zeros_like(self._places) if devices.on_host(hidden) else self._places
        self._filled = 0
        self._log_total = torch.zeros_like(self.row_weight)
        self._mean_output = torch.zeros_like(self.states[0], dtype=torch.float32)

    def add_chunk(self, rows: Rows) -> None:
        ((tokens, _, on_label),) = self.labels
        log_probs, log_total = self.log_probs(rows, tokens[rows])
        loss = self.label_loss(log_probs, log_total, rows)
        weight = self.record(rows, loss, loss)

        start, self._filled = self._filled, self._filled + len(log_probs)
        kept = self.label_gradient(log_probs, rows, out=self._probabilities[start : self._filled])
        self.project_back(0, rows, kept, weight)
        # The gradient differs from the probabilities only at the labels.
        kept.scatter_(1, tokens[rows], log_probs.gather(1, tokens[rows]).exp_())
        assert self.by_states[0] is not None
        less_labels = self.by_states[0][rows] / weight.clamp_min(TINY)[:, None]
        self._mean_output[rows] = less_labels + on_label[rows] * self.output[tokens[rows][:, 0]]
        self._log_total[rows] = log_total
        if isinstance(rows, Tensor):
            self._row[rows] = torch.arange(start, self._filled)

    def remembered(self) -> Remembered:
        entropy = self._log_total - (self.states[0] * self._mean_output).sum(1)
        parts = self._row, self._mean_output, entropy, self.labels[0][0][:, 0]
        return Remembered(self._probabilities, *map(self.padded, parts))


class RecallingSweep(Sweep):
    """For teachers alone, which do not learn, and whose pass is remembered."""

    def __init__(
        self,
        hidden: Tensor,
        output: Tensor,
        teachers: Sequence[PassTeacher],
        selection: Selection | None,
        known: Remembered,
    ) -> None:
        super().__init__(hidden, output, teachers, selection)
        self._probabilities = known.probabilities
        self._shares = [self.share_of(teacher)[:, None] for teacher in teachers]
        # None where a teacher's rows are the view's own, which then need no copy.
        self._rows = [
            None
            if teacher.sentences is None and not devices.on_host(hidden)
            else flat(teacher.pick(known.row))
            for teacher in teachers
        ]
        self._anchors = flat(teachers[0].pick(known.labels))[:, None]
        self._entropy = flat(teachers[0].pick(known.entropy)) if len(teachers) == 1 else None
        means = [
            share * flat(teacher.pick(known.mean_output))
            for teacher, share in zip(teachers, self._shares, strict=True)
        ]
        self._mean_logit = (self.states[0] * sum(means[1:], means[0])).sum(1)

    def add_chunk(self, rows: Rows) -> None:
        mixture = self._mixture(rows)
        entropy = _entropy(mixture) if self._entropy is None else self._entropy[rows]
        log_probs, log_total = self.log_probs(rows, self._anchors[rows])
        cross_entropy = log_total - self._mean_logit[rows]
        kl = cross_entropy - entropy
        by_cross_entropy = self.selection is not None and self.selection.by_cross_entropy
        weight = self.record(rows, kl, cross_entropy if by_cross_entropy else kl)
        # In one kernel, the teacher less the prediction: minus the gradient by the logits.
        ascent = torch.ops.aten._log_softmax_backward_data(mixture, log_probs, 1, log_probs.dtype)
        self.project_back(0, rows, ascent, -weight)

    def _mixture(self, rows: Rows) -> Tensor:
        known = self._probabilities
        mixture, *others = (
            known[rows] if own is None else known.index_select(0, own[rows]) for own in self._rows
        )
        mass = self._shares[0][rows]
        for other, share in zip(others, self._shares[1:], strict=True):
            mass = mass + share[rows]
            mixture = mixture.lerp(other, (share[rows] / mass.clamp_min(TINY)).to(known.dtype))
        return mixture


def _entropy(probabilities: Tensor) -> Tensor:
    if devices.on_host(probabilities):  # There, entr is not vectorised.
        return -probabilities.float().clamp_min(TINY).log_().mul_(probabilities).sum(1)
    return torch.special.entr(probabilities).sum(1, dtype=torch.float32)
