"""The output layer with its loss, plain or fused."""

from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor

from fairseq_advaug.common.untyped import FairseqModule
from fairseq_advaug.model.execution import Execution
from fairseq_advaug.ops.fused_loss import fused_loss, score_of
from fairseq_advaug.ops.loss import plain_loss
from fairseq_advaug.ops.products import linear_any_rows
from fairseq_advaug.ops.remembered_teachers import (
    RecallingSweep,
    Remembered,
    RememberingSweep,
    can_remember,
)
from fairseq_advaug.ops.targets import Labels, PassTeacher, Score, Selection, Target


def _adaptive_log_probs(softmax: FairseqModule, hidden: Tensor) -> Tensor:
    """As its `get_log_prob`, which without labels works in place and has no derivative."""
    rows, frequent = hidden.flatten(0, 1), softmax.cutoff[0]
    head = softmax.head(rows).float().log_softmax(-1)
    tails = [
        head[:, frequent + index, None] + tail(rows).float().log_softmax(-1)
        for index, tail in enumerate(softmax.tail)
    ]
    return torch.cat([head[:, :frequent], *tails], -1).unflatten(0, hidden.shape[:2])


class PlainHead:
    def __init__(self, logits: Callable[[Tensor], Tensor], execution: Execution) -> None:
        self._logits = logits
        self.execution = execution

    @classmethod
    def of_decoder(cls, decoder: FairseqModule, execution: Execution) -> "PlainHead":
        if decoder.adaptive_softmax is not None:
            return cls(partial(_adaptive_log_probs, decoder.adaptive_softmax), execution)
        return cls(decoder.output_layer, execution)

    def logits(self, hidden: Tensor) -> Tensor:
        """[B, L, V] from [B, L, D]."""
        with self.execution.autocast(hidden.device):
            return self._logits(hidden)

    def score(
        self, hidden: Tensor, targets: Sequence[Target], selection: Selection | None = None
    ) -> Score:
        def log_probs(states: Tensor) -> Tensor:
            return self.logits(states).float().log_softmax(-1)

        return plain_loss(log_probs, hidden, targets, selection)

    def score_teacher(self, hidden: Tensor, labels: Labels) -> Score:
        """`score` for a pass that other views will learn from."""
        return self.score(hidden, [labels])

    def nll(self, hidden: Tensor, labels: Labels, teaches: bool = False) -> Tensor:
        """For an attack, which differentiates it by the states alone."""
        return self.score(hidden, [labels]).nll

    def forget(self) -> None:
        """No more views will learn from the teachers scored so far."""


class FusedHead:
    def __init__(self, output: Tensor, execution: Execution) -> None:
        self.output = output.to(execution.dtype(output))  # [V, D]
        self._remembered: dict[Tensor, Remembered] = {}  # By the states of a pass.

    def logits(self, hidden: Tensor) -> Tensor:
        return linear_any_rows(hidden, self.output)

    def score(
        self, hidden: Tensor, targets: Sequence[Target], selection: Selection | None = None
    ) -> Score:
        teachers = [t for t in targets if isinstance(t, PassTeacher) and not t.two_way]
        passes = {teacher.states_of_pass() for teacher in teachers}
        known = self._remembered.get(passes.pop()) if len(passes) == 1 else None
        if known is None or len(teachers) < len(targets):
            return fused_loss(self.output, hidden, targets, selection)
        sweep = RecallingSweep(hidden, self.output, teachers, selection, known)
        return score_of(sweep, self.output, targets)

    def score_teacher(self, hidden: Tensor, labels: Labels) -> Score:
        return self._score_and_remember(self.output, hidden, labels)

    def nll(self, hidden: Tensor, labels: Labels, teaches: bool = False) -> Tensor:
        output, unsmoothed = self.output.detach(), Labels(labels.tokens, labels.weight)
        if teaches:
            return self._score_and_remember(output, hidden, unsmoothed).nll
        return fused_loss(output, hidden, [unsmoothed]).nll

    def forget(self) -> None:
        self._remembered.clear()

    def _score_and_remember(self, output: Tensor, hidden: Tensor, labels: Labels) -> Score:
        if not hidden.requires_grad or not can_remember(labels, len(output)):
            return fused_loss(output, hidden, [labels])
        sweep = RememberingSweep(hidden, output, labels)
        score = score_of(sweep, output, [labels])
        self._remembered[hidden] = sweep.remembered()
        return score
