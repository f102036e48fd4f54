"""One side's tokens as text, and text as tokens, for the augmentations that work on text."""

import itertools
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from fairseq import utils

from fairseq_advaug.corpus.codec import Codec

_SAMPLED_SENTENCES = 10_000
_REMEMBERED_SENTENCES = 100_000


class SideText:
    def __init__(self, task: Any, side: str) -> None:
        self._task, self._side = task, side
        self._dictionary = getattr(task, f"{side}_dictionary")
        self._is_text: list[bool] = task.vocabularies[side].ordinary.tolist()
        self._remembered_text = lru_cache(_REMEMBERED_SENTENCES)(self._decode)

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
        return [self.text(row[self.body(row)]) or "" for row in rows]

    def stretches(self, tokens: list[int]) -> list[slice]:
        """What lies between tags, protected tokens and special symbols."""
        stops = [
            -1,
            *(i for i, token in enumerate(tokens) if not self._is_text[token]),
            len(tokens),
        ]
        return [slice(a + 1, b) for a, b in itertools.pairwise(stops) if a + 1 < b]

    def body(self, tokens: list[int]) -> slice:
        return max(self.stretches(tokens), key=lambda x: x.stop - x.start, default=slice(0, 0))

    def text(self, tokens: list[int]) -> str | None:
        """None if a token is <unk>, whose text is lost."""
        return self._remembered_text(tuple(tokens))

    def _decode(self, tokens: tuple[int, ...]) -> str | None:
        if self._dictionary.unk() in tokens:
            return None
        symbols = self._dictionary.symbols
        return self.codec.original(" ".join([symbols[token] for token in tokens]))

    def tokens(self, text: str) -> list[int] | None:
        """None if the text happens to spell a protected token, which nothing may add."""
        indices, unk = self._dictionary.indices, self._dictionary.unk()
        tokens = [indices.get(piece, unk) for piece in self.codec.pieces(text)]
        return tokens if all(map(self._is_text.__getitem__, tokens)) else None
