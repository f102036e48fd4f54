"""Gets addresses and long numbers through a model that can copy only short ones."""

import random
from collections.abc import Callable, Sequence

from regex import Match

from fairseq_advaug.noise.verbatim import ITEM, identity, items

Translate = Callable[[list[str]], list[str]]

_ATTEMPTS = 3
_LONGEST_SHORT_NUMBER = 2  # In digits. Such a number may rightly become a word.
# A small model loses its place in a repeated digit, and may spell out a low or a round number.
_STAND_INS = [f"{tens}{ones}" for tens in range(2, 10) for ones in range(1, 10) if tens != ones]


def _long_items(line: str) -> list[Match[str]]:
    return [x for x in ITEM.finditer(line) if len(identity(x)) > _LONGEST_SHORT_NUMBER]


def lacks_an_item(source: str, translation: str) -> bool:
    lost = items(source) - items(translation)
    return any(len(item) > _LONGEST_SHORT_NUMBER for item in lost)


def _with_stand_ins(source: str, attempt: int) -> tuple[str, dict[str, str]]:
    """The line, and what each stand-in in it replaces. They depend on no other line."""
    taken = items(source)
    free = [each for each in _STAND_INS if each not in taken]
    random.Random(attempt).shuffle(free)
    pairs = list(zip(free, _long_items(source), strict=False))
    for stand_in, match in reversed(pairs):
        source = source[: match.start()] + stand_in + source[match.end() :]
    return source, {stand_in: match[0] for stand_in, match in pairs}


def _restored(translation: str, originals: dict[str, str]) -> str | None:
    found = items(translation)
    if any(found[stand_in] != 1 for stand_in in originals):
        return None
    return ITEM.sub(lambda match: originals.get(identity(match), match[0]), translation)


def mended(sources: Sequence[str], translations: Sequence[str], translate: Translate) -> list[str]:
    """A translation is replaced only if it lacks an item, and only by one that lacks none."""
    best = list(translations)
    for attempt in range(_ATTEMPTS):
        tries = {
            place: _with_stand_ins(source, attempt)
            for place, source in enumerate(sources)
            if lacks_an_item(source, best[place])
        }
        outputs = translate([line for line, _ in tries.values()])
        for (place, (_, originals)), output in zip(tries.items(), outputs, strict=True):
            restored = _restored(output, originals)
            if restored and not lacks_an_item(sources[place], restored):
                best[place] = restored
    return best
