"""A paired bootstrap over BLEU's counts, so that no translation has to be kept."""

from collections.abc import Sequence

import numpy as np
from sacrebleu import BLEU

BLOCK = 20  # Sentences. Single ones would make a run's file ten times as large.
RESAMPLES = 1000
Blocks = list[list[int]]  # For each block: 4 counts of matches, 4 of n-grams, and both lengths.


def block_counts(hypotheses: Sequence[str], references: Sequence[str]) -> Blocks:
    metric, blocks = BLEU(lowercase=True, force=True), []
    for start in range(0, len(references), BLOCK):
        part = slice(start, start + BLOCK)
        score = metric.corpus_score(hypotheses[part], [references[part]])
        blocks.append([*score.counts, *score.totals, score.sys_len, score.ref_len])
    return blocks


def bleu(blocks: np.ndarray) -> float:
    """Of blocks [B, 10]."""
    total = blocks.sum(0).tolist()
    return BLEU.compute_bleu(total[:4], total[4:8], total[8], total[9]).score


def length_ratio(blocks: Blocks) -> float:
    """The translations' words over the references'."""
    *_, translated, reference = np.sum(blocks, 0).tolist()
    return translated / reference


def precision(blocks: Blocks) -> float:
    """BLEU without its brevity penalty."""
    total = np.sum(blocks, 0).tolist()
    return BLEU.compute_bleu(total[:4], total[4:8], total[8], total[8]).score


def p_value(baseline: Sequence[Blocks], system: Sequence[Blocks]) -> float:
    """Two-sided, for the difference of mean BLEU. It resamples the blocks and each side's seeds."""
    random = np.random.default_rng(0)
    sides = np.array(baseline), np.array(system)  # [seeds, B, 10]
    count, differences = sides[0].shape[1], np.empty(RESAMPLES)
    for index in range(RESAMPLES):
        picked = random.integers(count, size=count)
        before, after = (
            np.mean([bleu(run[picked]) for run in random.choice(runs, len(runs))]) for runs in sides
        )
        differences[index] = after - before
    rarer = min((differences <= 0).sum(), (differences >= 0).sum())
    return min(1.0, 2 * (int(rarer) + 1) / (RESAMPLES + 1))
