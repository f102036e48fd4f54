"""`phrases`: a phrase and its translation give way to another two, most often to rare ones.

A model remembers a rare word's one sentence, and not which of its words translates which. Here it
meets the word in a new sentence every epoch (as in Fadaee et al. 2017).
"""

import itertools
import math
import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, NamedTuple

from fairseq_advaug.augment.base import InLoader, OptionValues, Turn, register_augmentation
from fairseq_advaug.augment.batch import Batch
from fairseq_advaug.common.flags import setting
from fairseq_advaug.readers.base import Pair
from fairseq_advaug.text.alignment import WORD, grammar_words, lowercase_words
from fairseq_advaug.text.languages import UNSPACED_LETTER
from fairseq_advaug.text.phrases import PhraseAligner

Context = tuple[str | None, ...]  # The words before and after, on both sides. None is any word.
Choices = tuple[list[Pair], list[float]]  # Phrases, and the running sum of their weights.

_FEWEST_CHOICES = 20  # Of a context.
_MOST_DRAWS = 10  # Of a phrase that suits its neighbours.
_DOUBT = 0.1  # Added to a count, so that a rare neighbour rules nothing out.
_ALIGNED_PAIRS, _REMEMBERED_PAIRS, _REMEMBERED_CONTEXTS = 20_000, 50_000, 200_000
_CONTEXTS = ((), (0,), (1,), (2,), (3,), (0, 2), (1, 3))  # Which of the four words must be equal.


class Slot(NamedTuple):
    """A phrase in a pair."""

    spans: tuple[slice, slice]  # Of the characters of the source and the target.
    neighbours: tuple[str, ...]


def _contexts(neighbours: tuple[str, ...]) -> list[Context]:
    return [
        tuple([x if i in kept else None for i, x in enumerate(neighbours)]) for kept in _CONTEXTS
    ]


class Agreement:
    """Whether a phrase suits its neighbours, as `apple` suits `an`, and `apples` does not.

    It knows which letters begin and end the phrases beside each word, which is where most
    languages mark that.
    """

    def __init__(self, phrases: Iterable[tuple[str, str, str]]) -> None:
        """Each has the word before it and the word after it."""
        # Each phrase counts once beside a word, or a few set phrases would rule out all others.
        seen = {(edge, each[1].lower()) for each in phrases for edge in _edges(*each)}
        self._edges = Counter(edge for edge, _ in seen)
        self._words = Counter((kind, word) for (kind, word, _), _ in seen)
        self._letters = Counter((kind, letter) for (kind, _, letter), _ in seen)
        self._totals = Counter(kind for (kind, _, _), _ in seen)
        self._remembered = lru_cache(_REMEMBERED_CONTEXTS)(self._chance_of)

    def chance(self, before: str, phrase: str, after: str) -> float:
        """1, unless the corpus has such a meeting less than half as often as by chance."""
        return math.prod(itertools.starmap(self._remembered, _edges(before, phrase, after)))

    def _chance_of(self, kind: int, word: str, letter: str) -> float:
        expected = self._words[kind, word] * self._letters[kind, letter] / self._totals[kind]
        return min(1, 2 * (self._edges[kind, word, letter] + _DOUBT) / (expected + _DOUBT))


def _edges(before: str, phrase: str, after: str) -> list[tuple[int, str, str]]:
    first, last = phrase[0].lower(), phrase[-1].lower()
    return [(0, before, first), (1, before, last), (2, after, last)]


