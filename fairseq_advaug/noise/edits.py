"""Each edit lists what a word may become. A letter is a grapheme, with all its marks."""

import functools
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import regex

from fairseq_advaug.text.languages import IDEOGRAPH

# Chinese and Japanese have no spaces, so each character counts as a word.
WORD = regex.compile(rf"{IDEOGRAPH.pattern}|(?:(?!{IDEOGRAPH.pattern})\p{{L}}\p{{M}}*)+")
_GRAPHEME = regex.compile(r"\X")
_ALPHABETS_SHARE = 0.999  # Of a text's letters. The rest are mostly from foreign words.
# Marks that people leave out: accents and tones, and the vowel points of Hebrew and Arabic. The
# vowel signs of Indic scripts and Thai are letters, and so is Cyrillic й.
_OPTIONAL_MARK = regex.compile(
    r"(?!(?<=[иИ])\u0306)(?=\p{Mn})[\u0300-\u036f\u0591-\u05c7\u064b-\u0652\u0670\u1dc0-\u1dff]"
)
# Letters that Unicode does not take apart, as they are typed on a keyboard that lacks them.
_HOOKED, _PLAIN = "łøđħɓɗƙƴɛɔɨʉŋ", "lodhbdkyeoiun"
_WITHOUT_HOOKS = str.maketrans(_HOOKED + _HOOKED.upper(), _PLAIN + _PLAIN.upper())

Table = Mapping[str, list[str]]
Variants = Callable[[str], Sequence[str]]


@functools.lru_cache(maxsize=50_000)
def _letters(word: str) -> tuple[str, ...]:
    return tuple(_GRAPHEME.findall(word))


def alphabet_of(lines: Iterable[str]) -> list[str]:
    """The text's own small letters, the commonest first."""
    counts: Counter[str] = Counter()
    for word, count in Counter(w for line in lines for w in WORD.findall(line.lower())).items():
        for letter in _letters(word):
            counts[letter] += count
    alphabet, wanted = [], _ALPHABETS_SHARE * counts.total()
    for letter, count in counts.most_common():
        if wanted > 0:
            alphabet.append(letter)
        wanted -= count
    return alphabet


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
    letters = _letters(word)
    return [
        "".join([*letters[: i - 1], letters[i], letters[i - 1], *letters[i + 1 :]])
        for i in range(1, len(letters))
    ]


def drops(word: str) -> list[str]:
    letters = _letters(word)
    if len(letters) == 1 and not IDEOGRAPH.match(word):
        return []
    return ["".join(letters[:i] + letters[i + 1 :]) for i in range(len(letters))]


def repeats(word: str) -> list[str]:
    letters = _letters(word)
    return [
        "".join([*letters[: i + 1], _inside(word, letter), *letters[i + 1 :]])
        for i, letter in enumerate(letters)
    ]


def _inside(word: str, letter: str) -> str:
    return letter.upper() if word.isupper() and len(word) > 1 else letter.lower()


class _WithAnyLetter(Sequence[str]):
    """A word with each letter of an alphabet at each place. They are too many to build ahead."""

    def __init__(self, word: str, alphabet: Sequence[str], replaces: bool) -> None:
        self._word, self._alphabet, self._replaces = word, alphabet, replaces

    def __len__(self) -> int:
        return len(_letters(self._word)) * max(len(self._alphabet) - self._replaces, 0)

    def __getitem__(self, index: Any) -> Any:
        if index >= len(self):
            raise IndexError(index)
        letters = list(_letters(self._word))
        choice, place = divmod(index, len(letters))
        old, new = letters[place], self._alphabet[choice]
        if self._replaces:  # The last letter is kept to stand in for the word's own.
            letters[place] = with_case_of(old, self._alphabet[-1] if new == old.lower() else new)
        else:
            letters[place] += _inside(self._word, new)
        return "".join(letters)


def insertions(alphabet: Sequence[str]) -> Variants:
    return lambda word: _WithAnyLetter(word, alphabet, replaces=False)


def replacements(alphabet: Sequence[str]) -> Variants:
    return lambda word: _WithAnyLetter(word, alphabet, replaces=True)


def misspellings(table: Table) -> Variants:
    return lambda word: [with_case_of(word, each) for each in table.get(word.lower(), ())]


def without_diacritics(word: str) -> list[str]:
    if word.isascii():
        return []
    apart = unicodedata.normalize("NFD", word)
    bare = _OPTIONAL_MARK.sub("", apart).translate(_WITHOUT_HOOKS)
    return [] if bare == apart else [unicodedata.normalize("NFC", bare)]


def splits(word: str) -> list[str]:
    """For this and `joins`, a word comes with the space after it, if another word follows."""
    letters = _letters(word)
    count = len(letters) - word.endswith(" ")
    return ["".join([*letters[:i], " ", *letters[i:]]) for i in range(1, count)]


def joins(word: str) -> list[str]:
    return [word[:-1]] if word.endswith(" ") else []
