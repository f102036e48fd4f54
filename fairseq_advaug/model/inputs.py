"""What the model reads and gives back, in embeddings."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import accumulate

from torch import Tensor

# Gives [B, T, S] from the last layer, averaged over heads, or None if LayerDrop skipped it.
Attention = Callable[[], Tensor | None]


@dataclass(frozen=True, eq=False)
class Side:
    """Sentences padded on the right, before the sqrt(D) scale, positions and dropout."""

    embeddings: Tensor  # [B, L, D]
    mask: Tensor  # [B, L] bool, True at real positions

    def of_sentences(self, chosen: Tensor) -> "Side":
        return Side(self.embeddings.index_select(0, chosen), self.mask[chosen])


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

    def split(self, sizes: list[int]) -> list["Pass"]:
        """The passes of the batches that were stacked into this one."""
        return [
            Pass(hidden, partial(self._attention_of, slice(end - len(hidden), end)))
            for hidden, end in zip(self.hidden.split(sizes), accumulate(sizes), strict=True)
        ]

    def of_sentences(self, chosen: Tensor) -> "Pass":
        return Pass(self.hidden.index_select(0, chosen), partial(self._attention_of, chosen))

    def _attention_of(self, sentences: Tensor | slice) -> Tensor | None:
        attention = self.attention()
        return None if attention is None else attention[sentences]
