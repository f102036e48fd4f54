"""`pointers`: the model learns to copy a source word by its label (see corpus/pointers.py)."""

import random
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fairseq import utils

from fairseq_advaug.augment.base import InLoader, register_augmentation
from fairseq_advaug.augment.joining import Pair
from fairseq_advaug.common.flags import setting
from fairseq_advaug.corpus.pointers import Pointers, labels_in
from fairseq_advaug.corpus.pretrained.description import is_pretrained
from fairseq_advaug.errors import UsageError


@register_augmentation("pointers")
class Pointing(InLoader):
    options = ("side",)

    @dataclass
    class Own:
        # fairseq's own validation and fairseq-generate give the model no labels.
        plain: float = setting(0.1, "the share of the pairs that get no labels", high=0.9)

    def __init__(self, task: Any, side: str) -> None:
        super().__init__(task, side)
        self._dictionary, self._texts = task.source_dictionary, task.texts
        self._pointers = Pointers(labels_in(self._dictionary.indices))
        if is_pretrained(Path(utils.split_paths(task.cfg.data)[0])):
            raise UsageError("--augment pointers does not fit a pretrained model; leave it out")
        if self._dictionary != task.target_dictionary or not self._pointers.symbols:
            raise UsageError(
                "--augment pointers needs one dictionary for both languages, with pieces for "
                "bytes; prepare with --joined-dictionary and the default --fallback"
            )
        self._room = task.max_positions()[0]

    def point(self, pair: Pair, noisy: list[int], rng: random.Random) -> tuple[Pair, list[int]]:
        """The labels follow the noisy source. The target uses those that both sources have."""
        if rng.random() < self.own.plain:
            return pair, noisy
        rows, sides = (noisy, pair.source, pair.target), ("source", "source", "target")
        inners = [self._texts[side].inner(row) for side, row in zip(sides, rows, strict=True)]
        symbols, indices, pointers = (
            self._dictionary.symbols,
            self._dictionary.indices,
            self._pointers,
        )
        seen, clean, target = (
            [symbols[token] for token in row[inner]]
            for row, inner in zip(rows, inners, strict=True)
        )
        room = self._room - (len(noisy) - len(seen))
        labels, of_clean = pointers.labels(seen, room), pointers.labels(clean, room)
        shared = {word: label for word, label in labels.items() if word in of_clean}
        pieces = (
            pointers.labelled(seen, labels),
            pointers.labelled(clean, shared),
            pointers.pointing(target, shared),
        )
        noisy, *new = (
            [*row[: inner.start], *(indices[piece] for piece in own), *row[inner.stop :]]
            for row, inner, own in zip(rows, inners, pieces, strict=True)
        )
        return Pair(pair.id, *new), noisy
