"""Which words translate each other, by IBM Model 1 in both directions on the pairs alone."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import regex

from fairseq_advaug.text.languages import IDEOGRAPH

# Many languages spell with an apostrophe, and Wixarika has a vowel +.
WORD = regex.compile(rf"{IDEOGRAPH.pattern}|(?:(?!{IDEOGRAPH.pattern})[\p{{L}}\p{{M}}\p{{N}}'’+])+")
_MOST_COUNTED_WORDS = 60  # Of a sentence, as the count of pairs grows with the square.
_GRAMMAR_SHARE, _LEAST_GRAMMAR_COUNT = 0.004, 30
_ROUNDS = 5
_LEAST_SCORE = 0.05
_SMOOTHING = 0.5  # Or a word that occurs once would claim every word of its sentence.


def lowercase_words(text: str) -> list[str]:
    return [word.lower() for word in WORD.findall(text)]


def grammar_words(counts: Counter[str]) -> set[str]:
    """The words that are so common in a text that they are taken for its grammar."""
    most = max(_GRAMMAR_SHARE * counts.total(), _LEAST_GRAMMAR_COUNT)
    return {word for word, count in counts.items() if count > most}


def _model_1(entries: np.ndarray, given: np.ndarray, explained: np.ndarray) -> np.ndarray:
    """[E]: for each entry, the chance of its one word given its other.

    entries [M] has the entry of each meeting of two words in a pair, and explained [M] numbers
    the running word that the meeting may explain. given [E] is each entry's other word.
    """
    chances = np.ones(len(given))
    for _ in range(_ROUNDS):
        weights = chances[entries]
        counts = np.bincount(entries, weights / np.bincount(explained, weights)[explained])
        chances = counts / (np.bincount(given, counts)[given] + _SMOOTHING)
    return chances


class Alignment:
    """All words are in small letters."""

    def __init__(self, sources: Sequence[str], targets: Sequence[str]) -> None:
        self.counts = Counter(word for text in sources for word in lowercase_words(text))
        numbers: dict[tuple[str, str], int] = {}
        meetings, starts = [], (0, 0)
        for pair in zip(sources, targets, strict=True):
            source, target = (lowercase_words(text)[:_MOST_COUNTED_WORDS] for text in pair)
            meetings += [
                (numbers.setdefault((first, second), len(numbers)), i, j)
                for i, first in enumerate(source, starts[0])
                for j, second in enumerate(target, starts[1])
            ]
            starts = starts[0] + len(source), starts[1] + len(target)
        self._scores: dict[tuple[str, str], float] = {}
        if meetings:
            entries, *places = np.array(meetings).T
            words = [np.unique(side, return_inverse=True)[1] for side in zip(*numbers, strict=True)]
            both = _model_1(entries, words[0], places[1]) * _model_1(entries, words[1], places[0])
            self._scores = dict(zip(numbers, np.sqrt(both).tolist(), strict=True))
        ranked = sorted(self._scores, key=self._scores.__getitem__)
        self.best: dict[str, str] = dict(ranked)  # Each source word's likeliest translation.

    def links(self, source: Sequence[str], target: Sequence[str]) -> list[tuple[int, int]]:
        """The places of words that translate each other. Each word has one link at most."""
        candidates = sorted(
            (-score, abs(i / len(source) - j / len(target)), i, j)
            for i, first in enumerate(source)
            for j, second in enumerate(target)
            if (score := self._scores.get((first, second), 0) + (first == second)) >= _LEAST_SCORE
        )
        links: dict[int, int] = {}
        for *_, i, j in candidates:
            if i not in links and j not in links.values():
                links[i] = j
        return sorted(links.items())
