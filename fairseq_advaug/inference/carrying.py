"""Gets the items and the terms of a sentence into its translation, whatever the model can do.

1. The model's own translations count, if they have them all.
2. Else it is given short numbers in their places, which it may be able to copy.
3. Else it translates the sentence without them, and they are put in afterwards.
"""

import functools
import random
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

import regex

from fairseq_advaug.inference.rounds import Asking, Translation, together
from fairseq_advaug.text import numbers, placing
from fairseq_advaug.text.cells import has_letters
from fairseq_advaug.text.glossary import Glossary, capitalised
from fairseq_advaug.text.habits import Habits
from fairseq_advaug.text.items import WORD, Item, find_items, missing
from fairseq_advaug.text.placing import Cluster

PLACED = "the model could not carry a number, address, placeholder or term; check where it was put"
# A small model loses its place in a repeated digit, and may spell out a low or a round number.
_STAND_INS = [f"{tens}{ones}" for tens in range(2, 10) for ones in range(1, 10) if tens != ones]
random.Random(0).shuffle(_STAND_INS)
_FILLED_IN_ORDER = regex.compile(r"%[^($]*[^%]|\{(?:[!:].*)?\}")  # %s and {}, but not %1$s or {0}.
_WORD = regex.compile(WORD)


def first_distinct(candidates: Iterable[Translation], most: int) -> list[Translation]:
    """Several sequences of pieces may spell one text."""
    found: dict[str, Translation] = {}
    for each in candidates:
        found.setdefault(each.text, each)
        if len(found) == most:
            break
    return list(found.values())


@dataclass(frozen=True)
class Carrier:
    langs: tuple[str, str]
    habits: Habits
    source_pieces: Collection[str]
    glossary: Glossary
    nbest: int

    def items_of(self, text: str) -> list[Item]:
        items = find_items(text)
        if items and self._steers_the_model(items[0], text):
            del items[0]
        return self.glossary.with_terms(text, items) if self.glossary else items

    def _steers_the_model(self, item: Item, text: str) -> bool:
        """Such as the <formal> that began many sources of training, and which no target has."""
        is_opening = item.kind == "tag" and item.start == 0 and "/" not in item.text
        is_known = item.text in self.source_pieces or f"▁{item.text}" in self.source_pieces
        return is_opening and is_known and f"</{item.text[1:]}" not in text

    def bare(self, text: str, items: Sequence[Item]) -> str:
        """What is left for the model if it can carry nothing."""
        return placing.without(text, self._clusters_to_place(text, items)) if items else text

    def copy(self, text: str, items: Sequence[Item]) -> Translation:
        new = [self._written(x) if x.kind == "term" else x.text for x in items]
        return Translation(placing.replaced(text, items, new))

    def carry(self, text: str, items: Sequence[Item]) -> Asking[list[Translation]]:
        if not has_letters(self.bare(text, items)):
            return [self.copy(text, items)]
        (answer,) = yield [text]
        if not items:
            return first_distinct(answer, self.nbest) or [Translation(text)]
        own = list(answer)
        if found := self._complete(own, items):
            return found
        clusters = placing.clusters_of(text, items)
        marked_up = [each for each in clusters if any(item.is_markup for item in each.items)]
        if not all(map(_is_one_word, marked_up)):
            markup = [item for each in marked_up for item in each.items]
            return (yield from self._around(text, markup))
        lost = self._lost(items, own[0].text) if own else items
        are_terms = own and {item.kind for item in lost} == {"term"}
        if are_terms and (found := (yield from self._over_own_words(text, items, lost, own))):
            return found
        for attempt, chosen in enumerate((lost or items, items)):
            if found := (yield from self._by_stand_ins(text, items, chosen, attempt)):
                return found
        return (yield from self._around(text, items))

    def _lost(self, items: Sequence[Item], translation: str) -> list[Item]:
        terms = [item for item in items if item.kind == "term"]
        lost = missing((item for item in items if item.kind != "term"), find_items(translation))
        spelt = {
            item.text: item
            for item in lost
            if item.text.isdecimal() and self.habits.spells_out(item.keys[0], translation)
        }
        lost = [item for item in lost if item not in spelt.values()]
        return sorted([*lost, *self.glossary.missing(terms, translation)], key=lambda x: x.start)

    def _complete(self, found: Iterable[Translation], items: Sequence[Item]) -> list[Translation]:
        wanted = _skeleton(items)
        complete = (
            each
            for each in found
            if not self._lost(items, each.text) and _skeleton(find_items(each.text)) == wanted
        )
        return first_distinct(complete, self.nbest)

    def _over_own_words(
        self, text: str, items: Sequence[Item], terms: Sequence[Item], own: Sequence[Translation]
    ) -> Asking[list[Translation]]:
        """The model's words for a term are those that it writes for it alone, and not without."""
        others = [placing.without(text, placing.clusters_of(text, [term])) for term in terms]
        answers = yield [*(term.text for term in terms), *others]
        words = [Counter(_WORD.findall(next(x, Translation("")).text.lower())) for x in answers]

        def mended(translation: Translation) -> Translation:
            new, written = translation.text, Counter(_WORD.findall(translation.text.lower()))
            for term, alone, rest in zip(terms, words, words[len(terms) :], strict=False):
                spare = {x for x in alone if written[x] == 1 and not rest[x]}
                if span := _longest_span_of(spare, new):
                    new = new[: span[0]] + self._written(term, not span[0]) + new[span[1] :]
            return translation._replace(text=new, pieces=None)

        return self._complete(map(mended, own), items)

    def _by_stand_ins(
        self, text: str, items: Sequence[Item], chosen: Sequence[Item], attempt: int
    ) -> Asking[list[Translation]]:
        taken = {key for item in items for key in item.keys}
        free = [each for each in _STAND_INS[:: -1 if attempt else 1] if each not in taken]
        clusters = dict(zip(free, placing.clusters_of(text, chosen), strict=False))
        (answer,) = yield [placing.replaced(text, [*clusters.values()], [*clusters])]

        def restored(translation: Translation) -> Translation:
            found = [x for x in find_items(translation.text) if len(x.keys) == 1]
            found = [x for x in found if x.keys[0] in clusters]
            if len(found) != len(clusters):  # It would pass for complete with one of them twice.
                return Translation("")
            new = [self._written_cluster(text, clusters[x.keys[0]], not x.start) for x in found]
            return translation._replace(
                text=placing.replaced(translation.text, found, new), pieces=None
            )

        return self._complete(map(restored, answer), items)

    def _around(self, text: str, items: Sequence[Item]) -> Asking[list[Translation]]:
        clusters = self._clusters_to_place(text, items)
        rest = placing.without(text, clusters)
        stretches = [each.strip() for each in placing.stretches_around(text, clusters)]
        found, hints = yield from together(
            [self.carry(rest, self.items_of(rest)), _hints(stretches)]
        )
        warnings = set() if all(item.is_markup for item in items) else {PLACED}

        def write(cluster: Cluster) -> str:
            return self._written_cluster(text, cluster, not cluster.start)

        return [
            Translation(
                placing.placed(text, clusters, each.text, [hint.text for hint in hints], write),
                each.score,
                warnings=each.warnings | warnings,
            )
            for each in found
        ]

    @staticmethod
    def _clusters_to_place(text: str, items: Sequence[Item]) -> list[Cluster]:
        return placing.with_loose_punctuation(text, placing.clusters_of(text, items))

    def _written_cluster(self, text: str, cluster: Cluster, is_first: bool) -> str:
        new = [
            self._written(item, is_first and item.start == cluster.start) for item in cluster.items
        ]
        moved = [
            x._replace(start=x.start - cluster.start, end=x.end - cluster.start)
            for x in cluster.items
        ]
        return placing.replaced(text[cluster.start : cluster.end], moved, new)

    def _written(self, item: Item, is_first: bool = False) -> str:
        """As the target is to have it."""
        if item.kind == "term":
            term = self.glossary.translation_of(item.text) or item.text
            return capitalised(term) if is_first and not item.text.islower() else term
        if item.kind == "number" and any(numbers.separators_in(item.text)):
            source, target = self._separators
            return numbers.rewritten(item.text, source, target) if source and target else item.text
        return item.text

    @functools.cached_property
    def _separators(self) -> list[numbers.Separators | None]:
        seen = map(numbers.Separators, self.habits.group_marks, self.habits.decimal_marks)
        return list(map(numbers.separators_of, self.langs, seen))


