"""Which words may be replaced, and which may replace them."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor


@dataclass(frozen=True)
class Vocabulary:
    ordinary: Tensor  # [V] bool: may be replaced, moved or dropped
    candidate: Tensor  # [V] bool: may be proposed
    candidate_count: int
    pad: int
    eos: int
    unk: int

    def to(self, device: torch.device) -> "Vocabulary":
        return replace(self, ordinary=self.ordinary.to(device), candidate=self.candidate.to(device))

    def only_candidates(self, scores: Tensor) -> Tensor:
        """Scores [..., V] with minus infinity for every other word."""
        return scores + self.candidate.to(scores.dtype).log()
