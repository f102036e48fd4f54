"""One side's tokens as text, and text as tokens, for the augmentations that work on text."""

import bisect
import itertools
from collections.abc import Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from fairseq import utils
from fairseq.data import ConcatDataset

from fairseq_advaug.corpus.binary import part_name
from fairseq_advaug.corpus.codec import Codec
from fairseq_advaug.corpus.record import Record

_SAMPLED_SENTENCES = 10_000
_REMEMBERED_SENTENCES = 100_000


class SideText:
    def __init__(self, task: Any, side: str) -> None:
        self._task, self._side = task, side
        self._dictionary = getattr(task, f"{side}_dictionary")
        self.unk: int = self._dictionary.unk()
        self.longest: int = task.max_positions()[side == "target"]
        self._is_text: list[bool] = task.vocabularies[side].ordinary.tolist()
        self._remembered_text = lru_cache(_REMEMBERED_SENTENCES)(self._decode)
        self._remembered_body = lru_cache(_REMEMBERED_SENTENCES)(self._find_body)

    @cached_property
    def codec(self) -> Codec:
        """Opened on first use, as subword sampling needs no record of `prepare`."""
        cfg = self._task.cfg
        return Codec(Path(utils.split_paths(cfg.data)[0]), getattr(cfg, f"{self._side}_lang"))

    @cached_property
    def sample(self) -> list[str]:
        """Training sentences, spread evenly. Those of the other side are their translations."""
        sentences = self._task.training_sentences(self._side, _SAMPLED_SENTENCES)
        rows = (each.tolist() for each in sentences)
        return [self.body_text(row) or "" for row in rows]

    @cached_property
    def _sentences(self) -> Any:
        pairs = self._task.dataset(self._task.cfg.train_subset)
        return pairs.src if self._side == "source" else pairs.tgt

    @cached_property
    def _ends_of_parts(self) -> list[int]:
        """The parts are the splits train, train1 and so on, which may differ in direction."""
        parts = self._sentences
        while not isinstance(parts, ConcatDataset) and hasattr(parts, "dataset"):
            parts = parts.dataset
        return parts.cumulative_sizes if isinstance(parts, ConcatDataset) else [len(parts)]

    def part_of(self, id: int) -> int:
        return bisect.bisect(self._ends_of_parts, id)

    def is_synthetic(self, part: int) -> bool:
        splits = Record.load(Path(utils.split_paths(self._task.cfg.data)[0])).splits
        return "synthetic" in splits.get(part_name(self._task.cfg.train_subset, part), {})

    def samples_by_part(self, most: int) -> list[list[str]]:
        """As `sample`, with up to so many sentences of each part."""
        samples = []
        for start, end in itertools.pairwise([0, *self._ends_of_parts]):
            ids = range(start, end, -((start - end) // most) or 1)
            rows = (self._sentences[each].tolist() for each in ids)
            samples.append([self.body_text(row) or "" for row in rows])
        return samples

    def stretches(self, tokens: Sequence[int]) -> list[slice]:
        """What lies between tags, protected tokens and special symbols."""
        stops = [
            -1,
            *(i for i, token in enumerate(tokens) if not self._is_text[token]),
            len(tokens),
        ]
        return [slice(a + 1, b) for a, b in itertools.pairwise(stops) if a + 1 < b]

    def body(self, tokens: list[int]) -> slice:
        return self._remembered_body(tuple(tokens))

    def body_text(self, tokens: list[int]) -> str | None:
        return self.text(tokens[self.body(tokens)])

    def _find_body(self, tokens: Sequence[int]) -> slice:
        return max(self.stretches(tokens), key=lambda x: x.stop - x.start, default=slice(0, 0))

    def inner(self, tokens: list[int]) -> slice:
        """All but the tags and special symbols at the two ends."""
        places = [i for i, token in enumerate(tokens) if self._is_text[token]]
        return slice(places[0], places[-1] + 1) if places else slice(0, 0)

    def text(self, tokens: list[int]) -> str | None:
        """None if a token is <unk>, whose text is lost."""
        return self._remembered_text(tuple(tokens))

    def _decode(self, tokens: tuple[int, ...]) -> str | None:
        if self.unk in tokens:
            return None
        symbols = self._dictionary.symbols
        return self.codec.original(" ".join([symbols[token] for token in tokens]))

    def tokens(self, text: str) -> list[int] | None:
        """None if the text happens to spell a protected token, which nothing may add."""
        pieces = self.codec.pieces(text)
        tokens = list(map(self._dictionary.indices.get, pieces, itertools.repeat(self.unk)))
        return tokens if all(map(self._is_text.__getitem__, tokens)) else None
