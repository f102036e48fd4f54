"""The noise of typed text. Each kind lists what a word may become."""

import random
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import regex

from fairseq_advaug.corpus.lines import read_lines
from fairseq_advaug.errors import UsageError

# Chinese and Japanese have no spaces, so each character counts as a word.
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}]"
WORD = regex.compile(rf"{_UNSPACED}|(?:(?!{_UNSPACED})\p{{L}}\p{{M}}*)+")
PUNCTUATION = regex.compile(r"\p{P}")
KEYBOARDS = {
    "qwerty": ("qwertyuiop", "asdfghjkl", "zxcvbnm"),
    "qwertz": ("qwertzuiopü", "asdfghjklöä", "yxcvbnm"),
    "azerty": ("azertyuiop", "qsdfghjklmù", "wxcvbn"),
    "hebrew": ("  קראטוןםפ", "שדגכעיחלךף", "זסבהנמצתץ"),
    "russian": ("йцукенгшщзхъ", "фывапролджэ", "ячсмитьбю"),
}

Table = Mapping[str, list[str]]
Variants = Callable[[str], list[str]]


@dataclass
class Tally:
    units: int = 0  # Words, or punctuation marks.
    eligible: int = 0  # Those that this kind of noise can alter.
    changed: int = 0


def read_table(path: Path) -> Table:
    """Each line is a word or a key, then what may take its place."""
    table: dict[str, list[str]] = {}
    for number, line in enumerate(read_lines(path), 1):
        if len(entries := line.split()) == 1:
            raise UsageError(
                f"{path}, line {number}: one entry only; write a word, then its replacements, "
                "with spaces between them"
            )
        if entries:
            table.setdefault(entries[0].lower(), []).extend(entries[1:])
    if not table:
        raise UsageError(f"{path} is empty; write a word and its replacements on each line")
    return table


def keyboard(name: str) -> Table:
    """The neighbours of each key, for a built-in layout or from a file."""
    if name not in KEYBOARDS:
        if not Path(name).is_file():
            raise UsageError(f"--keyboard '{name}' is no file, nor one of {', '.join(KEYBOARDS)}")
        return read_table(Path(name))
    keys = {
        (row, column): key
        for row, letters in enumerate(KEYBOARDS[name])
        for column, key in enumerate(letters)
        if key != " "
    }
    around = ((0, -1), (0, 1), (-1, 0), (-1, 1), (1, -1), (1, 0))  # The rows are staggered.
    return {
        key: [keys[row + i, column + j] for i, j in around if (row + i, column + j) in keys]
        for (row, column), key in keys.items()
    }


def with_case_of(original: str, word: str) -> str:
    if original.isupper() and len(original) > 1:
        return word.upper()
    return word[0].upper() + word[1:] if original[0].isupper() else word


def slips(neighbours: Table) -> Variants:
    return lambda word: [
        word[:i] + with_case_of(letter, key) + word[i + 1 :]
        for i, letter in enumerate(word)
        for key in neighbours.get(letter.lower(), ())
    ]


def swaps(word: str) -> list[str]:
    letters = regex.findall(r"\X", word)
    return [
        "".join([*letters[: i - 1], letters[i], letters[i - 1], *letters[i + 1 :]])
        for i in range(1, len(letters))
    ]


def drops(word: str) -> list[str]:
    letters = regex.findall(r"\X", word)
    if len(letters) == 1 and not regex.match(_UNSPACED, word):
        return []
    return ["".join(letters[:i] + letters[i + 1 :]) for i in range(len(letters))]


def misspellings(table: Table) -> Variants:
    return lambda word: [with_case_of(word, each) for each in table.get(word.lower(), ())]


def alter(
    lines: Iterable[str],
    unit: regex.Pattern[str],
    kinds: list[Variants],
    rate: float,
    seed: int,
    tally: Tally,
    min_letters: int = 1,
) -> Iterator[str]:
    """Alter each unit with this probability, by one of the kinds that can."""
    rng = random.Random()

    def replacement(match: regex.Match[str]) -> str:
        word = match[0]
        choices = [[each for each in kind(word) if each != word] for kind in kinds]
        choices = [variants for variants in choices if variants and len(word) >= min_letters]
        tally.units += 1
        tally.eligible += bool(choices)
        if not choices or rng.random() >= rate:
            return word
        tally.changed += 1
        return rng.choice(rng.choice(choices))

    for number, line in enumerate(lines):
        rng.seed(f"{seed} {number}")  # So that editing one line leaves the others' noise alone.
        yield " ".join(unit.sub(replacement, line).split())
