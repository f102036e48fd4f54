"""Output layer, loss and their gradients in one sweep, a few rows at a time.

No tensor as wide as the vocabulary outlives its chunk. The gradients are computed with the loss,
while the chunk's probabilities exist, and handed to autograd afterwards.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from fairseq_advaug.ops import chunks, devices
from fairseq_advaug.ops.chunks import ROW_MULTIPLE, cpu_rows
from fairseq_advaug.ops.loss import TINY, smoothing_masses
from fairseq_advaug.ops.products import IS_AMD, add_weight_gradient, product
from fairseq_advaug.ops.targets import Labels, Score, Selection, Target, Teacher, total_weight

# fairseq's loss scale arrives only in the backward, too late to keep small probabilities in fp16.
_FP16_SCALE = 256

Rows = Tensor | slice


class _WithGradients(torch.autograd.Function):
    """A value whose gradients by some tensors are already known."""

    @staticmethod
    def forward(ctx: Any, value: Tensor, gradients: list[Tensor], *tensors: Tensor) -> Tensor:
        ctx.save_for_backward(*gradients)
        return value.clone()

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        return None, None, *(gradient * upstream for gradient in ctx.saved_tensors)


def _chunks(weight: Tensor, words: int, whole_sentences: bool) -> Iterator[Rows]:
    """Flat positions. On a CPU: only real ones, filled up with a spare."""
    sentences, length = weight.shape
    if not devices.on_host(weight):
        parts = -(-sentences * length * words // chunks.GPU_ELEMENTS)
        step = -(-sentences // parts) * length
        for start in range(0, sentences * length, step):
            yield slice(start, min(start + step, sentences * length))
        return
    real = weight.flatten().nonzero()[:, 0]
    start, most = 0, cpu_rows(words)
    if whole_sentences:
        ends = (weight != 0).sum(1).cumsum(0).tolist()
    else:
        ends = [*range(most, len(real), most), len(real)]
    for end, next_end in zip(ends, [*ends[1:], None], strict=True):
        if end > start and (next_end is None or next_end - start > most):
            fill = (start - end) % ROW_MULTIPLE
            yield functional.pad(real[start:end], (0, fill), value=weight.numel())
            start = end


def _exp(values: Tensor, out: Tensor | None = None) -> Tensor:
    if devices.on_host(values) and IS_AMD:  # MKL's exp takes three times as long on AMD processors.
        return torch.mul(values, math.log2(math.e), out=out).exp2_()
    return torch.exp(values, out=out)


def _flat(values: Tensor) -> Tensor:
    """[B, T, ...] as rows. On a CPU a spare row of zeros follows."""
    rows = values.detach().flatten(0, 1)
    return torch.cat([rows, torch.zeros_like(rows[:1])]) if devices.on_host(rows) else rows


class _Sweep:
    """The flat inputs of one loss, and the sums that its chunks fill in."""

    def __init__(
        self, hidden: Tensor, output: Tensor, targets: Sequence[Target], selection: Selection | None
    ) -> None:
        self.output = output.detach()
        self.selection = selection
        self.weight = total_weight(targets)  # [B, T]
        self.row_weight = _flat(self.weight)
        divisor = self.weight.clamp_min(TINY)
        self.labels = [
            (_flat(target.tokens)[:, None], _flat(target.weight / divisor), target.smoothing)
            for target in targets
            if isinstance(target, Labels)
        ]
        teachers = [target for target in targets if isinstance(target, Teacher)]
        self.teacher_shares = [_flat(teacher.weight / divisor)[:, None] for teacher in teachers]

        # The view's states come first, then each teacher's.
        self.inputs = [hidden, *(teacher.hidden for teacher in teachers)]
        self.states = [_flat(states).to(output.dtype) for states in self.inputs]
        self.by_states = [
            torch.zeros_like(flat, dtype=torch.float32) if states.requires_grad else None
            for states, flat in zip(self.inputs, self.states, strict=True)
        ]
        self.learns_output = output.requires_grad
        self.by_output: Tensor | None = None
        self.loss, self.nll, self.ranked = self.row_weight.new_zeros(3, len(self.row_weight))

    def predict(self, which: int, rows: Rows, normalise: Callable[..., Tensor]) -> Tensor:
        """fp32 [R, V], by softmax or log_softmax. A CPU writes over the logits, in its cache."""
        logits = product(self.states[which][rows], self.output)
        if devices.on_host(logits) and logits.dtype == torch.float32:
            return normalise(logits, -1, out=logits)
        return normalise(logits, -1, dtype=torch.float32)

    def add_chunk(self, rows: Rows) -> None:
        """Losses here are per unit of weight, which is applied on the narrow side."""
        log_probs = self.predict(0, rows, torch.log_softmax)
        loss = ranked = self._label_loss(log_probs, rows)
        teacher_gradients: dict[int, Tensor] = {}
        if self.teacher_shares:
            mixture, kl, cross_entropy, teacher_gradients = self._teacher_loss(log_probs, rows)
            loss, ranked = loss + kl, loss + (kl if cross_entropy is None else cross_entropy)

        weight = self.row_weight[rows]
        self.loss[rows] = loss * weight
        if self.selection is not None:
            self.ranked[rows] = ranked * weight
            kept = self.difficulty() > self.selection.threshold
            weight = _flat(self.weight * kept[:, None])[rows]

        # By the logits, the gradient is the prediction less the target.
        gradient = _exp(log_probs, out=log_probs)
        if self.teacher_shares:
            gradient.sub_(mixture)
        for tokens, shares, smoothing in self.labels:
            on_label, every_word = smoothing_masses(smoothing, gradient.size(1))
            share = shares[rows][:, None]
            gradient.scatter_add_(1, tokens[rows], share * -on_label)
            if every_word:
                gradient.sub_(share * every_word)
        for which, by_logits in {0: gradient, **teacher_gradients}.items():
            self._project_back(which, rows, by_logits, weight)

    def _label_loss(self, log_probs: Tensor, rows: Rows) -> Tensor | float:
        loss: Tensor | float = 0.0
        for tokens, shares, smoothing in self.labels:
            on_label, every_word = smoothing_masses(smoothing, log_probs.size(1))
            nll = -log_probs.gather(1, tokens[rows])[:, 0] * shares[rows]
            self.nll[rows] += nll
            loss = loss + on_label * nll
            if every_word:
                loss = loss - every_word * shares[rows] * log_probs.sum(1)
        return loss

    def _teacher_loss(
        self, log_probs: Tensor, rows: Rows
    ) -> tuple[Tensor, Tensor, Tensor | None, dict[int, Tensor]]:
        """The mixed teacher, the KL, the cross-entropy if it ranks, and gradients by teachers."""
        shares = [share[rows] for share in self.teacher_shares]
        if len(shares) == 1 and not self.labels:
            log_mixture = self.predict(1, rows, torch.log_softmax)
            mixture = _exp(log_mixture)
            parts = [mixture]
        else:
            parts = [
                self.predict(which, rows, torch.softmax).mul_(share)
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

    def _project_back(self, which: int, rows: Rows, by_logits: Tensor, weight: Tensor) -> None:
        weight = weight[:, None]
        if self.output.dtype == torch.float16:
            half = torch.empty_like(by_logits, dtype=torch.float16)
            by_logits, weight = torch.mul(by_logits, _FP16_SCALE, out=half), weight / _FP16_SCALE
        by_logits = by_logits.to(self.output.dtype)
        by_states = self.by_states[which]
        if by_states is not None:
            by_states[rows] = product(by_logits, self.output.t()) * weight
        if self.learns_output:
            states = (self.states[which][rows] * weight).to(by_logits)
            self.by_output = add_weight_gradient(self.by_output, by_logits, states)

    def padded(self, flat: Tensor) -> Tensor:
        return flat[: self.weight.numel()].unflatten(0, self.weight.shape)

    def difficulty(self) -> Tensor:
        return self.padded(self.ranked).sum(1) / self.weight.sum(1).clamp_min(TINY)


class _Unsmoothed(torch.autograd.Function):
    """The labels' NLL. Its gradient by the states follows from that of their smoothed loss."""

    @staticmethod
    def forward(
        ctx: Any, nll: Tensor, hidden: Tensor, smoothed: Tensor, output: Tensor, labels: Labels
    ) -> Tensor:
        ctx.save_for_backward(smoothed, output)
        ctx.labels = labels
        return nll.clone()

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        (gradient, output), labels = ctx.saved_tensors, ctx.labels
        if labels.smoothing:
            on_label, every_word = smoothing_masses(labels.smoothing, len(output))
            moved = (on_label - 1) * output[labels.tokens].float()
            moved += every_word * output.sum(0, dtype=torch.float32)
            gradient = gradient + labels.weight[..., None] * moved
        return None, gradient * upstream, None, None, None


