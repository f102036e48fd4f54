"""Numbers and addresses, which no noise may touch and which a translation should copy."""

import unicodedata
from collections import Counter

import regex

# Chinese and Japanese go on after an address without a space.
_IN_ADDRESS = r"""[^\s<>"\p{Han}\p{Hiragana}\p{Katakana}\u3000-\u303f\uff00-\uffef]"""
_ENDS_ADDRESS = r"(?<![\p{Terminal_Punctuation}\p{Pe}\p{Pf}\p{Pi}'…])"
_HOST = r"[a-z0-9][a-z0-9.-]*"
_ADDRESS = (
    rf"(?:(?:https?|ftp)://|www\.){_IN_ADDRESS}+{_ENDS_ADDRESS}"
    rf"|(?<![a-z0-9.+_-])(?:[a-z0-9.+_-]+@{_HOST}\.[a-z]+"
    rf"|{_HOST}\.(?:(?:com|org|net|edu|gov|info)\b|[a-z]{{2}}(?=/))"
    rf"(?:/{_IN_ADDRESS}*{_ENDS_ADDRESS})?)"
)
_DIGITS = r"\d+(?:[.,:/'’٫٬–-]\d+)*"

ITEM = regex.compile(rf"(?P<address>{_ADDRESS})|(?P<number>{_DIGITS})", regex.IGNORECASE)
_WITH_SIGNS = regex.compile(rf"{_ADDRESS}|(?:(?<!\S)[-.])?{_DIGITS}[%‰]?", regex.IGNORECASE)
_HINT = regex.compile(r"[\d@/]|\.[A-Za-z]")  # Most lines have none, and it is quick to tell.


def identity(item: regex.Match[str]) -> str:
    """A number is its digits, as languages write 1.299,50 with other marks or other numerals."""
    return "".join(str(unicodedata.digit(x, "")) for x in item[0]) if item["number"] else item[0]


def items(line: str) -> Counter[str]:
    return Counter(map(identity, ITEM.finditer(line)))


def protected_spans(line: str) -> list[tuple[int, int]]:
    return [match.span() for match in _WITH_SIGNS.finditer(line)] if _HINT.search(line) else []


def touches(match: regex.Match[str], spans: list[tuple[int, int]]) -> bool:
    # Without the space that a unit ends in, it would run into what follows.
    start, end = match.start(), match.end() + match[0].endswith(" ")
    return any(start < last and first < end for first, last in spans)
