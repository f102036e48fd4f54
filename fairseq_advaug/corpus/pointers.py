"""Pointers: each source word of several pieces gets a label, by which a translation can copy it.

A small model loses its place among the pieces of a word that it has never seen, but it easily
passes on one symbol. Stored models depend on these labels and rules.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from fairseq_advaug.corpus.casing import MARKS
from fairseq_advaug.corpus.subwords import MARKER, WORD_START

# The labels are pieces that a dictionary has already: those of the bytes that UTF-8 never uses,
# and then of control characters.
_BYTES = (0xC0, 0xC1, *range(0xF5, 0x100), *range(0x01, 0x09), *range(0x0E, 0x19))

Word = tuple[str, ...]
Labels = Mapping[Word, str]


def labels_in(symbols: Collection[str]) -> tuple[str, ...]:
    """Those of a dictionary. It has none if it has no pieces for bytes."""
    for ending in (MARKER, ""):
        labels = tuple(f"<0x{byte:02X}>{ending}" for byte in _BYTES)
        if all(label in symbols for label in labels):
            return labels
    return ()


@dataclass(frozen=True)
class Pointers:
    """Sentences are lists of pieces, without tags and without their end."""

    symbols: tuple[str, ...]  # With none, every sentence stays as it is.

    def labels(self, source: Sequence[str], room: int) -> Labels:
        """In the order of the words. There are none if the source would outgrow `room`."""
        long = [word for word in self._words(source) if len(word) > 1] if self.symbols else []
        if len(source) + len(long) > room:
            return {}
        free = (each for each in self.symbols if each not in source)
        return dict(zip(dict.fromkeys(long), free, strict=False))

    def labelled(self, source: Sequence[str], labels: Labels) -> list[str]:
        """The pieces stay behind their label, so the model may still translate them."""
        return self._replaced(source, {word: (label, *word) for word, label in labels.items()})

    def pointing(self, target: Sequence[str], labels: Labels) -> list[str]:
        return self._replaced(target, {word: (label,) for word, label in labels.items()})

    def spelt_out(self, output: Sequence[str], source: Sequence[str], labels: Labels) -> list[str]:
        """A label that points nowhere is dropped, unless it is a character of the source."""
        words: dict[str, Word] = {each: () for each in self.symbols if each not in source}
        words |= {label: word for word, label in labels.items()}
        pieces: list[str] = []
        for piece in output:
            if piece in words and pieces and self._goes_on(pieces[-1]):
                pieces[-1] = pieces[-1].removesuffix(MARKER)  # Or the copy would run into it.
            pieces += words.get(piece, (piece,))
        return pieces

    def _replaced(self, pieces: Sequence[str], new: Mapping[Word, Word]) -> list[str]:
        words = self._words(pieces) if new else [tuple(pieces)]
        return [piece for word in words for piece in new.get(word, word)]

    def _goes_on(self, piece: str) -> bool:
        return piece != MARKER and piece.endswith(MARKER)

    def _words(self, pieces: Sequence[str]) -> Iterator[Word]:
        is_bpe, start = self.symbols[0].endswith(MARKER), 0
        for end, piece in enumerate(pieces, 1):
            following = pieces[end] if end < len(pieces) else None
            if following is None or (
                not self._goes_on(piece)
                if is_bpe
                else following in MARKS or following.startswith(WORD_START)
            ):
                yield tuple(pieces[start:end])
                start = end
