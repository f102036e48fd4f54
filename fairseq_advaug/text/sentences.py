"""Cuts text into its sentences, and a sentence that is too long into halves."""

from collections.abc import Iterator, Sequence

import regex
import sentencex

from fairseq_advaug.text.items import Item, find_items, places_inside

# Quotes and brackets. Languages disagree on which way most of the quotes face.
MARK = r"""[\p{Ps}\p{Pe}\p{Pi}\p{Pf}"]"""
_WIDE = r"[\p{East_Asian_Width=Wide}\p{East_Asian_Width=Fullwidth}]"
_CLOSERS = r"""[\p{Pe}\p{Pf}"']*+"""

# Unicode does not count the ellipsis, Tibetan's shad or the Greek question mark as terminals.
_STOP = r"(?:[\p{Sentence_Terminal}…།༎]|(?<=\p{Greek}\p{M}*[»)]? ?);)"
_POSSIBLE_END = regex.compile(
    rf"(?P<stop>{_STOP}(?: ?{_STOP})*+)"
    rf"(?:(?P<closers>(?:{MARK}|'| [\p{{Pf}}\p{{Pe}}]++(?= ))*+) "
    rf"|(?<![\p{{ASCII}}…]){_CLOSERS})"  # Other scripts' stops need no space after them.
    r"(?=\W*+\w)"
)
_OTHER_STOP = regex.compile(rf"(?![.?!]){_STOP}")
_APOSTROPHE = regex.compile(r"(?<=[\p{L}\p{M}])['’]")
_QUOTE_OR_BRACKET = regex.compile(rf"{MARK}|['`]")
_FIRST_LETTER = regex.compile(r"\W{0,9}+(?:(?P<small>\p{Ll})|(?P<capital>\p{Lu}))?")
_LONG_WORD_BEFORE = regex.compile(r"(?<=[\p{L}\p{M}]{5})")
_END_BEFORE = regex.compile(r"(?<=[\p{L}\p{M}]{5}\. )")
# Names from abroad bring their initials and titles, such as J. and St., into any language.
_TITLE_BEFORE = regex.compile(r"(?<=(?<![\w'’])(?:(?!\p{Cherokee})\p{Lu}|[DJMS][rst]|Mrs|Prof))\. ")

# From the least harmful: after a clause, a word, a letter with its marks, or any character.
_BREAKS = tuple(
    map(
        regex.compile,
        (
            rf"\p{{Terminal_Punctuation}}{_CLOSERS} "
            rf"|(?={_WIDE})\p{{Terminal_Punctuation}}++{_CLOSERS}",
            "[ ་]",
            r"\X",
            ".",
        ),
    )
)
_UNSPACED_END = regex.compile(rf"(?<=(?!\p{{Hangul}}|\p{{Emoji}}){_WIDE}{_CLOSERS})")


def split_sentences(text: str, lang: str) -> list[str]:
    """Of text with single spaces. `lang` is a short code, which selects the abbreviations."""
    if not _POSSIBLE_END.search(masked := _masked(text)):
        return [text]
    stops = set(_stops_by_library(masked, lang))
    cuts = [0]
    for end in _POSSIBLE_END.finditer(masked):
        if end.end("stop") in stops and not _goes_on(masked, cuts[-1], end):
            cuts.append(end.end())
    return [text[a:b].strip() for a, b in zip(cuts, [*cuts[1:], len(text)], strict=True)]


def _masked(text: str) -> str:
    """Of the same length, but no item in it has punctuation."""
    characters = list(text)
    for kind, item, start, end in find_items(text):
        # The library takes any full stop before a number for that of `No. 5`.
        if kind == "number" and not _END_BEFORE.match(text, start):
            characters[start:end] = "1" * len(item)
        elif kind in ("tag", "emoji"):
            characters[start:end] = ")" * len(item)
        else:
            characters[start:end] = "X".ljust(len(item), "x")
    return "".join(characters)


def _stops_by_library(masked: str, lang: str) -> Iterator[int]:
    """It sees only the stops that it knows, and no quotes, within which it would cut nothing."""
    plain = _OTHER_STOP.sub("!", masked)
    plain = _QUOTE_OR_BRACKET.sub(" ", _APOSTROPHE.sub("x", plain))
    for sentence in sentencex.get_sentence_boundaries(lang, plain):
        yield sentence["start_index"] + len(sentence["text"].rstrip())


def _goes_on(text: str, start: int, end: regex.Match[str]) -> bool:
    """A small letter follows `"Go!"`, a pause, or an abbreviation that the library lacks."""
    if not _FIRST_LETTER.match(text, end.end())["small"]:
        return _TITLE_BEFORE.match(text, end.start()) is not None
    if end["closers"] or end["stop"].endswith(("…", "..")):
        return True
    has_capitals = bool(_FIRST_LETTER.match(text, start)["capital"])
    return end["stop"] == "." and has_capitals and not _LONG_WORD_BEFORE.match(text, end.start())


def halves(text: str, items: Sequence[Item]) -> list[str]:
    """At the best kind of break in the middle half, and never inside an item."""
    inside = places_inside(items)

    def from_middle(cut: int) -> float:
        return abs(cut / len(text) - 0.5)

    for kind in _BREAKS:
        ends = (match.end() for match in kind.finditer(text))
        cut = min((end for end in ends if end not in inside), key=from_middle, default=0)
        if from_middle(cut) <= 0.25:
            break
    return [text[:cut].strip(), text[cut:].strip()]


def gap_after(sentence: str) -> str:
    """Chinese and Japanese put no space between sentences."""
    return "" if not sentence or _UNSPACED_END.match(sentence, len(sentence)) else " "
