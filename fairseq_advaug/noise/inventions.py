"""Synthetic numbers, addresses, emoji and names: what a translation passes on unchanged."""

import random
import string
from collections.abc import Callable, Sequence

_DIGIT_PATTERNS = (
    *("#", "##", "##", "###", "###", "####", "####", "#####", "######", "#######"),
    *("#.#", "##.##", "#,##", "###,##", "#,###", "##.###", "#:##", "##:##", "##%", "#/##"),
    *("##.##.####", "####-##-##", "###-####"),
)
_DOMAINS = ("com", "com", "org", "org", "net", "info", "edu", "gov", "io")
_EMOJI = [*range(0x1F300, 0x1F650), *range(0x1F680, 0x1F6C6), *range(0x1F910, 0x1F9C0), 0x2764]
_CONSONANTS, _VOWELS = "bcdfghjklmnpqrstvwxyz", "aeiou"
LONGEST_WORD = 8  # Of those that an address is made of, as each piece costs a step.

# `words` are of the corpus, in small ASCII letters. There may be none.
Invention = Callable[[random.Random, Sequence[str]], str]


def number(rng: random.Random, words: Sequence[str] = ()) -> str:
    return "".join(
        rng.choice(string.digits) if c == "#" else c for c in rng.choice(_DIGIT_PATTERNS)
    )


def _syllables(rng: random.Random, count: int) -> str:
    return "".join(
        rng.choice(_CONSONANTS)
        + rng.choice(_VOWELS)
        + rng.choice(_CONSONANTS) * (rng.random() < 0.3)
        for _ in range(count)
    )


def _label(rng: random.Random, words: Sequence[str]) -> str:
    luck = rng.random()
    if words and luck < 0.6:
        return rng.choice(words)
    return _syllables(rng, rng.randint(1, 3)) if luck < 0.85 else str(rng.randrange(10_000))


def url(rng: random.Random, words: Sequence[str]) -> str:
    def labels(joiners: str) -> str:
        second = rng.choice(joiners) + _label(rng, words) if rng.random() < 0.3 else ""
        return _label(rng, words) + second

    country = "".join(rng.choices(string.ascii_lowercase, k=2))
    host = f"{labels('-.')}.{rng.choice(_DOMAINS) if rng.random() < 0.7 else country}"
    if rng.random() < 0.1:
        return f"{labels('._')}@{host}"
    path = "".join(f"/{labels('-_')}" for _ in range(rng.choice((0, 0, 1, 1, 2))))
    if path and rng.random() < 0.3:
        path += rng.choice((".html", ".pdf", "/", f"?{_label(rng, words)}={rng.randrange(1000)}"))
    return rng.choice(("https://", "https://", "https://www.", "http://", "www.")) + host + path


def emoji(rng: random.Random, words: Sequence[str] = ()) -> str:
    return chr(rng.choice(_EMOJI))


def name(rng: random.Random, words: Sequence[str] = ()) -> str:
    return _syllables(rng, rng.randint(2, 3)).capitalize()


INVENTIONS: dict[str, Invention] = {"number": number, "url": url, "emoji": emoji, "name": name}