def fused_loss(
    output: Tensor,
    hidden: Tensor,
    targets: Sequence[Target],
    selection: Selection | None = None,
) -> Score:
    """`plain_loss` for the output matrix [V, D], whose dtype the products take.

    The NLL has a gradient only for one set of labels without a selection, as an attack needs.
    """
    with torch.no_grad():
        sweep = _Sweep(hidden, output, targets, selection)
        for rows in _chunks(sweep.weight, len(output), whole_sentences=selection is not None):
            sweep.add_chunk(rows)
        loss, nll = sweep.padded(sweep.loss), (sweep.nll * sweep.row_weight).sum()
        difficulty = kept = None
        if selection is not None:
            difficulty = sweep.difficulty()
            kept = difficulty > selection.threshold
            loss = loss * kept[:, None]

    known = [
        (states, sweep.padded(gradient))
        for states, gradient in zip(sweep.inputs, sweep.by_states, strict=True)
        if gradient is not None
    ]
    if len(targets) == 1 and sweep.labels and selection is None and hidden.requires_grad:
        nll = _Unsmoothed.apply(nll, hidden, known[0][1], sweep.output, targets[0])
    if sweep.learns_output:
        by_output = sweep.by_output  # None if nothing was scored.
        known.append((output, torch.zeros_like(output) if by_output is None else by_output))
    gradients = [gradient for _, gradient in known]
    total = _WithGradients.apply(loss.sum(), gradients, *(tensor for tensor, _ in known))
    return Score(total, nll, difficulty, kept)
