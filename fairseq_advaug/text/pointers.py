"""Pointers: a source word of several pieces gives way to a label, which a translation may copy.

A small model loses its place among the pieces of a word that it has never seen, but it easily
passes on one symbol. Stored models depend on these labels and rules.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from fairseq_advaug.text.subwords import MARKER

# The labels are pieces that a dictionary has already: those of the bytes that UTF-8 never uses,
# and then of control characters.
_BYTES = (0xC0, 0xC1, *range(0xF5, 0x100), *range(0x01, 0x09), *range(0x0E, 0x19))

Word = tuple[str, ...]
WordLabels = Mapping[Word, str]


def labels_in(symbols: Collection[str]) -> tuple[str, ...]:
    """Those of a dictionary, if it is of BPE with pieces for bytes.

    SentencePiece leaves punctuation on a word, so the two sides would seldom share one.
    """
    labels = tuple(f"<0x{byte:02X}>{MARKER}" for byte in _BYTES)
    return labels if all(label in symbols for label in labels) else ()


def labelled(pieces: Sequence[str], labels: WordLabels) -> list[str]:
    """A source or its translation, with each of these words as its label."""
    return [piece for x in _words(pieces) for piece in ([labels[x]] if x in labels else x)]


@dataclass(frozen=True)
class Pointers:
    """Sentences are lists of pieces, without tags and without their end."""

    symbols: tuple[str, ...]  # With none, every sentence stays as it is.

    def labels(self, source: Sequence[str]) -> WordLabels:
        """In the order of the words. Once they run out, the further words keep their pieces."""
        long = dict.fromkeys(word for word in _words(source) if len(word) > 1)
        free = (each for each in self.symbols if each not in source)
        return dict(zip(long, free, strict=False))

    def spelt_out(self, output: Sequence[str], source: Sequence[str]) -> list[str]:
        """A label that points nowhere is dropped, unless it is a character of the source."""
        words: dict[str, Word] = {each: () for each in self.symbols if each not in source}
        words |= {label: word for word, label in self.labels(source).items()}
        pieces: list[str] = []
        for piece in output:
            if piece in words and pieces and _goes_on(pieces[-1]):
                pieces[-1] = pieces[-1].removesuffix(MARKER)  # Or the copy would run into it.
            pieces += words.get(piece, (piece,))
        return pieces


def _goes_on(piece: str) -> bool:
    return piece != MARKER and piece.endswith(MARKER)


def _words(pieces: Sequence[str]) -> Iterator[Word]:
    start = 0
    for end, piece in enumerate(pieces, 1):
        if end == len(pieces) or not _goes_on(piece):
            yield tuple(pieces[start:end])
            start = end
