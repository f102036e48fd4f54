"""Targets that are their source again."""

from collections.abc import Iterator

import regex

from fairseq_advaug.corpus.checks.base import Check, Damage
from fairseq_advaug.readers.base import Pair
from fairseq_advaug.text.alignment import lowercase_words
from fairseq_advaug.text.languages import length_in_words
from fairseq_advaug.text.same import sentence_key

_SAMPLED_PAIRS = 500
_ADDRESS_OR_CODE = regex.compile(r"[/@#_=%&{<\d]|\w\.\w")
_LETTER = regex.compile(r"\p{L}")
_SENTENCE_END = regex.compile(r"\p{Sentence_Terminal}\W*$")
# A short copy may be a title, a cry or a quotation, unless the corpus has many of them.
_SURE_WORDS = 6
_MANY = 0.02


def _ordinary_words(line: str) -> int:
    """How many different words it has that are no names, numbers or addresses."""
    words = {word for word in line.split() if not _ADDRESS_OR_CODE.search(word)}
    return length_in_words(
        [word for word in words if (first := _LETTER.search(word)) and not first[0].isupper()]
    )


class Copies(Check):
    """Between two dialects, or from typos to their correction, a copy may be the right answer.

    Such a corpus is known by its other pairs, whose sides share most of their words.
    """

    name = "copies"

    def __init__(self, langs: Pair, total: int) -> None:
        super().__init__(langs, total)
        self._copies: list[int] = []
        self._long_copies: list[int] = []
        self._alike: list[bool] = []

    def see(self, number: int, pair: Pair) -> None:
        source, target = pair
        if sentence_key(source) == sentence_key(target):
            words = _ordinary_words(source)
            if words > 1 or (words and " " in source and _SENTENCE_END.search(source)):
                self._copies.append(number)
            if words >= _SURE_WORDS:
                self._long_copies.append(number)
        if source != target and len(self._alike) < _SAMPLED_PAIRS and all(pair):
            first, second = (set(lowercase_words(side)) for side in pair)
            self._alike.append(2 * len(first & second) > max(len(first), len(second)))

    def damage(self) -> Iterator[Damage]:
        if 2 * sum(self._alike) <= len(self._alike):
            are_many = len(self._copies) > max(1, _MANY * self.total)
            copies = self._copies if are_many else self._long_copies
            is_all = len(copies) > 0.9 * self.total
            remedy = "name the file of translations" if is_all else "translate them"
            problem = "the untranslated source as its target"
            yield Damage(problem, copies, 1, remedy, drops=True, refuses=is_all)
