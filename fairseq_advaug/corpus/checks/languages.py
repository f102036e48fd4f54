"""Sides that are swapped, or in another language than their name says.

CLD2 knows 160 languages. It guesses at the others, so a side in one of those is never judged by
itself, but only by whether it holds the other side's language.
"""

import re
from collections import defaultdict
from collections.abc import Iterator

import pycld2
import regex

from fairseq_advaug.corpus.checks.base import WIDESPREAD, Check, Damage
from fairseq_advaug.readers.base import Pair
from fairseq_advaug.text.languages import language_code, usual_script

_NAMES = {
    language_code(code): name.title().replace("_", " ")
    for name, code in reversed(pycld2.LANGUAGES)
    if name in pycld2.DETECTED_LANGUAGES and not code.startswith("xx")
}
# CLD2 often takes one of a group for another, or a dialect of one for its neighbour.
_GROUPS = (
    *("bs hr sr sl mk", "bg mk", "cs sk", "be ru uk", "ba kk ky tt", "az tk tr", "da nb nn no sv"),
    *("fo is", "af fy nl", "de lb", "en sco", "ga gd gv", "ca es gl oc pt", "co it", "ia ie la"),
    *("crs ht mfe", "id jv ms su", "ceb fil tl war", "bho bh hi mr ne sa", "as bn", "bo dz"),
    *("ja zh", "fa ks ps sd ur", "am ti", "he yi", "nr ss xh zu", "nso st tn", "rn rw", "ay qu"),
)
_UNREADABLE = regex.compile(r"[\p{Cc}\p{Noncharacter_Code_Point}]")  # CLD2 refuses these.
_LATIN = regex.compile(r"\p{Latin}")
_LETTERS = re.compile(r"[^\W\d_]{2}")
_LEAST_SCORE = 600  # Ordinary text scores about 1,000 in its own language.
_LEAST_LINES = 3
_SURE_CHARACTERS = 40  # A shorter line is often taken for another language.


def detected_language(line: str) -> str | None:
    try:
        is_reliable, _, found = pycld2.detect(line, isPlainText=True)
    except pycld2.error:
        is_reliable, _, found = pycld2.detect(_UNREADABLE.sub(" ", line), isPlainText=True)
    _, code, _, score = found[0]
    return language_code(code) if is_reliable and score >= _LEAST_SCORE else None


def relatives_of(code: str) -> set[str]:
    return {code}.union(*(group for group in map(str.split, _GROUPS) if code in group))


class _Side:
    """The lines of a side whose language CLD2 knows."""

    def __init__(self, index: int, lang: str) -> None:
        self.index, self._lang, self.code = index, lang, language_code(lang)
        self.relatives = relatives_of(self.code)
        self._is_latin = usual_script(lang) == "Latn"
        self._own = 0
        self._others: dict[str, list[int]] = defaultdict(list)
        self._long_others: dict[str, list[int]] = defaultdict(list)
        self._not_latin: list[int] = []

    def see(self, number: int, line: str, detected: str | None) -> None:
        if detected in self.relatives:
            self._own += 1
        elif detected in _NAMES:
            self._others[detected].append(number)
            if len(line) >= _SURE_CHARACTERS:
                self._long_others[detected].append(number)
        if self._is_latin and not _LATIN.search(line) and _LETTERS.search(line):
            self._not_latin.append(number)
            self._is_latin = detected != self.code  # Uzbek, for one, is written in Cyrillic too.

    def damage(self, total: int, swapped: set[int]) -> Iterator[Damage]:
        remedy = f"check that '{self._lang}' names this side's language"
        if self._others:
            code, numbers = _commonest(self._others)
            if len(numbers) >= max(_LEAST_LINES, 2 * self._own, 0.4 * total):
                yield Damage(self._problem(code), numbers, self.index, remedy, refuses=True)
                return
        numbers = [each for each in self._not_latin if each not in swapped]
        if self._is_latin and numbers:
            problem = f"another script in place of {_NAMES[self.code]}"
            refuses = len(numbers) > max(_LEAST_LINES, WIDESPREAD * total)
            yield Damage(problem, numbers, self.index, remedy, drops=True, refuses=refuses)
        elif self._long_others:
            code, numbers = _commonest(self._long_others)
            numbers = [each for each in numbers if each not in swapped]
            if len(numbers) >= max(2 * _LEAST_LINES, 0.03 * total):
                yield Damage(self._problem(code), numbers, self.index, "look at those lines")

    def _problem(self, code: str) -> str:
        return f"what looks like {_NAMES[code]} in place of {_NAMES[self.code]}"


def _commonest(lines: dict[str, list[int]]) -> tuple[str, list[int]]:
    return max(lines.items(), key=lambda each: len(each[1]))


class Languages(Check):
    name = "language"

    def __init__(self, langs: Pair, total: int) -> None:
        super().__init__(langs, total)
        self._sides = [_Side(i, x) for i, x in enumerate(langs) if language_code(x) in _NAMES]
        # The pairs in which a known language is only on its own side, or only on the other,
        self._straight = 0
        self._turned: list[int] = []
        self._surely_turned: list[int] = []  # in which both languages are on the wrong side,
        self._alike = 0  # and in which one is on both.

    def see(self, number: int, pair: Pair) -> None:
        if not self._sides or pair[0] == pair[1]:
            return
        detected = detected_language(pair[0]), detected_language(pair[1])
        at_home = away = 0
        for side in self._sides:
            side.see(number, pair[side.index], detected[side.index])
            at_home += detected[side.index] == side.code
            away += detected[1 - side.index] == side.code
        if at_home and away:
            self._alike += 1
        elif at_home:
            self._straight += 1
        elif away:
            self._turned.append(number)
            if away == 2 and self._sides[0].code not in self._sides[1].relatives:
                self._surely_turned.append(number)

    def damage(self) -> Iterator[Damage]:
        problem = f"{self.langs[0]} and {self.langs[1]} swapped"
        turned, sure = self._turned, self._surely_turned
        if len(turned) >= max(_LEAST_LINES, 2 * self._straight, self._alike):
            remedy = "swap the two files, or give --columns 2 1 for a table"
            yield Damage(problem, turned, 0, remedy, refuses=True)
            return
        least = max(2 * _LEAST_LINES, WIDESPREAD * self.total)
        if len(sure) >= least or (len(self._sides) == 1 and len(turned) >= max(least, self._alike)):
            yield Damage(problem, turned, 0, "swap them back", refuses=True)
            return
        yield Damage(problem, sure, 0, "swap them back", drops=True)
        for side in self._sides:
            yield from side.damage(self.total, set(sure))
