"""`copy`: both sides of a pair get the same synthetic number, URL, emoji or name."""

import itertools
import operator
import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import regex

from fairseq_advaug.augment.base import InLoader, OptionValues, Turn, register_augmentation
from fairseq_advaug.augment.batch import Batch
from fairseq_advaug.common.flags import setting
from fairseq_advaug.errors import UsageError
from fairseq_advaug.noise.edits import WORD
from fairseq_advaug.noise.inventions import INVENTIONS, LONGEST_WORD, Invention
from fairseq_advaug.text.languages import IDEOGRAPH

# A word with no more than punctuation between it and the next space, so never part of an address.
_WHOLE_WORD = regex.compile(rf"{IDEOGRAPH.pattern}|(?<!\S)(?:{WORD.pattern})(?=\p{{P}}*(?!\S))")
_MOST_COUNTED_WORDS = 40  # Of a sentence, as the count of pairs grows with the square.
_LEAST_DICE, _LEAST_MEETINGS = 0.4, 2
_AT_AN_EDGE, _IN_BRACKETS = 0.3, 0.1


def translations_of_words(sources: Sequence[str], targets: Sequence[str]) -> dict[str, str]:
    """For the source words that clearly have one, the target word that goes with it (Dice).

    `text.alignment` finds more of them, but takes three to five times as long at each start.
    """
    alone: list[Counter[str]] = [Counter(), Counter()]
    together: Counter[tuple[str, ...]] = Counter()
    for pair in zip(sources, targets, strict=True):
        sides = [set(_WHOLE_WORD.findall(text.lower())[:_MOST_COUNTED_WORDS]) for text in pair]
        together.update(itertools.product(*sides))
        for counts, words in zip(alone, sides, strict=True):
            counts.update(words)
    ranked = sorted(
        (dice, source, target)
        for (source, target), count in together.items()
        if count >= _LEAST_MEETINGS
        and (dice := 2 * count / (alone[0][source] + alone[1][target])) >= _LEAST_DICE
    )
    return {source: target for _, source, target in ranked}


@register_augmentation("copy")
class Copy(InLoader):
    """The item goes beside two words that translate each other, or at both sentences' edge."""

    turn = Turn.COPIED_ITEMS

    @dataclass
    class Own:
        items: str = setting("+".join(INVENTIONS), "what is put in, joined by +")

    def __init__(self, task: Any, side: str, values: OptionValues) -> None:
        super().__init__(task, side, values)
        if not set(names := self.own.items.split("+")) <= set(INVENTIONS):
            raise UsageError(f"--augment: copy:items= takes some of {', '.join(INVENTIONS)}")
        self.inventions = [INVENTIONS[name] for name in names]
        sources, targets = (task.texts[each].sample for each in ("source", "target"))
        self.translations = translations_of_words(sources, targets)
        words = {word for text in (*sources, *targets) for word in text.lower().split()}
        self.words = sorted(
            w for w in words if w.isascii() and w.isalpha() and len(w) <= LONGEST_WORD
        )

    def rewrite(self, batch: Batch, rng: random.Random) -> None:
        # One kind of item for the batch, or each batch would be padded to the length of a URL.
        insert = partial(self.insert, invent=rng.choice(self.inventions), rng=rng)
        pairs = [batch.edited(x, insert) if rng.random() < self.prob else x for x in batch.pairs]
        batch.counts["copies"] = sum(map(operator.ne, batch.pairs, pairs))
        batch.pairs = pairs

    def insert(
        self, source: str, target: str, invent: Invention, rng: random.Random
    ) -> tuple[str, str]:
        item = invent(rng, self.words)
        item = f"({item})" if rng.random() < _IN_BRACKETS else item
        anchors = [] if rng.random() < _AT_AN_EDGE else self._anchors(source, target)
        spans = rng.choice(anchors) if anchors else ((0, len(source)), (0, len(target)))
        after = rng.random() < 0.5
        return _beside(source, spans[0], item, after), _beside(target, spans[1], item, after)

    def _anchors(self, source: str, target: str) -> list[tuple[tuple[int, int], ...]]:
        """The places of words that translate each other, and that each occur once."""
        in_source, in_target = map(_single_words, (source, target))
        return [
            (span, in_target[other])
            for word, span in in_source.items()
            if (other := self.translations.get(word)) in in_target
        ]


def _single_words(text: str) -> dict[str, tuple[int, int]]:
    found = [(match[0].lower(), match.span()) for match in _WHOLE_WORD.finditer(text)]
    counts = Counter(word for word, _ in found)
    return {word: span for word, span in found if counts[word] == 1}


def _beside(text: str, span: tuple[int, int], item: str, after: bool) -> str:
    head, tail = text[: span[after]].rstrip(), text[span[after] :]
    # Punctuation stays close, but a Chinese word must not run into the item.
    gap = " " if not after or tail[:1].isalpha() else ""
    return f"{head} {item}{gap}{tail}".strip()
