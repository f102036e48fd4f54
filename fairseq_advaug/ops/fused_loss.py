"""Output layer, loss and their gradients in one sweep, a few rows at a time.

The gradients are computed with the loss, while a chunk's probabilities exist, and handed to
autograd afterwards. So no tensor as wide as the vocabulary waits for the backward.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from fairseq_advaug.ops.loss import smoothing_masses
from fairseq_advaug.ops.projected_teachers import ProjectingSweep
from fairseq_advaug.ops.sweep import Sweep
from fairseq_advaug.ops.targets import Labels, Score, Selection, Target


class _WithGradients(torch.autograd.Function):
    """A value whose gradients by some tensors are already known."""

    @staticmethod
    def forward(ctx: Any, value: Tensor, gradients: list[Tensor], *tensors: Tensor) -> Tensor:
        ctx.save_for_backward(*gradients)
        return value.clone()

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        return None, None, *(gradient * upstream for gradient in ctx.saved_tensors)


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
    kind = Sweep if all(isinstance(target, Labels) for target in targets) else ProjectingSweep
    return score_of(kind(hidden, output, targets, selection), output, targets)


def score_of(sweep: Sweep, output: Tensor, targets: Sequence[Target]) -> Score:
    """Run a sweep that was made for this output matrix and these targets."""
    hidden, selection = sweep.inputs[0], sweep.selection
    # fairseq's --amp would widen each softmax to fp32.
    with torch.no_grad(), torch.autocast("cuda", enabled=False):
        sweep.run()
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
