"""What the model reads and gives back, in embeddings."""

from collections.abc import Callable
from dataclasses import dataclass

from torch import Tensor

# Gives [B, T, S] from the last layer, averaged over heads, or None if LayerDrop skipped it.
Attention = Callable[[], Tensor | None]


@dataclass(frozen=True, eq=False)
class Side:
    """Sentences padded on the right, before the sqrt(D) scale, positions and dropout."""

    embeddings: Tensor  # [B, L, D]
    mask: Tensor  # [B, L] bool, True at real positions


@dataclass(frozen=True, eq=False)
class Inputs:
    """One object is run once a step, however many views read it."""

    source: Side
    target: Side  # The decoder's input.
    memory: Tensor | None = None  # [B, S, D]: the encoder's output, if it is known already


@dataclass(frozen=True, eq=False)
class Pass:
    hidden: Tensor  # [B, T, D], before the output layer
    attention: Attention
