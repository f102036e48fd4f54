"""What an augmentation is given, and what it returns."""

import random
from collections.abc import Mapping
from dataclasses import dataclass, fields
from enum import IntEnum, auto
from functools import cached_property
from typing import Any, ClassVar

from torch import Tensor, nn

from fairseq_advaug.augment.batch import Batch
from fairseq_advaug.common.registry import Registry
from fairseq_advaug.model.execution import Execution
from fairseq_advaug.ops.draws import Draws
from fairseq_advaug.ops.vocabulary import Vocabulary

# The flags --augment-NAME, overridden by the options that follow an augmentation's name.
OptionValues = Mapping[str, Any]


@dataclass(frozen=True)
class Sentences:
    """One side of a batch: the source, or the decoder's input."""

    tokens: Tensor  # [B, L], padded on the right
    vocabulary: Vocabulary
    table: nn.Embedding  # The translation model's.
    draws: Draws
    execution: Execution

    @cached_property
    def ordinary(self) -> Tensor:
        """[B, L] bool: the tokens that may be changed."""
        return self.vocabulary.ordinary[self.tokens]

    def pick(self, probability: float) -> Tensor:
        """[B, L] bool: each ordinary token, with this probability."""
        return self.ordinary & (self.draws.uniform(*self.tokens.shape) < probability)


@dataclass(frozen=True)
class Augmented:
    tokens: Tensor  # [B, L'], padded on the right. A decoder's input must keep its shape.
    changed: Tensor  # bool, of any shape: its sum is logged as `augmented`
    embeddings: Tensor | None = None  # [B, L', D], in place of the tokens' own


class Augmentation:
    """A method of the task. One is built for each side, when training starts."""

    sides: ClassVar[tuple[str, ...]] = ("source", "target")
    needs_lm: ClassVar[bool] = False
    options: ClassVar[tuple[str, ...]] = ("prob", "side")  # The flags --augment-NAME that it reads.
    soft_sides: ClassVar[tuple[str, ...]] = ()  # Where it gives embeddings.

    @dataclass
    class Own:
        """Its further options. `self.own` has their values."""

    def __init__(self, task: Any, side: str, values: OptionValues) -> None:
        self.task, self.side = task, side
        self.prob: float = values["prob"]
        names = {entry.name for entry in fields(self.Own)} & set(values)
        self.own: Any = self.Own(**{name: values[name] for name in names})

    def __call__(self, sentences: Sentences) -> Augmented:
        raise NotImplementedError


class Turn(IntEnum):
    """The order in which the data loader's augmentations act."""

    SWAPPED_WORDS = auto()
    COPIED_ITEMS = auto()
    JOINED_PAIRS = auto()
    NOISE = auto()
    POINTERS = auto()


class InLoader(Augmentation):
    """It needs no model, so the data loader runs it, and no device waits for it."""

    sides = ("source",)
    turn: ClassVar[Turn] = Turn.NOISE

    def has_effect(self) -> bool:
        """Whether the training text has anything that it could change."""
        return True

    def rewrite(self, batch: Batch, rng: random.Random) -> None:
        raise NotImplementedError


AUGMENTATIONS: Registry[Augmentation] = Registry("--augment")
register_augmentation = AUGMENTATIONS.register


@register_augmentation("none")
class Unchanged(Augmentation):
    sides = options = ()
