"""Divides a line into texts that the model can translate, and joins their translations."""

import heapq
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import regex

from fairseq_advaug.inference.carrying import Carrier, first_distinct
from fairseq_advaug.inference.rounds import Asking, Translation, together
from fairseq_advaug.text.cells import Cell, cells_of, has_letters, split_bullets
from fairseq_advaug.text.sentences import MARK, gap_after, halves, split_sentences

HALVED = "a sentence was too long for this model, so it was translated in parts"
LONG = "longer than the sentences of training, so the model may have left some of it out"

_NO_APOSTROPHE = r"(?!(?<=[\p{L}\p{M}])[‘’])"
_MARK = regex.compile(_NO_APOSTROPHE + MARK)
_QUOTED = regex.compile(
    rf"((?:(?!\p{{Pe}}){MARK} ?)*+)((?:(?!{_MARK.pattern}).)+?)((?: ?(?!\p{{Ps}}){_MARK.pattern})*)"
)
_OPENS = regex.compile(
    rf"(?<![\p{{LC}}\p{{M}}.,!?])(?!\p{{Pe}}){_MARK.pattern}(?:(?<=[«‹]) )?[¿¡]?\w"
)
_CLOSES = regex.compile(rf"\w\p{{P}}*(?: (?=[»›]))?(?!\p{{Ps}}){MARK}(?!\p{{LC}})")

Candidates = list[Translation]  # The best first.


@dataclass(frozen=True)
class Divider:
    """A model stops near the lengths that it was trained on, and drops the rest of a text."""

    carrier: Carrier
    lang: str  # The source's short code.
    length: Callable[[str], int]  # In pieces.
    usual_length: int
    longest: int  # Of a single sentence.
    most_sentences: float  # In a text that stays whole.

    def translate(self, line: str) -> Asking[Candidates]:
        cells = list(cells_of(line, self.carrier.habits.invisibles))
        found = yield from together(self._passage(cell.text) for cell in cells)
        return self._joined(found, lambda texts: "".join(map(_in_its_place, cells, texts)))

    def _passage(self, text: str) -> Asking[Candidates]:
        sentences = split_sentences(text, self.lang)
        if len(sentences) == 1 or (
            len(sentences) <= self.most_sentences and self.length(text) <= self.usual_length
        ):
            return (yield from self._sentence(text))
        parts = [Cell(*split_bullets(sentence), "") for sentence in sentences]
        found = yield from together(self._sentence(part.text) for part in parts)
        return self._joined(found, lambda texts: _spaced([*map(_in_its_place, parts, texts)]))

    def _sentence(self, text: str) -> Asking[Candidates]:
        items = self.carrier.items_of(text)
        if not has_letters(bare := self.carrier.bare(text, items)):
            return [self.carrier.copy(text, items)]
        length = self.length(bare)
        if length > self.longest and all(parts := halves(text, items)):
            found = yield from together(map(self._sentence, parts))
            return _with_warning(self._joined(found, _spaced), HALVED)
        candidates = yield from self.carrier.carry(text, items)
        if quoted := _lost_quotes(text, candidates[0].text):
            inner = yield from self._sentence(quoted.text)
            return self._joined([inner], lambda texts: _in_its_place(quoted, texts[0]))
        return _with_warning(candidates, LONG) if length > self.usual_length else candidates

    def _joined(self, parts: Sequence[Candidates], join: Callable[[list[str]], str]) -> Candidates:
        """The best combinations of one candidate for each part."""
        scored = sum(bool(own[0].score) for own in parts) or 1
        found = []
        for changes in _best_changes(parts, self.carrier.nbest):
            chosen = [own[changes.get(index, 0)] for index, own in enumerate(parts)]
            text = join(texts := [each.text for each in chosen])
            is_own = text == _spaced(texts) and all(each.pieces for each in chosen)
            pieces = [piece for each in chosen for piece in each.pieces or ()] if is_own else None
            warnings = frozenset().union(*(each.warnings for each in chosen))
            found.append(Translation(text, sum(x.score for x in chosen) / scored, pieces, warnings))
        return first_distinct(found, self.carrier.nbest)


def _best_changes(parts: Sequence[Candidates], most: int) -> list[dict[int, int]]:
    """For each combination, the parts in which it departs from the best, and their ranks."""
    best: list[tuple[float, dict[int, int]]] = [(0, {})]
    for index, own in enumerate(parts):
        changed = [
            (loss + own[0].score - each.score, changes | {index: rank})
            for loss, changes in best
            for rank, each in enumerate(own[1:], 1)
        ]
        best = heapq.nsmallest(most, best + changed, key=lambda each: each[0]) if changed else best
    return [changes for _, changes in best]


def _lost_quotes(text: str, translation: str) -> Cell | None:
    """Quotes or brackets around a sentence lead a model astray that has not learnt them."""
    if not (_MARK.search(text) and (match := _QUOTED.fullmatch(text))):
        return None
    cell = Cell(*match.groups())
    ends = (cell.before, _OPENS), (cell.after, _CLOSES)
    return cell if any(marks and not own.search(translation) for marks, own in ends) else None


def _in_its_place(cell: Cell, translation: str) -> str:
    return cell.before + translation + cell.after


def _spaced(sentences: Sequence[str]) -> str:
    return "".join(sentence + gap_after(sentence) for sentence in sentences).rstrip(" ")


def _with_warning(candidates: Candidates, warning: str) -> Candidates:
    return [each._replace(warnings=each.warnings | {warning}) for each in candidates]
