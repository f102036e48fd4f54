"""Damage that a single line shows."""

import html.entities
import re
from collections.abc import Iterator
from typing import ClassVar

import ftfy
import regex

from fairseq_advaug.corpus.checks.base import WIDESPREAD, Check, Damage
from fairseq_advaug.readers.base import Pair
from fairseq_advaug.readers.labels import is_title_in_any_language

_LETTER_OR_DIGIT = re.compile(r"[^\W_]")


class _LineCheck(Check):
    problem: ClassVar[str]
    remedy: ClassVar[str]
    drops: ClassVar[bool] = False

    def __init__(self, langs: Pair, total: int) -> None:
        super().__init__(langs, total)
        self.numbers: list[int] = []
        self.first_side = 0

    def shows(self, line: str, partner: str) -> bool:
        raise NotImplementedError

    def see(self, number: int, pair: Pair) -> None:
        source, target = pair
        if (in_source := self.shows(source, target)) or self.shows(target, source):
            if not self.numbers:
                self.first_side = 0 if in_source else 1
            self.numbers.append(number)

    def damage(self) -> Iterator[Damage]:
        yield Damage(self.problem, self.numbers, self.first_side, self.remedy, self.drops)


class Mojibake(_LineCheck):
    name = "mojibake"
    problem = "letters garbled by a wrong encoding"
    remedy = "export the text again as UTF-8, or mend it with `ftfy -o NEW FILE`"
    # Hebrew or Cyrillic in an old code page, read as Western European, has accented letters alone.
    _ONLY_ACCENTED = re.compile(r"(?=[^A-Za-z]*$).*[À-ÿ]{5}")

    def shows(self, line: str, partner: str) -> bool:
        # U+FFFD stands where a program met bytes that it could not read.
        return not line.isascii() and (
            "\ufffd" in line
            or bool(self._ONLY_ACCENTED.match(line))
            or ftfy.fix_encoding(line) != line
        )

    def damage(self) -> Iterator[Damage]:
        refuses = len(self.numbers) > max(2, WIDESPREAD * self.total)
        return (each._replace(refuses=refuses) for each in super().damage())


class LostLetters(Mojibake):
    """A spreadsheet that saves plain CSV writes `?` for each letter that its code page lacks."""

    problem = "question marks in place of letters"
    remedy = 'export the text again as UTF-8, which Excel calls "CSV UTF-8"'
    # Before the rest of a word, which is no query of a web address, or as whole words.
    _LOST = regex.compile(r"\?\p{Ll}(?![\w.-]{0,40}=)|\?\? \?\?|\?{5}")
    _QUESTION = re.compile("[?？؟]")

    def shows(self, line: str, partner: str) -> bool:
        return "?" in line and not self._QUESTION.search(partner) and bool(self._LOST.search(line))


class Entities(_LineCheck):
    name = "entities"
    problem = "HTML entities"
    remedy = "a model will write them too, so replace them with `ftfy -o NEW FILE` if you mind"
    _ENTITY = re.compile(r"&(#\d+;|#x[0-9a-fA-F]+;|\w+;)")

    def shows(self, line: str, partner: str) -> bool:
        return "&" in line and any(
            name[0] == "#" or name in html.entities.html5 for name in self._ENTITY.findall(line)
        )


class Markup(_LineCheck):
    """Other words in angle brackets, such as <unk> or <laughs>, may well be meant."""

    name = "markup"
    problem = "markup"
    remedy = "remove the tags, unless the model is to translate text with tags"
    _TAG = re.compile(
        r"</[a-z][\w:-]*>"  # It closes an element,
        r"|<[a-z][\w:-]* [^<>=]*=[^<>]*>"  # has an attribute,
        r"|<[a-z][\w:-]* ?/>"  # is an empty element,
        r"|<(?:br|hr|p|li|b|i|range)>",  # or often stands alone.
        re.IGNORECASE,
    )

    def shows(self, line: str, partner: str) -> bool:
        # A line that is only a tag is a placeholder.
        return "<" in line and any(tag != line for tag in self._TAG.findall(line))


class Placeholders(_LineCheck):
    name = "placeholders"
    problem = "a placeholder instead of a sentence"
    remedy = "fill them in"
    drops = True
    # A spreadsheet's error in any language, or a lone tag, as Bible corpora mark joined verses.
    _SURE = regex.compile(r"#(?:N/[AD]|NV|Н/Д|[¡¿]?[\p{Lu}/0]{2,}[!?])|Err:\d+|</?\w+/?>")
    # Some of these are words, but none is the translation of a whole sentence.
    _LIKELY = frozenset(("nan", "NaN", "NULL", "null", "None", "N/A", "n/a", "NA", "TODO", "TBD"))
    _LONGEST = 20

    def shows(self, line: str, partner: str) -> bool:
        if not 0 < len(line) <= self._LONGEST:
            return False
        if self._SURE.fullmatch(line):
            return True
        if line in self._LIKELY:
            return len(partner.split()) > 3
        return not _LETTER_OR_DIGIT.search(line) and len(_LETTER_OR_DIGIT.findall(partner)) > 3


class Titles(Check):
    name = "titles"
    _is_titled = False

    def see(self, number: int, pair: Pair) -> None:
        if number == 1:
            self._is_titled = all(is_title_in_any_language(side, self.langs) for side in pair)

    def damage(self) -> Iterator[Damage]:
        if self._is_titled:
            yield Damage("the columns' titles", [1], 0, "remove that line", drops=True)


class Numbers(Check):
    """A column of numbers that came along with the sentences."""

    name = "numbers"
    _NUMBERED = re.compile(r"(?:\w+ (?=\d+:\d))?\d+(?:[:.]\d+)*[.):]? (?=\S)")  # Or MAT 5:3
    _LEAST_PAIRS = 10

    def __init__(self, langs: Pair, total: int) -> None:
        super().__init__(langs, total)
        self._numbered: tuple[list[int], list[int]] = [], []
        self._last = ["", ""]

    def see(self, number: int, pair: Pair) -> None:
        for side, line in enumerate(pair):
            if (match := self._NUMBERED.match(line)) and match[0] != self._last[side]:
                self._numbered[side].append(number)
                self._last[side] = match[0]

    def damage(self) -> Iterator[Damage]:
        for side, numbers in enumerate(self._numbered):
            if len(numbers) >= max(self._LEAST_PAIRS, 0.8 * self.total):
                remedy = "remove the numbers, as `cut -f 2-` does before a tab"
                yield Damage("a number before the sentence", numbers, side, remedy, refuses=True)
                return
