"""The kinds of noise in typed text, for training and for `fairseq-advaug noise` alike."""

import random
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import regex

from fairseq_advaug.errors import UsageError
from fairseq_advaug.noise import edits
from fairseq_advaug.noise.edits import WORD, Variants, drops, slips, swaps
from fairseq_advaug.noise.keyboards import keyboard
from fairseq_advaug.noise.verbatim import protected_spans, touches

PUNCTUATION = regex.compile(r"\p{P}")
EDITS = ("key", "swap", "drop", "insert", "repeat", "replace")
FIRST_EDITS = EDITS[:3]  # Stored test sets rest on `noise typos` having just these, in this order.


@dataclass
class Tally:
    units: int = 0  # Words, or punctuation marks.
    eligible: int = 0  # Those that this kind of noise can alter.
    changed: int = 0


@dataclass(frozen=True)
class Kind:
    """Each unit is altered with some probability, by one of the edits that can alter it."""

    unit: regex.Pattern[str]
    edits: Sequence[Variants]

    def alter(
        self, lines: Iterable[str], rate: float, seed: int, tally: Tally, min_letters: int = 1
    ) -> Iterator[str]:
        """For a test set: it counts, and a seed gives the same text in every release."""
        rng = random.Random()
        protected: list[tuple[int, int]] = []

        def replacement(match: regex.Match[str]) -> str:
            word = match[0]
            choices = [_others(edit, word) for edit in self.edits]
            choices = [each for each in choices if each and len(word.rstrip()) >= min_letters]
            is_free = not touches(match, protected)
            tally.units += 1
            tally.eligible += bool(choices) and is_free
            if not choices or rng.random() >= rate:
                return word
            tally.changed += is_free
            # Drawn for a protected unit too, so that protection moves no other unit's noise.
            variant = rng.choice(rng.choice(choices))
            return variant if is_free else word

        for number, line in enumerate(lines):
            # So that editing one line leaves the others' noise alone.
            rng.seed(f"{seed} {number}")
            protected = protected_spans(line)
            yield " ".join(self.unit.sub(replacement, line).split())

    def can_alter(self, lines: Iterable[str]) -> bool:
        rng = random.Random(0)
        return any(self.alter_quickly(line, 1, rng) != line for line in lines)

    def alter_quickly(self, line: str, rate: float, rng: random.Random) -> str:
        """For training: the same chances, but only the units that were picked are looked at."""
        protected = protected_spans(line)

        def replacement(match: regex.Match[str]) -> str:
            word = match[0]
            if rng.random() >= rate or (protected and touches(match, protected)):
                return word
            untried = list(self.edits)
            while untried:
                if variants := _others(untried.pop(int(rng.random() * len(untried))), word):
                    return rng.choice(variants)
            return word

        return self.unit.sub(replacement, line)


def _others(edit: Variants, word: str) -> Sequence[str]:
    """An edit that builds its variants on demand never offers the word itself."""
    variants = edit(word)
    return [each for each in variants if each != word] if isinstance(variants, list) else variants


def typos(names: Sequence[str], layout: str, text: Iterable[str], flag: str) -> Kind:
    """Inserted and replacing letters are those of `text`. `flag` is what gave the edits' names."""
    if not names or not set(names) <= set(EDITS):
        raise UsageError(f"{flag} takes some of {', '.join(EDITS)}, not '{' '.join(names)}'")
    alphabet = edits.alphabet_of(text) if {"insert", "replace"} & set(names) else []
    made: dict[str, Variants] = {
        "key": slips(keyboard(layout)),
        "swap": swaps,
        "drop": drops,
        "insert": edits.insertions(alphabet),
        "repeat": edits.repeats,
        "replace": edits.replacements(alphabet),
    }
    return Kind(WORD, [made[name] for name in EDITS if name in names])


# Those that need no settings.
KINDS = {
    "swap-letters": Kind(WORD, [swaps]),
    "drop-letters": Kind(WORD, [drops]),
    "lowercase": Kind(WORD, [lambda word: [word.lower()]]),
    "uppercase": Kind(WORD, [lambda word: [word.upper()]]),
    "diacritics": Kind(WORD, [edits.without_diacritics]),
    "punctuation": Kind(PUNCTUATION, [lambda _: [""]]),
    "spacing": Kind(
        regex.compile(rf"(?:{WORD.pattern})(?: (?=\p{{L}}))?"), [edits.splits, edits.joins]
    ),
}
TITLE_CASE = Kind(WORD, [lambda word: [word.capitalize()]])
