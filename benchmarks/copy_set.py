"""A test set in which each pair has one synthetic number or URL, the same on both sides.

It shares no code with the augmentation `copy`, so that a model cannot pass by knowing that
generator. The sentences are Multi30k's, in German and English.
"""

import random
import re
from collections.abc import Sequence

Pair = tuple[str, str]

_NUMERALS = {"zwei": "two", "drei": "three", "vier": "four", "fünf": "five"}
_FRAMES = {
    "number": [
        ("{s} im Jahr {x}.", "{s} in {x}."),
        ("{s} (Foto {x}).", "{s} (photo {x})."),
        ("{x}: {s}.", "{x}: {s}."),
    ],
    "url": [
        ("{s}. {x}", "{s}. {x}"),
        ("{s}, siehe {x}.", "{s}, see {x}."),
        ("{x} {s}.", "{x} {s}."),
    ],
}


def _number(rng: random.Random) -> str:
    return str(rng.randrange(10 ** (digits := rng.randint(1, 4)), 10 ** (digits + 1)))


def _url(rng: random.Random, words: Sequence[str]) -> str:
    host = "".join(rng.sample(words, rng.randint(1, 2))) + rng.choice((".de", ".com", ".org"))
    path = rng.choice(("", f"/{rng.choice(words)}", f"/{rng.choice(words)}/{_number(rng)}"))
    return rng.choice(("https://", "https://www.", "www.")) + host + path


def _counted(pair: Pair, number: str) -> Pair | None:
    """The pair with the number in place of a numeral that both sides have."""
    for numerals in _NUMERALS.items():
        sides = [
            re.subn(rf"(?i)\b{x}\b", number, side) for x, side in zip(numerals, pair, strict=True)
        ]
        if all(count == 1 for _, count in sides):
            return sides[0][0], sides[1][0]
    return None


def with_items(pairs: Sequence[Pair], training_text: str) -> list[Pair]:
    """Even lines get a number, and odd ones a URL. `training_text` has none of them."""
    rng, found = random.Random(1), []
    words = sorted(
        {word for _, english in pairs for word in re.findall(r"\b[a-z]{3,9}\b", english)}
    )
    for index, pair in enumerate(pairs):
        kind, item = "url" if index % 2 else "number", ""
        while item in training_text:
            item = _url(rng, words) if kind == "url" else _number(rng)
        frames = zip(rng.choice(_FRAMES[kind]), pair, strict=True)
        source, target = (frame.format(s=side.rstrip(". "), x=item) for frame, side in frames)
        found.append((kind == "number" and _counted(pair, item)) or (source, target))
    return found
