"""The one test of significance: a paired bootstrap (Koehn 2004) over sentences and over seeds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

RESAMPLES = 1000
SIGNIFICANT = 0.05
FEWEST_SENTENCES = 20  # Resamples of fewer vary too little, and pass chance off as a difference.
_SEED = 12345  # sacreBLEU's, so that both draw the same sentences.
_DRAWS_AT_ONCE = 2**21


def resampled_scores(statistics: np.ndarray, score: Callable[[np.ndarray], float]) -> list[float]:
    """[RESAMPLES] from statistics [N, K]. All systems get the same draws of the N sentences."""
    random, count = np.random.default_rng(_SEED), len(statistics)
    at_once, scores = max(1, _DRAWS_AT_ONCE // count), list[float]()
    while missing := RESAMPLES - len(scores):
        draws = random.integers(count, size=(min(at_once, missing), count))  # [R, N]
        times_drawn = np.stack([np.bincount(row, minlength=count) for row in draws])  # [R, N]
        scores += map(score, times_drawn.astype(float) @ statistics)
    return scores


@dataclass(frozen=True)
class Significance:
    """The 95% interval of a gain leaves out 0 exactly when its two-sided p is below 0.05."""

    low: float
    high: float
    p_value: float


def significance(
    baseline: Sequence[Sequence[float]], system: Sequence[Sequence[float]]
) -> Significance:
    """Of the gain in the mean score, from each side's resampled scores [runs, RESAMPLES].

    Each resample draws the runs anew too, so the spread covers the seeds as well as the sentences.
    """
    random = np.random.default_rng(0)
    before, after = (
        np.take_along_axis(runs, random.integers(len(runs), size=runs.shape), 0).mean(0)
        for runs in map(np.array, (baseline, system))
    )
    gains = np.sort(after - before)
    against = min(np.sum(gains <= 0), np.sum(gains >= 0))
    outside = int(SIGNIFICANT / 2 * len(gains)) - 1  # At each end.
    p_value = min(1, 2 * (against + 1) / (len(gains) + 1))
    return Significance(float(gains[outside]), float(gains[-1 - outside]), float(p_value))
