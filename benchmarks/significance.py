"""BLEU's counts by blocks of sentences, so that no translation has to be kept for a bootstrap."""

from collections.abc import Sequence

import numpy as np
from sacrebleu import BLEU

from fairseq_advaug.evaluation.significance import gains_over_seeds, resampled_scores

BLOCK = 20  # Sentences. Single ones would make a run's file ten times as large.
_SEED = 12345  # sacreBLEU's default. The published table must not follow the environment.
Blocks = list[list[int]]  # For each block: 4 counts of matches, 4 of n-grams, and both lengths.


def block_counts(hypotheses: Sequence[str], references: Sequence[str]) -> Blocks:
    metric, blocks = BLEU(lowercase=True, force=True), []
    for start in range(0, len(references), BLOCK):
        part = slice(start, start + BLOCK)
        score = metric.corpus_score(hypotheses[part], [references[part]])
        blocks.append([*score.counts, *score.totals, score.sys_len, score.ref_len])
    return blocks


def bleu(totals: np.ndarray) -> float:
    """Of the blocks' sum [10]."""
    total = totals.astype(int).tolist()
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
    """Two-sided, from the resampled gains that give `compare` its interval."""
    before, after = (
        np.array([resampled_scores(np.array(run), bleu, _SEED) for run in runs])
        for runs in (baseline, system)
    )
    gains = gains_over_seeds(before, after)
    rarer = min((gains <= 0).sum(), (gains >= 0).sum())
    return min(1.0, 2 * (int(rarer) + 1) / (len(gains) + 1))
