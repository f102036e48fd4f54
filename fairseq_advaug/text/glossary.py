"""Terms with fixed translations, and where a sentence has them."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

import regex

from fairseq_advaug.errors import UsageError
from fairseq_advaug.text.items import WORD, Item, places_inside

_TOKEN = regex.compile(rf"{WORD}|\S")
_AS_TYPED = str.maketrans("’\u2010\u2011", "'--")  # A word processor's apostrophe and hyphens.


def _tokens(text: str) -> tuple[str, ...]:
    return tuple(_TOKEN.findall(text.translate(_AS_TYPED)))


def _folded(tokens: Iterable[str]) -> tuple[str, ...]:
    return tuple(token.casefold() for token in tokens)


def capitalised(text: str) -> str:
    """A name such as iPhone stays as it is."""
    return text[:1].title() + text[1:] if text.islower() else text


class Glossary:
    """A term in small letters matches in any case. One with capitals needs those capitals."""

    def __init__(self, pairs: Iterable[tuple[str, str]] = (), name: str = "the glossary") -> None:
        self._entries: dict[tuple[str, ...], dict[tuple[str, ...], str]] = {}
        for pair in pairs:
            term, translation = (" ".join(unicodedata.normalize("NFC", x).split()) for x in pair)
            if not (term and translation):
                raise UsageError(
                    f"{name} has '{term or translation}' in one language only; "
                    "complete that row, or remove it"
                )
            spellings = self._entries.setdefault(_folded(_tokens(term)), {})
            if (first := spellings.setdefault(_tokens(term), translation)) != translation:
                raise UsageError(
                    f"{name} translates '{term}' as '{first}' and as '{translation}'; keep one"
                )
        self._lengths = sorted(set(map(len, self._entries)), reverse=True)

    def __bool__(self) -> bool:
        return bool(self._entries)

    def translation_of(self, term: str) -> str | None:
        tokens = _tokens(term)
        spellings = self._entries.get(_folded(tokens), {})
        fitting = (
            translation
            for spelling, translation in spellings.items()
            if all(a == b or a.islower() or b.isupper() for a, b in zip(spelling, tokens))  # noqa: B905
        )
        return spellings.get(tokens) or next(fitting, None)

    def with_terms(self, text: str, items: Sequence[Item]) -> list[Item]:
        """The longest term wins. It may hold whole items, as `Route 66` does, but cuts none."""
        inside = places_inside(items)
        tokens, terms = list(_TOKEN.finditer(text.translate(_AS_TYPED))), list[Item]()
        folded = _folded(token[0] for token in tokens)
        for first, token in enumerate(tokens):
            if (start := token.start()) in inside or (terms and start < terms[-1].end):
                continue
            for last in (first + length for length in self._lengths):
                if last <= len(tokens) and folded[first:last] in self._entries:
                    end = tokens[last - 1].end()
                    if end not in inside and self.translation_of(text[start:end]):
                        terms.append(Item("term", text[start:end], start, end))
                        break
        covered = {place for term in terms for place in range(term.start, term.end)}
        others = (item for item in items if item.start not in covered)
        return sorted([*terms, *others], key=lambda item: item.start)

    def missing(self, terms: Sequence[Item], translation: str) -> list[Item]:
        """The terms whose translations are not there as whole words."""
        tokens, used, lost = _tokens(translation), Counter[str](), []
        for term in terms:
            wanted = self.translation_of(term.text) or ""
            forms = {_tokens(wanted), _tokens(capitalised(wanted))}
            count = sum(tokens[i : i + len(x)] == x for x in forms for i in range(len(tokens)))
            used[wanted] += 1
            if used[wanted] > count:
                lost.append(term)
        return lost
