"""What a view should predict, and the result of scoring it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

import torch
from torch import Tensor


@dataclass(frozen=True, eq=False)
class Labels:
    """Words to predict, scored by fairseq's label-smoothed cross-entropy."""

    tokens: Tensor  # [B, T]
    weight: Tensor  # [B, T] fp32, 0 at pads
    smoothing: float = 0.0

    def of_sentences(self, order: Tensor) -> "Labels":
        return replace(self, tokens=self.tokens[order], weight=self.weight[order])

    def times(self, factor: Tensor) -> "Labels":
        return replace(self, weight=self.weight * factor)


@dataclass(frozen=True, eq=False)
class Teacher:
    """The distribution that the output layer gives these states, scored by KL(teacher || view).

    Detached states pass no gradient at all, not even to the output layer.
    """

    hidden: Tensor  # [B, T, D]
    weight: Tensor  # [B, T] fp32, 0 at pads

    @property
    def learns(self) -> bool:
        return self.hidden.requires_grad

    def of_sentences(self, order: Tensor) -> "Teacher":
        return Teacher(self.hidden.index_select(0, order), self.weight[order])

    def times(self, factor: Tensor) -> "Teacher":
        return replace(self, weight=self.weight * factor)


class PassTeacher(Teacher):
    """A teacher made of a pass's sentences. That pass runs only when its states are read.

    So it can wait for other views to be stacked with it, and the output layer can recognise it.
    `dataclasses.replace` gives it states, and makes it an ordinary teacher.
    """

    states_of_pass: Callable[[], Tensor]
    sentences: Tensor | None  # [B]: their places in the pass, unless it has just these
    two_way: bool

    def __init__(
        self,
        hidden: Tensor | Callable[[], Tensor],
        weight: Tensor,
        sentences: Tensor | None = None,
        two_way: bool = True,
    ) -> None:
        states = (lambda: hidden) if isinstance(hidden, Tensor) else hidden
        vars(self).update(
            states_of_pass=states, weight=weight, sentences=sentences, two_way=two_way
        )

    @cached_property
    def hidden(self) -> Tensor:  # type: ignore[override]
        states = self.states_of_pass()
        with torch.enable_grad():  # Whoever reads them first, a later reader may want to learn.
            return self.pick(states if self.two_way else states.detach())

    @property
    def learns(self) -> bool:
        return self.two_way and self.hidden.requires_grad

    def pick(self, values: Tensor) -> Tensor:
        """This teacher's sentences, of values [B, ...] for the whole pass."""
        return values if self.sentences is None else values.index_select(0, self.sentences)

    def of_sentences(self, order: Tensor) -> "PassTeacher":
        sentences = order if self.sentences is None else self.sentences[order]
        return PassTeacher(self.states_of_pass, self.weight[order], sentences, self.two_way)

    def times(self, factor: Tensor) -> "PassTeacher":
        return PassTeacher(self.states_of_pass, self.weight * factor, self.sentences, self.two_way)


Target = Labels | Teacher
OneTarget = TypeVar("OneTarget", Labels, Teacher)


def mix_targets(target: OneTarget, partners: Tensor, share: Tensor) -> list[OneTarget]:
    """Eq. 15: each sentence's target with its share [B], and its partner's with the rest."""
    return [target.times(share[:, None]), target.of_sentences(partners).times(1 - share[:, None])]


def total_weight(targets: Sequence[Target]) -> Tensor:
    return sum((target.weight for target in targets[1:]), targets[0].weight)


@dataclass(frozen=True)
class Selection:
    """Keep only the sentences whose mean loss per token exceeds a threshold (Eq. 14)."""

    threshold: Tensor | float
    by_cross_entropy: bool = False  # Rank by KL plus the teacher's entropy, as the paper does.


@dataclass(frozen=True)
class Score:
    total: Tensor  # The loss, summed over the kept sentences.
    nll: Tensor  # Of the labels, unsmoothed, over all sentences. Differentiate only by the states.
    difficulty: Tensor | None = None  # [B], with a selection: what the threshold was compared with
    kept: Tensor | None = None  # [B] bool, with a selection
