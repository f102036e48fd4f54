"""Eq. 14: as training goes on, learn only from the sentences with the highest loss."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from torch import Tensor

from fairseq_advaug.common.flags import AdvAugCriterionConfig
from fairseq_advaug.ops.draws import changing
from fairseq_advaug.ops.targets import Score, Selection

DECAY = 0.9


def half_life_of(cfg: AdvAugCriterionConfig) -> float:
    if cfg.advaug_curriculum_half_life is not None:
        return cfg.advaug_curriculum_half_life
    has_limit = isinstance(cfg.advaug_max_update, int) and cfg.advaug_max_update > 0
    return 2.5 * cfg.advaug_max_update if has_limit else 100_000


@dataclass
class Curriculum:
    """Its state is plain numbers, which fp16 leaves alone and a device never waits for."""

    half_life: float  # The paper's beta. 0 turns the curriculum off.
    by_cross_entropy: bool = False
    threshold: float | None = None  # The paper's eta.

    def selection(self) -> Selection:
        threshold = changing(lambda: -math.inf if self.threshold is None else self.threshold)
        return Selection(threshold, self.by_cross_entropy)

    def percentile(self, difficulty: Tensor, updates: Callable[[], int]) -> Tensor:
        """The loss that r_t = 0.5^(t / beta) of the sentences [B] exceed."""
        return difficulty.quantile(changing(lambda: 1 - 0.5 ** (updates() / self.half_life)))

    def advance(self, percentile: float) -> None:
        """Once after each successful update, with the mean over its batches and ranks."""
        if math.isfinite(percentile):
            previous = percentile if self.threshold is None else self.threshold
            self.threshold = DECAY * previous + (1 - DECAY) * percentile


def rescaled(score: Score, weight: Tensor) -> Tensor:
    """The kept sentences' sum, scaled to all tokens [B, T], so that it averages over the kept."""
    assert score.kept is not None
    tokens = weight.sum(1)
    return score.total * tokens.sum() / (tokens * score.kept).sum().clamp_min(1e-6)
