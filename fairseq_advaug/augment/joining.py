"""`join`: several pairs become one, so that a model of short sentences learns to finish long ones.

The pairs are those of one batch, whose lengths are alike. So a joined batch has hardly more
padding than before, and costs about the same.
"""

import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from fairseq_advaug.augment.base import InLoader, OptionValues, Turn, register_augmentation
from fairseq_advaug.augment.batch import Batch, TokenPair
from fairseq_advaug.common.flags import setting


@register_augmentation("join")
class Join(InLoader):
    """`prob` is the share of the batches whose pairs are joined."""

    turn = Turn.JOINED_PAIRS

    @dataclass
    class Own:
        most: int = setting(4, "the most pairs that become one", low=2)

    def __init__(self, task: Any, side: str, values: OptionValues) -> None:
        super().__init__(task, side, values)
        self._texts = task.texts["source"], task.texts["target"]

    def rewrite(self, batch: Batch, rng: random.Random) -> None:
        if rng.random() < self.prob:
            batch.pairs = self.join(batch.pairs, rng)

    def join(self, pairs: Sequence[TokenPair], rng: random.Random) -> list[TokenPair]:
        """Each pair is in exactly one of those that are returned."""
        count = rng.randint(2, self.own.most)
        kinds = defaultdict(list)
        for pair in rng.sample(pairs, len(pairs)):
            kinds[self._kind(pair)].append(pair)
        return [joined for alike in kinds.values() for joined in self._in_groups(alike, count)]

    def _kind(self, pair: TokenPair) -> tuple[object, ...]:
        """Pairs of two splits may differ in direction, and a joined pair has its tags once."""
        tags = [
            (*row[: (inner := text.inner(row)).start], None, *row[inner.stop :])
            for text, row in zip(self._texts, pair[1:], strict=True)
        ]
        return self._texts[0].part_of(pair.id), *tags

    def _in_groups(self, pairs: list[TokenPair], count: int) -> list[TokenPair]:
        groups, in_last = [pairs[0]], 1
        for pair in pairs[1:]:
            if in_last < count and (longer := self._both(groups[-1], pair)):
                groups[-1], in_last = longer, in_last + 1
            else:
                groups.append(pair)
                in_last = 1
        return groups

    def _both(self, first: TokenPair, second: TokenPair) -> TokenPair | None:
        """None if the model has too few positions for it."""
        rows = [
            head[: text.inner(head).stop] + tail[text.inner(tail).start :]
            for text, head, tail in zip(self._texts, first[1:], second[1:], strict=True)
        ]
        fits = all(len(row) <= text.longest for row, text in zip(rows, self._texts, strict=True))
        return TokenPair(first.id, *rows) if fits else None
