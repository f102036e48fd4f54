"""The shortest phrases of a pair that translate each other, learnt from the pairs alone.

Two hidden Markov models, one for each direction, are trained to agree (Liang et al. 2006). Each
expects a word's partner near that of the word before it, which places even a word that occurs once.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

Words = Sequence[str]

MOST_WORDS = 100  # Of a sentence. Those after them stay unaligned.
_ROUNDS_WITHOUT_ORDER, _ROUNDS = 3, 7
_STEM = 5  # Letters. Forms of a word that share them count as one.
_UNALIGNED = 0.15  # The chance that a word has no partner.
_SMOOTHING = 0.3  # Or a word that occurs once would claim every word of its sentence.
_ALIKE = 4.0  # How much likelier a link is if its words begin with the same letters.
_SURE, _LIKELY = 0.35, 0.6  # For a link in both directions, and for one that extends it.
_LONGEST_PHRASE = 3
_CHUNK = 200


class Phrase(NamedTuple):
    """Places among the words of the two sentences."""

    source: range
    target: range


def _jumps(length: int) -> np.ndarray:
    """[L, L]: how likely the next word's partner is at each place, up to a factor."""
    distance = np.arange(length)[None] - np.arange(length)[:, None]
    return 0.45 ** np.abs(distance - 0.8) + 0.01


def _partners(chances: np.ndarray, alone: np.ndarray, has_order: bool) -> np.ndarray:
    """[N, L, M]: for each of M words, how likely each of the other side's L is its partner.

    chances [N, L, M] is a word's chance given a partner, and 0 at pads. alone [N, M] is its chance
    without one.
    """
    is_real = chances > 0
    linked = (1 - _UNALIGNED) * chances
    either = np.where(is_real, linked + _UNALIGNED * alone[:, None], 0)
    either += ~is_real.any(1, keepdims=True)  # A pad says nothing of the words before it.
    before, after = either.copy(), np.ones_like(either)
    if has_order:
        jumps = _jumps(chances.shape[1])
        totals = is_real.any(2) @ jumps.T  # [N, L]
        before[..., 0] *= jumps[0]
        for place in range(1, chances.shape[2]):
            before[..., place] *= _normalised(before[..., place - 1] / totals) @ jumps
        for place in range(chances.shape[2] - 1, 0, -1):
            following = either[..., place] * after[..., place] * is_real.any(2)
            after[..., place - 1] = _normalised(following) @ jumps.T / totals
    return _normalised(before * after) * linked / np.maximum(either, 1e-30)


def _normalised(values: np.ndarray) -> np.ndarray:
    return values / np.maximum(values.sum(1, keepdims=True), 1e-30)


