"""sacreBLEU's paired bootstrap (Koehn 2004), for any metric and in bounded memory."""

import os
from collections.abc import Callable

import numpy as np

RESAMPLES = 1000
_DRAWS_AT_ONCE = 2**21


def bootstrap_seed() -> int:
    """sacreBLEU's, so that both draw the same sentences and give the same p."""
    seed = os.environ.get("SACREBLEU_SEED", "12345")
    return int(np.random.default_rng().integers(2**32) if seed.lower() == "none" else seed)


def resampled_scores(
    statistics: np.ndarray, score: Callable[[np.ndarray], float], seed: int
) -> np.ndarray:
    """[RESAMPLES] from statistics [N, K]. With one seed, all systems get the same sentences."""
    random, count = np.random.default_rng(seed), len(statistics)
    at_once, scores = max(1, _DRAWS_AT_ONCE // count), list[float]()
    while missing := RESAMPLES - len(scores):
        draws = random.integers(count, size=(min(at_once, missing), count))  # [R, N]
        times_drawn = np.stack([np.bincount(row, minlength=count) for row in draws])  # [R, N]
        scores += map(score, times_drawn.astype(float) @ statistics)
    return np.array(scores)


def p_value(difference: float, resampled_differences: np.ndarray) -> float:
    """How often chance alone would make a difference in scores as large as this one."""
    if difference == 0:  # sacreBLEU gives its smallest p to two systems that do not differ at all.
        return 1.0
    sizes = np.abs(resampled_differences)
    return float((np.sum(sizes - sizes.mean() > abs(difference)) + 1) / (len(sizes) + 1))


def gains_over_seeds(baseline: np.ndarray, system: np.ndarray) -> np.ndarray:
    """[RESAMPLES] differences of mean scores, from each side's resampled scores [runs, RESAMPLES].

    Each resample draws the runs anew too, so the spread covers the seeds as well as the sentences.
    """
    random = np.random.default_rng(0)
    before, after = (
        np.take_along_axis(runs, random.integers(len(runs), size=runs.shape), 0).mean(0)
        for runs in (baseline, system)
    )
    return after - before


def interval(gains: np.ndarray) -> tuple[float, float]:
    """The middle 95% of the resampled gains."""
    low, high = np.percentile(gains, [2.5, 97.5])
    return float(low), float(high)
