"""What surrounds the text of a line: indents, bullets, tabs and characters that nobody sees."""

import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

import regex

from fairseq_advaug.text.items import EMOJI

INVISIBLE = regex.compile(r"(?!\s)[\p{Default_Ignorable_Code_Point}\p{Cc}]")
# An emoji needs its joiners.
_INVISIBLE_OUTSIDE_EMOJI = regex.compile(rf"{EMOJI}(*SKIP)(*FAIL)|{INVISIBLE.pattern}")
_LINE_BREAK = regex.compile(r"[\n-\r\x1c-\x1f\x85\u2028\u2029]")
_BLOCK_TAG = r"(?i:</?(?:br|div|h[1-6]|li|ol|p|table|td|th|tr|ul)(?:\s[^<>]*=[^<>]*)?\s?/?>)"
_BETWEEN_CELLS = regex.compile(rf"(\t|{_BLOCK_TAG})")
_TABLE_ROW = regex.compile(r"\s*+\|.*\|\s*")  # Of Markdown.
_BETWEEN_COLUMNS = regex.compile(rf"((?<!\\)\||\t|{_BLOCK_TAG})")
_SHAPE = r"[•‣⁃·・\p{Block=Geometric_Shapes}\p{Block=Arrows}\p{Block=Dingbats}☐☑☒\p{Co}]\ufe0f?"
_BULLETS = regex.compile(
    rf"(?:(?:[-–—*+>#]++|\(?\d{{1,3}}(?:\.\d{{1,3}})*[.)]|\(?\p{{L}}\)|\[[ xX]\])\s++"
    rf"|{_SHAPE}\s*+)*+"
)
_LETTER = regex.compile(r"\p{L}")


class Cell(NamedTuple):
    """Only its text is translated, and that may be empty."""

    before: str
    text: str
    after: str


def has_letters(text: str) -> bool:
    return _LETTER.search(text) is not None


def cells_of(line: str, known_invisibles: str) -> Iterator[Cell]:
    """Each text is as `prepare` makes a sentence: in NFC, and with single spaces."""
    line = _LINE_BREAK.sub(" ", line.lstrip("\ufeff").rstrip("\r\n"))
    between = _BETWEEN_COLUMNS if _TABLE_ROW.fullmatch(line) else _BETWEEN_CELLS
    for index, part in enumerate(between.split(line)):
        if index % 2 or not has_letters(part):
            yield Cell(part, "", "")
            continue
        if INVISIBLE.search(part):
            part = _INVISIBLE_OUTSIDE_EMOJI.sub(lambda m: m[0] * (m[0] in known_invisibles), part)
        start, end = len(part) - len(part.lstrip()), len(part.rstrip())
        bullets, text = split_bullets(part[start:end])
        text = " ".join(unicodedata.normalize("NFC", text).split())
        yield Cell(part[:start] + bullets, text, part[max(start, end) :])


def split_bullets(text: str) -> tuple[str, str]:
    end = _BULLETS.match(text).end()
    return text[:end], text[end:]
