"""Numbers and addresses, which no noise may touch."""

import regex

from fairseq_advaug.text.items import ADDRESS

# Narrower than `find_items`, since a seed must go on giving the noise that it gave.
_PROTECTED = regex.compile(rf"{ADDRESS}|(?:(?<!\S)[-.])?\d+(?:[.,:/'’٫٬–-]\d+)*[%‰]?")
_HINT = regex.compile(r"[\d@/]|\.[A-Za-z]")  # Most lines have none, and it is quick to tell.


def protected_spans(line: str) -> list[tuple[int, int]]:
    return [match.span() for match in _PROTECTED.finditer(line)] if _HINT.search(line) else []


def touches(match: regex.Match[str], spans: list[tuple[int, int]]) -> bool:
    # Without the space that a unit ends in, it would run into what follows.
    start, end = match.start(), match.end() + match[0].endswith(" ")
    return any(start < last and first < end for first, last in spans)
