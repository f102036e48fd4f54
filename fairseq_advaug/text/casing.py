"""Inline casing: words in small letters, each after a mark that tells where its capitals were.

A word that no mark can restore, such as iPhone, stays as it is. So no text is changed.
Stored models depend on these marks and rules.
"""

import functools
import itertools
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterator

import regex

from fairseq_advaug.text.subwords import Segmenter

# The segmenters escape @@ in text, so no piece of a word can be taken for one of these.
TITLE, EACH_PART, UPPER = "@@Title", "@@Each-Part", "@@UPPER"
CAPS_ON, CAPS_OFF = "@@<CAPS", "@@CAPS>"  # Around several words in capitals.
MARKS = (TITLE, EACH_PART, UPPER, CAPS_ON, CAPS_OFF)

_FIRST_LETTER = regex.compile(r"(?<![\p{L}\p{M}])\p{L}")


def _upper(text: str) -> str:
    """Letter for letter, so that ß stays: SS would be read back as ss."""
    letters = (each.upper() if len(each.upper()) == 1 else each for each in text)
    return unicodedata.normalize("NFC", "".join(letters))


def _capitalise(word: str, parts: int) -> str:
    """The first letter of so many parts, or with 0 of all."""
    capitalised = _FIRST_LETTER.sub(lambda letter: _upper(letter[0]), word, parts)
    return unicodedata.normalize("NFC", capitalised)


_RESTORE: dict[str, Callable[[str], str]] = {
    TITLE: functools.partial(_capitalise, parts=1),
    UPPER: _upper,
    EACH_PART: functools.partial(_capitalise, parts=0),
}


@functools.lru_cache(maxsize=100_000)
def _folded(word: str) -> tuple[str | None, str, bool]:
    """A mark if one is needed, the word that follows it, and whether CAPS_ON would restore it."""
    small = unicodedata.normalize("NFC", word.lower())
    marks = (mark for mark, restore in _RESTORE.items() if small != word == restore(small))
    mark = next(marks, None)
    text = small if mark else word
    return mark, text, _upper(text) == word


def in_small_letters(counts: Counter[str]) -> Counter[str]:
    """The words from which the subwords are to be learnt."""
    small: Counter[str] = Counter()
    for word, count in counts.items():
        small[_folded(word)[1]] += count
    return small


def _marked(words: list[str]) -> Iterator[tuple[str | None, str]]:
    """Each word, and the mark that goes before it. CAPS_OFF is left out at the sentence's end."""
    has_caps_on = False
    for fits_caps, group in itertools.groupby(map(_folded, words), lambda folded: folded[2]):
        run = [(mark, text) for mark, text, _ in group]
        if has_caps_on:
            yield CAPS_OFF, ""
        has_caps_on = fits_caps and sum(mark is not None for mark, _ in run) > 1
        if has_caps_on:
            run = [(None if place else CAPS_ON, text) for place, (_, text) in enumerate(run)]
        yield from run


class CasedSegmenter(Segmenter):
    """Another segmenter, with the marks as pieces of their own."""

    def __init__(self, inner: Segmenter) -> None:
        self._inner = inner

    def split(self, words: list[str]) -> list[str]:
        pieces: list[str] = []
        waiting: list[str] = []
        for mark, text in _marked(words):
            if mark:
                pieces += [*self._inner.split(waiting), mark]
                waiting = []
            if mark != CAPS_OFF:
                waiting.append(text)
        return pieces + self._inner.split(waiting)

    def join(self, pieces: list[str]) -> list[str]:
        """A mark starts a new word wherever a model puts it. Of two in a row, the last holds."""
        words: list[str] = []
        has_caps_on = False
        restore = None
        for is_mark, run in itertools.groupby(pieces, MARKS.__contains__):
            if is_mark:
                for mark in run:
                    has_caps_on = {CAPS_ON: True, CAPS_OFF: False}.get(mark, has_caps_on)
                    restore = _RESTORE.get(mark)
                continue
            small = self._inner.join(list(run))
            if has_caps_on:
                small = list(map(_upper, small))
            elif restore and small:
                small[0] = restore(small[0])
            words += small
        return words

    def spare_pieces(self, seen: Collection[str]) -> list[str]:
        return [*MARKS, *self._inner.spare_pieces([each for each in seen if each not in MARKS])]

    def can_make(self, piece: str) -> bool:
        return piece in MARKS or self._inner.can_make(piece)