class PhraseAligner:
    def __init__(self, pairs: Sequence[tuple[Words, Words]]) -> None:
        self._numbers = {"": 0}  # Of the stems. 0 is a pad, and 1 a stem that was never seen.
        self._numbers["?"] = 1
        for word in (word for pair in pairs for side in pair for word in side):
            self._numbers.setdefault(word[:_STEM].lower(), len(self._numbers))
        starts: dict[str, int] = {}
        self._starts = np.array([starts.setdefault(x[:3], len(starts)) for x in self._numbers])
        ordered = sorted(filter(all, pairs), key=lambda pair: len(pair[0]) + len(pair[1]))
        chunks = [self._stems(ordered[i : i + _CHUNK]) for i in range(0, len(ordered), _CHUNK)]
        meetings = [self._meetings(*each).ravel() for each in chunks]
        self._entries = np.unique(np.concatenate([[0], *map(np.unique, meetings)]))
        self._shares = [
            _normalised(
                1.0 + sum(self._counts(each[side]) for each in chunks) + self._counts()[None]
            )[0]
            for side in (0, 1)
        ]
        # For each entry, the chance of its target given its source, and the reverse.
        self._chances = np.full((2, len(self._entries)), 1 / len(self._numbers))
        entries = [self._entries_of(*each) for each in chunks]
        for round in range(_ROUNDS):
            counts = np.zeros(len(self._entries))
            for stems, places in zip(chunks, entries, strict=True):
                there, back = self._links(stems, places, round >= _ROUNDS_WITHOUT_ORDER)
                counts += np.bincount(places.ravel(), np.sqrt(there * back).ravel(), len(counts))
            for side, given in enumerate(np.divmod(self._entries, len(self._numbers))):
                self._chances[side] = counts / (np.bincount(given, counts)[given] + _SMOOTHING)

    def _counts(self, stems: np.ndarray | None = None) -> np.ndarray:
        real = np.zeros(0, int) if stems is None else stems[stems > 0]
        return np.bincount(real, minlength=len(self._numbers))

    def _stems(self, pairs: Sequence[tuple[Words, Words]]) -> tuple[np.ndarray, np.ndarray]:
        """[N, S] and [N, T]."""
        sides = []
        for sentences in zip(*pairs, strict=True):
            stems = np.zeros((len(pairs), min(max(map(len, sentences)), MOST_WORDS)), int)
            for row, words in zip(stems, sentences, strict=True):
                found = [self._numbers.get(word[:_STEM].lower(), 1) for word in words[:MOST_WORDS]]
                row[: len(found)] = found
            sides.append(stems)
        return sides[0], sides[1]

    def _meetings(self, source: np.ndarray, target: np.ndarray) -> np.ndarray:
        """[N, S, T]: a number for each two stems, and 0 at pads."""
        first, second = source[:, :, None], target[:, None]
        return (first * len(self._numbers) + second) * (first > 0) * (second > 0)

    def _entries_of(self, source: np.ndarray, target: np.ndarray) -> np.ndarray:
        """[N, S, T]: their places in the table, or 0 if they never met."""
        meetings = self._meetings(source, target)
        places = np.searchsorted(self._entries, meetings) % len(self._entries)
        return (places * (self._entries[places] == meetings)).astype(np.int32)

    def _links(
        self, stems: tuple[np.ndarray, np.ndarray], entries: np.ndarray, has_order: bool = True
    ) -> tuple[np.ndarray, np.ndarray]:
        """[N, S, T] each: the chances of the links, from the target's and the source's view."""
        first, second = stems[0][:, :, None], stems[1][:, None]
        is_alike = (self._starts[first] == self._starts[second]) & (first > 1)
        factor = np.where(is_alike, _ALIKE, 1) * (first > 0) * (second > 0)
        there, back = (self._chances[:, entries] + 1e-7) * factor
        there = _partners(there, self._shares[1][stems[1]], has_order)
        back = _partners(back.swapaxes(1, 2), self._shares[0][stems[0]], has_order)
        return there, back.swapaxes(1, 2)

    def phrases(self, pairs: Sequence[tuple[Words, Words]]) -> Iterator[list[Phrase]]:
        """Of each pair, which must have words on both sides. No two share a word."""
        for start in range(0, len(pairs), _CHUNK):
            stems = self._stems(pairs[start : start + _CHUNK])
            yield from map(_phrases, *self._links(stems, self._entries_of(*stems)))


def _phrases(there: np.ndarray, back: np.ndarray) -> list[Phrase]:
    """A sure link [S, T] takes in the neighbours that have its word for their partner."""
    both = there * back
    free = [set(range(length)) for length in both.shape]
    seeds = []
    for i, j in sorted(np.argwhere(both > _SURE**2).tolist(), key=lambda x: -both[x[0], x[1]]):
        if i in free[0] and j in free[1]:
            free[0].remove(i)
            free[1].remove(j)
            seeds.append((i, j))
    return [
        Phrase(_grown(i, back[:, j], free[0]), _grown(j, there[i], free[1]))
        for i, j in sorted(seeds)
    ]


def _grown(place: int, chances: np.ndarray, free: set[int]) -> range:
    places = [place]
    for step in (-1, 1):
        beside = place + step
        while beside in free and chances[beside] > _LIKELY and len(places) < _LONGEST_PHRASE:
            free.remove(beside)
            places.append(beside)
            beside += step
    return range(min(places), max(places) + 1)
