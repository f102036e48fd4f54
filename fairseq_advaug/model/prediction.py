"""What a language model expects at each position, kept as states until a position is asked for."""

from collections.abc import Callable
from dataclasses import dataclass

from torch import Tensor
from torch.nn import functional

from fairseq_advaug.ops.padding import take_positions


@dataclass(frozen=True)
class Prediction:
    states: Tensor  # [B, L, D]; position j is about token j
    logits: Callable[[Tensor], Tensor]  # [B, K, D] to [B, K, V]

    def states_at(self, positions: Tensor) -> Tensor:
        """[B * N * K, D] at positions [B * N, K] of N consecutive versions of each sentence."""
        return take_positions(self.states, positions.view(len(self.states), -1)).flatten(0, 1)

    def shifted_right(self) -> "Prediction":
        """For a decoder's input, whose token j is the word predicted at step j - 1."""
        return Prediction(functional.pad(self.states[:, :-1], (0, 0, 1, 0)), self.logits)
