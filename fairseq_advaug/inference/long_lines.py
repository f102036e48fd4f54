"""Cuts a long line into parts that a model can translate, and joins their translations."""

from collections.abc import Callable, Iterator, Sequence

import regex

_CLOSERS = r"""[\p{Close_Punctuation}\p{Final_Punctuation}"']*+"""
_WIDE = r"[\p{East_Asian_Width=Wide}\p{East_Asian_Width=Fullwidth}]"
# The full stop of Dr., J., e.g. or the ordinal 3. ends no sentence.
_ABBREVIATION = r"\b(?:\p{Lu}\p{Ll}{0,2}|\p{L}|\d{1,2})\."


def _break_after(mark: str) -> regex.Pattern:
    """Chinese and Japanese put no space after their wide punctuation."""
    return regex.compile(rf"{mark}{_CLOSERS} |(?={_WIDE}){mark}++{_CLOSERS}")


_SENTENCE_END = _break_after(rf"(?:\p{{Sentence_Terminal}}(?<!{_ABBREVIATION}))")
# From the least harmful: after a clause, a word, a letter with its marks, or any character.
_BREAKS = (_break_after(r"\p{Terminal_Punctuation}"), *map(regex.compile, (" ", r"\X", ".")))
_UNSPACED_END = regex.compile(rf"(?!\p{{Hangul}}|\p{{Emoji}}){_WIDE}{_CLOSERS}$")


def split_line(line: str, length: Callable[[str], int], longest: int) -> Iterator[str]:
    """Its sentences. One whose `length` is over `longest` is halved until its parts fit."""
    ends = [match.end() for match in _SENTENCE_END.finditer(line)]
    for start, end in zip([0, *ends], [*ends, len(line)], strict=True):
        if sentence := line[start:end].strip():
            yield from _halves(sentence, length, longest)


def _halves(text: str, length: Callable[[str], int], longest: int) -> Iterator[str]:
    if len(text) > 1 and length(text) > longest:
        cut = _best_cut(text)
        for half in (text[:cut], text[cut:]):
            yield from _halves(half.strip(), length, longest)
    else:
        yield text


def _best_cut(text: str) -> int:
    """The best kind of break in the middle half of the text, nearest to its middle."""

    def from_middle(cut: int) -> float:
        return abs(cut / len(text) - 0.5)

    nearest = (
        min((match.end() for match in kind.finditer(text)), key=from_middle, default=0)
        for kind in _BREAKS
    )
    return next(cut for cut in nearest if from_middle(cut) <= 0.25)


def join_parts(translations: Sequence[str]) -> str:
    spaced = (text if _UNSPACED_END.search(text) else f"{text} " for text in translations if text)
    return "".join(spaced).rstrip()
