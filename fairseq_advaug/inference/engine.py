"""Beam search from pieces to pieces: what fairseq's and CTranslate2's have in common."""

import contextlib
import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from fairseq_advaug.inference.search import Search
from fairseq_advaug.text.pointers import Pointers, labelled
from fairseq_advaug.text.tags import Tags

Pieces = list[str]

CPU_MEMORY = 2**30  # In bytes, for the search of one batch.
_SOURCE_TOKENS_A_BATCH = {"cpu": 2048, "cuda": 16_384}
_USUAL_BEAM = 5  # A wider one gets smaller batches.
_LENGTH_MARGIN = 50


class Hypothesis(NamedTuple):
    pieces: Pieces
    score: float  # Its log-probability, over its length to the power of the length penalty.
    is_cut: bool = False  # Whether the length limit ended it, and not the model.


@dataclass(frozen=True)
class Capacity:
    """How much one batch may hold."""

    device_type: str
    memory: int
    vocabulary: int
    state_width: int = 0  # The numbers that the decoder keeps for each position.

    def most_sources(self, length: int, limit: int, beam: int) -> int:
        tokens = _SOURCE_TOKENS_A_BATCH[self.device_type] * _USUAL_BEAM // max(beam, _USUAL_BEAM)
        # A step holds some four copies of its scores, and reordering the beam copies the state.
        numbers = 4 * self.vocabulary + 2 * (self.state_width * (length + limit) + length * limit)
        return min(tokens // length, self.memory // (4 * beam * numbers))


class Engine(ABC):
    def __init__(
        self,
        tags: Tags,
        max_positions: tuple[int, int],
        pointers: tuple[str, ...],
        capacity: Capacity,
    ) -> None:
        self.tags, self.max_positions, self.capacity = tags, max_positions, capacity
        self._pointers = Pointers(pointers)

    def remembering(self) -> contextlib.AbstractContextManager[None]:
        """For a caller that will translate the same text with several length penalties."""
        return contextlib.nullcontext()

    def longest_source(self, length_ratio: float = 1) -> int:
        """The most pieces for which the model has positions, in the source and in its output."""
        readable = self.max_positions[0] - len(self.tags.source([]))
        return max(1, min(readable, int(self.max_positions[1] / max(length_ratio, 1))))

    def best(self, sources: Sequence[Pieces], search: Search) -> list[Pieces]:
        found = dict(self.search(sources, search))
        return [found[position][0].pieces for position in range(len(sources))]

    def search(
        self, sources: Sequence[Pieces], search: Search, length_ratio: float = 1
    ) -> Iterator[tuple[int, list[Hypothesis]]]:
        """Each source's position and its hypotheses, the best first, as soon as it is finished."""
        pointers, lenpen = self._pointers, 1 if search.lenpen is None else search.lenpen
        tagged = [self.tags.source(labelled(each, pointers.labels(each))) for each in sources]
        for batch, limit in self._batches(tagged, search.beam, length_ratio):
            found = self._search_batch([tagged[each] for each in batch], search.beam, lenpen, limit)
            for position, own in zip(batch, found, strict=True):
                yield position, [self._bare(each, sources[position], limit) for each in own]

    def _bare(self, found: Hypothesis, source: Pieces, limit: int) -> Hypothesis:
        pieces = self.tags.strip(found.pieces)
        is_cut = len(self.tags.target(pieces)) >= limit
        if self._pointers.symbols:
            pieces = self._pointers.spelt_out(pieces, source)
        return Hypothesis(pieces, found.score, is_cut)

    def _batches(
        self, sources: Sequence[Pieces], beam: int, length_ratio: float
    ) -> Iterator[tuple[list[int], int]]:
        """Positions of sources with one limit. The longest is first, as an LSTM needs."""
        batch, limit = list[int](), 0
        for position in sorted(range(len(sources)), key=lambda each: len(sources[each])):
            length = len(sources[position])
            own = self._limit(length, length_ratio)
            is_full = len(batch) >= self.capacity.most_sources(length, own, beam)
            if batch and (is_full or own != limit):
                yield batch[::-1], limit
                batch = []
            batch.append(position)
            limit = own
        if batch:
            yield batch[::-1], limit

    def _limit(self, length: int, length_ratio: float) -> int:
        """Both libraries take one limit for a batch, so it is rounded up for sources to share."""
        limit = math.ceil(max(2, 1.5 * length_ratio) * length) + _LENGTH_MARGIN
        step = 2 ** (limit.bit_length() - 4)  # At most an eighth of it.
        return min(math.ceil(limit / step) * step, self.max_positions[1] - 1)

    @abstractmethod
    def _search_batch(
        self, sources: list[Pieces], beam: int, lenpen: float, limit: int
    ) -> list[list[Hypothesis]]:
        """Sources have their tags, and outputs may. An output has at most `limit` tokens."""