def _hints(stretches: Sequence[str]) -> Asking[list[Translation]]:
    """With letters on one side only, the place is plain without any."""
    asked = [each for each in stretches if has_letters(each)]
    answers = dict(zip(asked, (yield asked), strict=True)) if len(asked) > 1 else {}
    best = {text: next(answer, Translation("")) for text, answer in answers.items()}
    return [best.get(each, Translation("")) for each in stretches]


def _is_one_word(cluster: Cluster) -> bool:
    """A number can stand in for `<b>{name}</b>`. For a tag alone, it would change the meaning."""
    first, *inner = cluster.items
    is_enclosed = inner and inner.pop().text.startswith("</") and not first.text.startswith("</")
    return bool(is_enclosed) and first.kind == "tag" and not all(x.is_markup for x in inner)


def _skeleton(items: Iterable[Item]) -> tuple[list[str], Counter[str]]:
    """What a program reads: a tag or a %s out of order breaks it, as does one placeholder more."""
    code = [item for item in items if item.kind in ("tag", "placeholder")]
    in_order = [x.text for x in code if x.kind == "tag" or _FILLED_IN_ORDER.fullmatch(x.text)]
    return in_order, Counter(item.text for item in code)


def _longest_span_of(words: Collection[str], text: str) -> tuple[int, int] | None:
    spans: list[tuple[int, int]] = []
    for match in _WORD.finditer(text):
        if match[0].lower() in words:
            goes_on = spans and text[spans[-1][1] : match.start()] in ("", " ", "-")
            spans.append((spans.pop()[0] if goes_on else match.start(), match.end()))
    return max(spans, key=lambda span: span[1] - span[0], default=None)