class PhraseTable:
    """Of the pairs of one direction."""

    def __init__(self, pairs: Sequence[Pair], commonness: float) -> None:
        self._aligner = PhraseAligner([(WORD.findall(x), WORD.findall(y)) for x, y in pairs])
        counts = Counter(word for source, _ in pairs for word in lowercase_words(source))
        self._grammar = grammar_words(counts)  # These stay.
        self._slots = dict(zip(pairs, self._find(pairs), strict=True))
        found: dict[Context, Counter[Pair]] = defaultdict(Counter)
        for pair in pairs:
            for slot in self._slots[pair]:
                entry = pair[0][slot.spans[0]], pair[1][slot.spans[1]]
                # A capital at the start of a sentence may not belong to the word.
                if not any(
                    x[0].isupper() and not y
                    for x, y in zip(entry, slot.neighbours[::2], strict=True)
                ):
                    for context in _contexts(slot.neighbours):
                        found[context][entry] += 1
        self._agreement = Agreement(
            (slot.neighbours[2], target[slot.spans[1]], slot.neighbours[3])
            for (_, target), slots in self._slots.items()
            for slot in slots
        )
        self._choices: dict[Context, Choices] = {}
        for context, entries in found.items():
            if len(entries) >= _FEWEST_CHOICES or not any(x is not None for x in context):
                # A source's translations keep their shares, so that wrong links stay rare.
                weights = (
                    count * min(counts[x] for x in lowercase_words(source)) ** (commonness - 1)
                    for (source, _), count in entries.items()
                )
                self._choices[context] = list(entries), list(itertools.accumulate(weights))
        self._choices_beside = lru_cache(_REMEMBERED_CONTEXTS)(self._find_choices)

    def __bool__(self) -> bool:
        return bool(self._choices)

    def _find(self, pairs: Sequence[Pair]) -> Iterator[list[Slot]]:
        matches = [[list(WORD.finditer(side)) for side in pair] for pair in pairs]
        words = [([x[0] for x in source], [x[0] for x in target]) for source, target in matches]
        for found, texts, phrases in zip(matches, words, self._aligner.phrases(words), strict=True):
            lowered = [["", *map(str.lower, side), ""] for side in texts]
            slots = []
            for phrase in phrases:
                own = [[x[i + 1] for i in y] for x, y in zip(lowered, phrase, strict=True)]
                is_clause = UNSPACED_LETTER.search("".join(own[0] + own[1]))
                if not is_clause and not self._grammar.issuperset(own[0]):
                    first, second = (
                        slice(side[places[0]].start(), side[places[-1]].end())
                        for side, places in zip(found, phrase, strict=True)
                    )
                    beside = [
                        (x[y.start], x[y.stop + 1]) for x, y in zip(lowered, phrase, strict=True)
                    ]
                    slots.append(Slot((first, second), (*beside[0], *beside[1])))
            yield slots

    def align(self, pairs: Iterable[Pair]) -> None:
        """Those that the table was not made from. Many at once take far less time each."""
        if len(self._slots) > _REMEMBERED_PAIRS:
            self._slots.clear()
        new = [pair for pair in pairs if pair not in self._slots]
        self._slots.update(zip(new, self._find(new), strict=True))

    def swap(self, source: str, target: str, prob: float, rng: random.Random) -> Pair:
        if (pair := (source, target)) not in self._slots:
            self.align([pair])
        new = [(x.spans, self._draw(x, rng)) for x in self._slots[pair] if rng.random() < prob]
        return _spliced(source, 0, new), _spliced(target, 1, new)

    def _find_choices(self, neighbours: tuple[str, ...]) -> list[Choices]:
        anywhere, *choices = (self._choices[x] for x in _contexts(neighbours) if x in self._choices)
        return choices or [anywhere]

    def _draw(self, slot: Slot, rng: random.Random) -> Pair:
        choices, (before, after) = self._choices_beside(slot.neighbours), slot.neighbours[2:]
        for _ in range(_MOST_DRAWS):
            entries, weights = rng.choice(choices)
            (entry,) = rng.choices(entries, cum_weights=weights)
            # Only the target is checked, as that is the side which a model imitates.
            if rng.random() < self._agreement.chance(before, entry[1], after):
                break
        return entry


@lru_cache(2)  # `compare` rehearses all its stages in one process, on the same two directions.
def _table_of(pairs: tuple[Pair, ...], commonness: float) -> PhraseTable:
    return PhraseTable(pairs, commonness)


def _spliced(text: str, side: int, replacements: list[tuple[tuple[slice, slice], Pair]]) -> str:
    for spans, entry in sorted(replacements, key=lambda each: -each[0][side].start):
        span, new = spans[side], entry[side]
        if span.start == 0 and text[0].isupper():
            new = new[0].title() + new[1:]
        text = text[: span.start] + new + text[span.stop :]
    return text


@register_augmentation("phrases")
class PhraseSwap(InLoader):
    """`prob` is the chance of each phrase that has a partner in the other sentence."""

    turn = Turn.SWAPPED_WORDS

    @dataclass
    class Own:
        commonness: float = setting(
            0.25, "a new phrase is drawn by its count to this power; 0 draws all alike", high=1
        )

    def __init__(self, task: Any, side: str, values: OptionValues) -> None:
        super().__init__(task, side, values)
        self._texts = task.texts["source"]
        sides = (task.texts[each].samples_by_part(_ALIGNED_PAIRS) for each in ("source", "target"))
        # A model mistranslates rare words most, and swapping would repeat just those.
        self._tables = [
            None
            if self._texts.is_synthetic(number)
            else _table_of(tuple(zip(*part, strict=True)), self.own.commonness)
            for number, part in enumerate(zip(*sides, strict=True))
        ]

    def has_effect(self) -> bool:
        return any(self._tables)

    def rewrite(self, batch: Batch, rng: random.Random) -> None:
        tables = [self._tables[self._texts.part_of(pair.id)] for pair in batch.pairs]
        with_tables = list(zip(batch.pairs, tables, strict=True))
        for table in filter(None, set(tables)):
            table.align(filter(None, (batch.texts(x) for x, own in with_tables if own is table)))
        pairs = [
            batch.edited(pair, partial(table.swap, prob=self.prob, rng=rng)) if table else pair
            for pair, table in with_tables
        ]
        batch.count_changes([pair.source for pair in pairs])
        batch.pairs = pairs
