"""The shortest phrases of a pair that translate each other, learnt from the pairs alone.

Two hidden Markov models, one for each direction, are trained to agree (Liang et al. 2006). Each
expects a word's partner near that of the word before it, which places even a word that occurs once.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

Words = Sequence[str]
Stems = tuple[np.ndarray, np.ndarray]  # [N, S] and [N, T]: the words of N pairs, as numbers

_PAD, _UNSEEN = 0, 1
_MOST_WORDS = 100  # Of a sentence. Those after them stay unaligned.
_ROUNDS_WITHOUT_ORDER, _ROUNDS = 3, 7
_STEM = 5  # Letters. Forms of a word that share them count as one.
_UNALIGNED = 0.15  # The chance that a word has no partner.
_SMOOTHING = 0.3  # Or a word that occurs once would claim every word of its sentence.
_ALIKE, _ALIKE_LETTERS = 4.0, 3  # How much likelier a link is if its words begin alike.
_SURE, _LIKELY = 0.35, 0.6  # For a link in both directions, and for one that extends it.
_NEVER_MET = 1e-7
_LONGEST_PHRASE = 3
_CHUNK = 200  # Pairs.
_TINY = 1e-30


class Phrase(NamedTuple):
    """Places among the words of the two sentences."""

    source: range
    target: range


def _stem(word: str) -> str:
    return word[:_STEM].lower()


def _jumps(length: int) -> np.ndarray:
    """[L, L]: how likely the next word's partner is at each place, up to a factor."""
    distance = np.arange(length)[None] - np.arange(length)[:, None]
    # Most often the next word, then the same one, and a far one now and then.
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
        jumps, is_word = _jumps(chances.shape[1]), is_real.any(2)  # [L, L] and [N, L]
        totals = np.maximum(is_word @ jumps.T, _TINY)
        before[..., 0] *= jumps[0]
        for place in range(1, chances.shape[2]):
            before[..., place] *= _normalised(before[..., place - 1] / totals) @ jumps
        for place in range(chances.shape[2] - 1, 0, -1):
            following = either[..., place] * after[..., place] * is_word
            after[..., place - 1] = _normalised(following) @ jumps.T / totals
    return _normalised(before * after) * linked / np.maximum(either, _TINY)


def _normalised(values: np.ndarray) -> np.ndarray:
    return values / np.maximum(values.sum(1, keepdims=True), _TINY)


class PhraseAligner:
    def __init__(self, pairs: Sequence[tuple[Words, Words]]) -> None:
        """A pair with no word on one side is passed over."""
        self._numbers = {"": _PAD, "?": _UNSEEN}  # Of the stems.
        for word in (word for pair in pairs for side in pair for word in side):
            self._numbers.setdefault(_stem(word), len(self._numbers))
        self._starts = np.unique([x[:_ALIKE_LETTERS] for x in self._numbers], return_inverse=True)[
            1
        ]
        pairs = list(filter(all, pairs))
        chunks = [self._stems([pairs[i] for i in chunk]) for chunk in _chunks(pairs)]
        counts = np.ones((2, len(self._numbers)))
        for side, stems in (each for chunk in chunks for each in enumerate(chunk)):
            np.add.at(counts[side], stems[stems != _PAD], 1)
        self._shares = _normalised(counts)  # Of each stem in each side's text.
        meetings = (np.unique(self._meetings(*each)) for each in chunks)
        self._entries = np.unique(np.concatenate([[0], *meetings]))
        # For each entry, the chance of its target given its source, and the reverse.
        self._chances = np.full((2, len(self._entries)), 1 / len(self._numbers))
        self._learn(chunks)

    def _learn(self, chunks: Sequence[Stems]) -> None:
        entries = [self._entries_of(*each) for each in chunks]
        for done in range(_ROUNDS):
            counts = np.zeros(len(self._entries))
            for stems, places in zip(chunks, entries, strict=True):
                there, back = self._links(stems, places, done >= _ROUNDS_WITHOUT_ORDER)
                counts += np.bincount(places.ravel(), np.sqrt(there * back).ravel(), len(counts))
            for side, given in enumerate(np.divmod(self._entries, len(self._numbers))):
                self._chances[side] = counts / (np.bincount(given, counts)[given] + _SMOOTHING)

    def _stems(self, pairs: Sequence[tuple[Words, Words]]) -> Stems:
        sides = []
        for sentences in zip(*pairs, strict=True):
            stems = np.zeros((len(pairs), min(max(1, *map(len, sentences)), _MOST_WORDS)), int)
            for row, words in zip(stems, sentences, strict=True):
                found = [self._numbers.get(_stem(word), _UNSEEN) for word in words[:_MOST_WORDS]]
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
        self, stems: Stems, entries: np.ndarray, has_order: bool = True
    ) -> tuple[np.ndarray, np.ndarray]:
        """[N, S, T] each: the chances of the links, from the target's and the source's view."""
        first, second = stems[0][:, :, None], stems[1][:, None]
        is_alike = (self._starts[first] == self._starts[second]) & (first != _UNSEEN)
        factor = np.where(is_alike, _ALIKE, 1) * (first > 0) * (second > 0)
        there, back = (self._chances[:, entries] + _NEVER_MET) * factor
        there = _partners(there, self._shares[1][stems[1]], has_order)
        back = _partners(back.swapaxes(1, 2), self._shares[0][stems[0]], has_order)
        return there, back.swapaxes(1, 2)

    def phrases(self, pairs: Sequence[tuple[Words, Words]]) -> list[list[Phrase]]:
        """Of each pair. No two share a word."""
        found: dict[int, list[Phrase]] = {}
        for chunk in _chunks(pairs):
            stems = self._stems([pairs[i] for i in chunk])
            links = self._links(stems, self._entries_of(*stems))
            found.update(zip(chunk, map(_phrases, *links), strict=True))
        return [found[i] for i in range(len(pairs))]


def _chunks(pairs: Sequence[tuple[Words, Words]]) -> list[list[int]]:
    """The places of pairs of like lengths, so that little work goes into padding."""
    order = sorted(range(len(pairs)), key=lambda i: len(pairs[i][0]) + len(pairs[i][1]))
    return [order[i : i + _CHUNK] for i in range(0, len(order), _CHUNK)]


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
