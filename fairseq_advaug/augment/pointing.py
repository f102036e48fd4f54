"""`pointers`: the model learns to copy a source word by its label (see text/pointers.py)."""

import random
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fairseq import utils

from fairseq_advaug.augment.base import InLoader, OptionValues, Turn, register_augmentation
from fairseq_advaug.augment.batch import Batch, TokenPair
from fairseq_advaug.common.flags import setting
from fairseq_advaug.errors import UsageError
from fairseq_advaug.pretrained.description import is_pretrained
from fairseq_advaug.text.pointers import Pointers, WordLabels, labelled, labels_in


@register_augmentation("pointers")
class Pointing(InLoader):
    options = ("side",)
    turn = Turn.POINTERS

    @dataclass
    class Own:
        # fairseq's own validation and fairseq-generate give the model no labels.
        plain: float = setting(0.1, "the share of the pairs that get no labels", high=0.9)

    def __init__(self, task: Any, side: str, values: OptionValues) -> None:
        super().__init__(task, side, values)
        self._dictionary, self._texts = task.source_dictionary, task.texts
        self._pointers = Pointers(labels_in(self._dictionary.indices))
        if is_pretrained(Path(utils.split_paths(task.cfg.data)[0])):
            raise UsageError("--augment pointers does not fit a pretrained model; leave it out")
        if self._dictionary != task.target_dictionary or not self._pointers.symbols:
            raise UsageError(
                "--augment pointers needs one BPE dictionary for both languages, with pieces for "
                "bytes; prepare with --joined-dictionary, and without --sentencepiece or --fallback"
            )

    def rewrite(self, batch: Batch, rng: random.Random) -> None:
        sources = batch.noisy_sources(rng)
        both = [self.point(*each, rng) for each in zip(batch.pairs, sources, strict=True)]
        batch.pairs, batch.noisy = [pair for pair, _ in both], [row for _, row in both]

    def point(
        self, pair: TokenPair, noisy: list[int], rng: random.Random
    ) -> tuple[TokenPair, list[int]]:
        """The labels follow the noisy source. The pair gets those of the words that it has too."""
        if rng.random() < self.own.plain:
            return pair, noisy
        labels = self._pointers.labels(self._pieces(noisy, "source"))
        of_clean = self._pointers.labels(self._pieces(pair.source, "source"))
        shared = {word: label for word, label in labels.items() if word in of_clean}
        source = self._labelled(pair.source, "source", shared)
        target = self._labelled(pair.target, "target", shared)
        return TokenPair(pair.id, source, target), self._labelled(noisy, "source", labels)

    def _pieces(self, row: list[int], side: str) -> list[str]:
        return [self._dictionary.symbols[token] for token in row[self._texts[side].inner(row)]]

    def _labelled(self, row: list[int], side: str, labels: WordLabels) -> list[int]:
        inner, pieces = self._texts[side].inner(row), labelled(self._pieces(row, side), labels)
        return [*row[: inner.start], *map(self._dictionary.index, pieces), *row[inner.stop :]]
