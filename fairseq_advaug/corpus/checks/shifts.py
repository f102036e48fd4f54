"""Lines that have slipped against their translations, as the sentences' lengths show.

A long sentence has a long translation, in any language. So a stretch is shifted where each
source's length fits a neighbouring target far better than its own.
"""

import math
from array import array
from collections.abc import Iterator

import numpy as np

from fairseq_advaug.corpus.checks.base import WIDESPREAD, Check, Damage
from fairseq_advaug.readers.base import Pair

_FARTHEST = 20  # In lines. A greater shift is found only if most of the text has it.
# Misfits are differences of standardised log lengths: 0.4 for a translation, and 1.1 by chance.
_WORST_MISFIT = 2.0  # So that a few odd pairs decide nothing.
_HANDICAP = 0.1  # What a neighbour must gain on each pair, on average.
_LEAST_GAIN = 6.0  # Over a stretch.
# In standard errors of the two correlations' difference. Random lengths reach about 3.5.
_LEAST_SIGNIFICANCE = 4.0
_WEAK_CORRELATION = 0.4  # Sound corpora have 0.7 or more.
_LEAST_SPREAD = 0.2  # Of log lengths. Lines that are all about as long say nothing.
_SHORTEST_SENTENCES = 15  # In characters. Neither do the single words of a dictionary.


def _correlation(first: np.ndarray, second: np.ndarray) -> float:
    if not (first.std() and second.std()):
        return 0.0
    return float(np.clip(np.corrcoef(first, second)[0, 1], -0.99, 0.99))


def _best_stretch(gains: np.ndarray) -> tuple[int, int, float]:
    """The start, the end and the sum of the run of `gains` [N] whose sum is greatest."""
    sums = np.concatenate([[0], gains.cumsum()])
    end = int((sums - np.minimum.accumulate(sums)).argmax())
    start = int(sums[: end + 1].argmin())
    return start, end, sums[end] - sums[start]


def _gaining_stretches(gains: np.ndarray) -> Iterator[tuple[int, int]]:
    """The runs of `gains` [N] that gain much, and hold no run that loses much."""
    pending = [(0, len(gains))]
    while pending:
        low, high = pending.pop()
        start, end, gain = _best_stretch(gains[low:high])
        if gain >= _LEAST_GAIN:
            start, end = low + start, low + end
            cut, resume, loss = _best_stretch(-gains[start:end])
            if loss >= _LEAST_GAIN:
                pending += [(low, start + cut), (start + resume, high)]
            else:
                yield start, end
                pending += [(low, start), (end, high)]


def _shifted(sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """[N], true for each pair in a shifted stretch. The arguments [N] are log lengths."""
    sources, targets = ((side - side.mean()) / side.std() for side in (sources, targets))
    own_misfit = np.minimum(abs(sources - targets), _WORST_MISFIT)
    shifted = np.zeros(len(sources), bool)
    for shift in filter(None, range(-_FARTHEST, _FARTHEST + 1)):
        others = np.roll(targets, shift)
        gains = own_misfit - np.minimum(abs(sources - others), _WORST_MISFIT) - _HANDICAP
        for start, end in _gaining_stretches(gains):
            own, other = (_correlation(sources[start:end], x[start:end]) for x in (targets, others))
            errors = (math.atanh(other) - math.atanh(max(own, 0))) * math.sqrt(
                (end - start - 3) / 2
            )
            shifted[start:end] |= other > _WEAK_CORRELATION and errors >= _LEAST_SIGNIFICANCE
    return shifted


class Shifts(Check):
    name = "shifted"

    def __init__(self, langs: Pair, total: int) -> None:
        super().__init__(langs, total)
        self._lengths = array("f"), array("f")

    def see(self, number: int, pair: Pair) -> None:
        self._lengths[0].append(len(pair[0]))
        self._lengths[1].append(len(pair[1]))

    def damage(self) -> Iterator[Damage]:
        sources, targets = (np.log1p(np.asarray(side, float)) for side in self._lengths)
        if not (sources.std() and targets.std()):
            return
        numbers = (np.flatnonzero(_shifted(sources, targets)) + 1).tolist()
        if numbers:
            remedy = "look near there for a line that is missing, split or joined"
            refuses = len(numbers) > WIDESPREAD * self.total
            problem = "lines shifted against their translations"
            yield Damage(problem, numbers, 1, remedy, drops=True, refuses=refuses)
        elif _are_unrelated(sources, targets):
            remedy = "check that line N of each side is the same sentence"
            problem = "sides whose lengths have nothing to do with each other"
            yield Damage(problem, range(1, self.total + 1), 1, remedy, refuses=True)


def _are_unrelated(sources: np.ndarray, targets: np.ndarray) -> bool:
    has_both = (sources > 0) & (targets > 0)
    sides = sources[has_both], targets[has_both]
    return bool(
        has_both.any()
        and min(side.std() for side in sides) >= _LEAST_SPREAD
        and max(np.median(side) for side in sides) >= math.log1p(_SHORTEST_SENTENCES)
        and _correlation(*sides) + 3 / math.sqrt(has_both.sum()) < _WEAK_CORRELATION
    )
