"""What a view should predict, and the result of scoring it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from torch import Tensor


@dataclass(frozen=True, eq=False)
class Labels:
    """Words to predict, scored by fairseq's label-smoothed cross-entropy."""

    tokens: Tensor  # [B, T]
    weight: Tensor  # [B, T] fp32, 0 at pads
    smoothing: float = 0.0

    def of_sentences(self, order: Tensor) -> "Labels":
        return replace(self, tokens=self.tokens[order], weight=self.weight[order])


@dataclass(frozen=True, eq=False)
class Teacher:
    """The distribution that the output layer gives these states, scored by KL(teacher || view).

    Detached states pass no gradient at all, not even to the output layer.
    """

    hidden: Tensor  # [B, T, D]
    weight: Tensor  # [B, T] fp32, 0 at pads

    def of_sentences(self, order: Tensor) -> "Teacher":
        return Teacher(self.hidden.index_select(0, order), self.weight[order])


Target = Labels | Teacher
OneTarget = TypeVar("OneTarget", Labels, Teacher)


def mix_targets(target: OneTarget, partners: Tensor, share: Tensor) -> list[OneTarget]:
    """Eq. 15: each sentence's target with its share [B], and its partner's with the rest."""
    other = target.of_sentences(partners)
    return [
        replace(target, weight=target.weight * share[:, None]),
        replace(other, weight=other.weight * (1 - share[:, None])),
    ]


def total_weight(targets: Sequence[Target]) -> Tensor:
    return sum((target.weight for target in targets[1:]), targets[0].weight)


@dataclass(frozen=True)
class Selection:
    """Keep only the sentences whose mean loss per token exceeds a threshold (Eq. 14)."""

    threshold: float
    by_cross_entropy: bool = False  # Rank by KL plus the teacher's entropy, as the paper does.


@dataclass(frozen=True)
class Score:
    total: Tensor  # The loss, summed over the kept sentences.
    nll: Tensor  # Of the labels, unsmoothed, over all sentences. Differentiate only by the states.
    difficulty: Tensor | None = None  # [B], with a selection: what the threshold was compared with
    kept: Tensor | None = None  # [B] bool, with a selection
