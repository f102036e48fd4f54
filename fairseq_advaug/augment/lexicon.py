"""`lexicon`: two words that translate each other give way to two others, or to one unknown word.

A model of a few thousand pairs learns them by heart, and answers a new sentence with an old one.
Here it can only succeed by reading each word, and by passing on those that it does not know.
"""

import functools
import itertools
import logging
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import regex

from fairseq_advaug.augment.base import InLoader, OptionValues, Turn, register_augmentation
from fairseq_advaug.augment.batch import Batch
from fairseq_advaug.common.flags import setting
from fairseq_advaug.noise.inventions import number
from fairseq_advaug.text.alignment import WORD, Alignment, grammar_words, lowercase_words

logger = logging.getLogger(__name__)

_LEAST_COUNT = 3  # Of a word whose translation is trusted.
_NUMBERS, _RARE_WORDS, _NAMES = 0.07, 0.4, 0.15  # Shares of the unknown words.
_ALIGNED_PAIRS, _REMEMBERED_PAIRS = 20_000, 100_000
_LETTER = regex.compile(r"\X")


class Lexicon:
    """Of the pairs of one direction."""

    def __init__(self, sources: Sequence[str], targets: Sequence[str]) -> None:
        self._alignment = alignment = Alignment(sources, targets)
        counts = alignment.counts
        self.grammar = grammar_words(counts)  # These stay.
        self.translations = {
            word: other for word, other in alignment.best.items() if counts[word] >= _LEAST_COUNT
        }
        self.entries = sorted(x for x in self.translations.items() if x[0] not in self.grammar)
        self._weights = list(itertools.accumulate(counts[word] ** 0.5 for word, _ in self.entries))
        self._spellings = [_LETTER.findall(word) for word in counts if not word.isdigit()]
        self._rare = [word for word in counts if word not in self.translations]
        self.links = functools.lru_cache(_REMEMBERED_PAIRS)(self._links)

    def _links(self, source: str, target: str) -> list[tuple[int, int]]:
        words = lowercase_words(source)
        links = self._alignment.links(words, lowercase_words(target))
        return [(i, j) for i, j in links if words[i] not in self.grammar]

    def gloss(self, source: str, given: Mapping[int, str] | None = None) -> str:
        """Word for word, apart from the places that are `given`. An unknown word stays."""
        words = {
            i: _cased_like(word, translation)
            for i, word in enumerate(WORD.findall(source))
            if (translation := self.translations.get(word.lower()))
        }
        return _replaced(source, {**words, **(given or {})})

    def entry(self, rng: random.Random) -> tuple[str, str]:
        return rng.choices(self.entries, cum_weights=self._weights)[0]

    def unknown(self, rng: random.Random) -> str:
        """A number, a rare word, or the start of one word with the end of another."""
        if not self._spellings or rng.random() < _NUMBERS:
            return number(rng)
        if self._rare and rng.random() < _RARE_WORDS:
            word = rng.choice(self._rare)
        else:
            head, tail = rng.choices(self._spellings, k=2)
            word = "".join(head[: rng.randint(2, 6)] + tail[-rng.randint(2, 6) :])
        if word in self.translations:
            return number(rng)
        return word.capitalize() if rng.random() < _NAMES else word


def _replaced(text: str, words: dict[int, str]) -> str:
    """By their places among the text's words."""
    places = itertools.count()
    return WORD.sub(lambda match: words.get(next(places), match[0]), text) if words else text


def _cased_like(old: str, new: str) -> str:
    return new.capitalize() if old[0].isupper() else new


@register_augmentation("lexicon")
class LexiconSwap(InLoader):
    """`prob` is the chance of each word that has a partner in the other sentence."""

    turn = Turn.SWAPPED_WORDS

    @dataclass
    class Own:
        unknown: float = setting(0.5, "the share of the new words that are invented", high=1)
        gloss: float = setting(0.0, "the share of the pairs that become word-for-word", high=1)

    def __init__(self, task: Any, side: str, values: OptionValues) -> None:
        super().__init__(task, side, values)
        self._texts = task.texts["source"]
        sides = (task.texts[each].samples_by_part(_ALIGNED_PAIRS) for each in ("source", "target"))
        self._lexicons = list(map(Lexicon, *sides))
        if not any(each.entries for each in self._lexicons):
            logger.warning(
                "--augment lexicon has found no words to swap in: all are rare or common"
            )

    def rewrite(self, batch: Batch, rng: random.Random) -> None:
        pairs = [batch.edited(x, functools.partial(self.swap, x.id, rng=rng)) for x in batch.pairs]
        batch.count_changes([pair.source for pair in pairs])
        batch.pairs = pairs

    def swap(self, id: int, source: str, target: str, rng: random.Random) -> tuple[str, str]:
        lexicon = self._lexicons[self._texts.part_of(id)]
        if rng.random() < self.own.gloss:
            return self._gloss(lexicon, source, rng)
        in_source, in_target = {}, {}
        old = WORD.findall(source), WORD.findall(target)
        for i, j in lexicon.links(source, target):
            if rng.random() < self.prob:
                in_source[i], in_target[j] = self._new_words(lexicon, old[0][i], old[1][j], rng)
        return _replaced(source, in_source), _replaced(target, in_target)

    def _gloss(self, lexicon: Lexicon, source: str, rng: random.Random) -> tuple[str, str]:
        in_source, in_target = {}, {}
        for i, word in enumerate(WORD.findall(source)):
            if word.lower() not in lexicon.grammar and rng.random() < self.prob:
                in_source[i], in_target[i] = self._new_words(lexicon, word, word, rng)
        return _replaced(source, in_source), lexicon.gloss(source, in_target)

    def _new_words(
        self, lexicon: Lexicon, source: str, target: str, rng: random.Random
    ) -> tuple[str, str]:
        """In place of these two."""
        if lexicon.entries and rng.random() >= self.own.unknown:
            first, second = lexicon.entry(rng)
            return _cased_like(source, first), _cased_like(target, second)
        return (word := _cased_like(source, lexicon.unknown(rng))), word
