"""A batch as lists of tokens, which the data loader's augmentations rewrite one after another."""

import random
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from fairseq_advaug.augment.texts import SideText

Rows = list[list[int]]


class TokenPair(NamedTuple):
    id: int  # In the training data. A joined pair has that of its first part.
    source: list[int]
    target: list[int]


@dataclass
class Batch:
    source: SideText
    target: SideText
    pairs: list[TokenPair]
    counts: dict[str, int] = field(default_factory=lambda: {"changed": 0})  # For the log.
    # Noise is collected first, so that a source becomes text, and pieces again, only once.
    text_noises: list[Callable[[str, random.Random], str]] = field(default_factory=list)
    token_noises: list[Callable[[list[int], random.Random], list[int]]] = field(
        default_factory=list
    )
    noisy: Rows | None = None

    def texts(self, pair: TokenPair) -> tuple[str, str] | None:
        """Of its two bodies. None if one is empty, or has lost a word to <unk>."""
        first, second = self.source.body_text(pair.source), self.target.body_text(pair.target)
        return (first, second) if first and second else None

    def edited(self, pair: TokenPair, edit: Callable[[str, str], tuple[str, str]]) -> TokenPair:
        """It stays as it is if a side would get too long, or could not spell its new text."""
        if (before := self.texts(pair)) is None or (texts := edit(*before)) == before:
            return pair
        sides, rows, new = (self.source, self.target), (pair.source, pair.target), []
        for side, row, text in zip(sides, rows, texts, strict=True):
            body, tokens = side.body(row), side.tokens(text) or []
            new.append([*row[: body.start], *tokens, *row[body.stop :]])
            if not tokens or side.unk in tokens or len(new[-1]) > side.longest:
                return pair
        return TokenPair(pair.id, *new)

    def count_changes(self, sources: Rows) -> None:
        """Note how many of the pairs' source tokens are missing from these."""
        self.counts["changed"] += sum(
            sum(token not in kept for token in pair.source)
            for pair, new in zip(self.pairs, sources, strict=True)
            if pair.source is not new and (kept := set(new))
        )

    def noisy_sources(self, rng: random.Random) -> Rows:
        if self.noisy is None:
            self.noisy = [self._with_noise(pair.source, rng) for pair in self.pairs]
            self.count_changes(self.noisy)
        return self.noisy

    def _with_noise(self, row: list[int], rng: random.Random) -> list[int]:
        noisy = row.copy()
        for stretch in reversed(self.source.stretches(row)):
            noisy[stretch] = self._altered(row[stretch], rng)
        return row if noisy == row or len(noisy) > self.source.longest else noisy

    def _altered(self, tokens: list[int], rng: random.Random) -> list[int]:
        if self.text_noises and (clean := self.source.text(tokens)):
            text = clean
            for alter in self.text_noises:
                text = alter(text, rng)
            tokens = tokens if text == clean else self.source.tokens(text) or tokens
        for segment in self.token_noises:
            tokens = segment(tokens, rng)
        return tokens
