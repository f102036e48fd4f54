"""Splits punctuation from words so that joining them again gives the very same sentence.

Only the edges of a word are split, so URLs, numbers, marks and joiners stay whole. `join` spaces
punctuation by a fixed rule: no space before a comma, none after an opening bracket, and so on.
Where a sentence departs from that rule, `split` inserts UNUSUAL_GAP, which reverses it for one gap.
Most sentences need none, and then their words are much like those of Moses.

Stored models depend on the rule in `_usually_spaced`: changing it needs a new tokeniser's name.
"""

from collections.abc import Callable, Iterator
from functools import lru_cache

import regex

# No word of a sentence is empty, so this one cannot be mistaken for text.
UNUSUAL_GAP = ""

_OPENING = r"\p{Ps}¿¡‘$£¥"
_CLOSING = r"\p{Pe}\p{Terminal_Punctuation}…%”"
_QUOTES = '"“«»‹›'  # Each opens in some languages and closes in others.
_APOSTROPHES = "'’"
# Chinese and Japanese punctuation has a space on neither side.
_WIDE = "、。〈-】〔-〛・！（），．：；？［］｛｝"

_OPENS = regex.compile(rf"[{_OPENING}{_WIDE}]")
_CLOSES = regex.compile(rf"[{_CLOSING}{_WIDE}’]|\.+")
_AROUND_WIDE = regex.compile(rf"([{_WIDE}])")
_DOTTED_LETTERS = regex.compile(r"(?:\p{L}{1,2}\.)+\p{L}{1,2}")  # U.S, z.B
_MARK = regex.compile(r"\.+|.")

# Where a language's apostrophe joins two words, as in man's and l'école. In all the others it is
# left alone, for it is often a letter, as in Swahili's ng'ombe and Bribri's ye'.
_STARTS_A_WORD = regex.compile(rf"(?<=[\p{{L}}\p{{N}}])(?=[{_APOSTROPHES}]\p{{L}})")
_ENDS_A_WORD = regex.compile(rf"(?<=\p{{L}}[{_APOSTROPHES}])(?=\p{{L}})")
_WORD_BREAKS = {"en": _STARTS_A_WORD, "fr": _ENDS_A_WORD, "it": _ENDS_A_WORD, "ca": _ENDS_A_WORD}


def _edges(marks: str) -> regex.Pattern:
    return regex.compile(rf"([{marks}]*+)((?:.*[^{marks}])?)(.*)", regex.DOTALL)


_EDGES = _edges(_OPENING + _CLOSING + _QUOTES)
_EDGES_WITH_APOSTROPHES = _edges(_OPENING + _CLOSING + _QUOTES + _APOSTROPHES)


def split(sentence: str, lang: str, is_abbreviation: Callable[[str], bool]) -> list[str]:
    """`lang` is a short code. A full stop stays on an abbreviation, as with Moses."""
    chunks = sentence.split()
    words: list[str] = []
    spaced: list[bool] = []
    for chunk, following in zip(chunks, [*chunks[1:], ""], strict=False):
        if chunk.isalnum():
            words.append(chunk)
            spaced.append(True)
            continue
        parts = list(_remembered_parts(chunk, lang))
        if following and len(parts) > 1 and parts[-1] == "." and parts[-2][-1].isalnum():
            stem = parts[-2]
            if following[0].islower() or _DOTTED_LETTERS.fullmatch(stem) or is_abbreviation(stem):
                parts[-2:] = [f"{stem}."]
        words += parts
        spaced += [True] + [False] * (len(parts) - 1)
    if (usually := list(_usually_spaced(words, lang))) == spaced[1:]:
        return words
    marked = words[:1]
    for word, actual, usual in zip(words[1:], spaced[1:], usually, strict=True):
        marked += [word] if actual == usual else [UNUSUAL_GAP, word]
    return marked


def join(marked: list[str], lang: str) -> str:
    """Takes any list of words, such as a model's, and not only one that `split` made."""
    words = [word for word in marked if word != UNUSUAL_GAP]
    unusual = [
        before == UNUSUAL_GAP
        for before, word in zip([None, *marked], marked, strict=False)
        if word != UNUSUAL_GAP
    ]
    gaps = zip(words[1:], unusual[1:], _usually_spaced(words, lang), strict=True)
    return "".join([*words[:1], *(" " * (usual != flip) + word for word, flip, usual in gaps)])


@lru_cache(20_000)  # Augmentations split each training sentence anew in every epoch.
def _remembered_parts(chunk: str, lang: str) -> tuple[str, ...]:
    return tuple(_parts(chunk, lang))


def _parts(chunk: str, lang: str) -> Iterator[str]:
    breaks = _WORD_BREAKS.get(lang)
    for stretch in _AROUND_WIDE.split(chunk):
        before, word, after = (
            (_EDGES_WITH_APOSTROPHES if breaks else _EDGES).match(stretch).groups()
        )
        yield from _MARK.findall(before)
        yield from filter(None, breaks.split(word) if breaks else [word])
        yield from _MARK.findall(after)


def _usually_spaced(words: list[str], lang: str) -> Iterator[bool]:
    """For each gap between two words, whether it usually holds a space."""
    breaks = _WORD_BREAKS.get(lang)
    open_quotes = {"single": False, "double": False}
    clings_to_next = False
    for index, word in enumerate(words):
        if word.isalnum():
            closes = opens = False
        elif word == "'" or word in _QUOTES:
            kind = "single" if word == "'" else "double"
            closes = open_quotes[kind] or index == len(words) - 1
            opens = open_quotes[kind] = not closes
        else:
            closes = bool(_CLOSES.fullmatch(word))
            closes |= breaks is _STARTS_A_WORD and word[0] in _APOSTROPHES
            opens = bool(_OPENS.fullmatch(word))
            opens |= breaks is _ENDS_A_WORD and len(word) > 1 and word[-1] in _APOSTROPHES
            if word in ("„", "”"):
                open_quotes["double"] = opens
        if index:
            yield not (clings_to_next or closes)
        clings_to_next = opens
