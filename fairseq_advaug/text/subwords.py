"""Words to pieces and back, through subword-nmt or SentencePiece."""

import io
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import sentencepiece
from subword_nmt.apply_bpe import BPE

from fairseq_advaug.text.reversible import UNUSUAL_GAP

MARKER = "@@"  # Ends a BPE piece that its word goes on after. Alone, it stands for UNUSUAL_GAP.
WORD_START = "▁"  # Starts SentencePiece's first piece of a word.
CODES_HEADER = "#version: 0.2\n"
# Text that fairseq would take for the BPE marker or for one of its special symbols.
RESERVED = re.compile(r"@@|<(?:/?s|pad|unk)>")
BYTE_PIECE = re.compile(r"<0x([0-9A-F]{2})>(?:@@)?")
BYTES = 256
_MOST_CACHED_WORDS = 100_000
_LONGEST_CACHED_WORD = 40  # In a script without spaces, a word may be a whole sentence.


@dataclass(frozen=True)
class _Escapes:
    """The first character of reserved text becomes a character reference, such as `&#60;`.

    So does the `&` of text that looks like one of these references, which makes it reversible.
    """

    reserved: re.Pattern[str]
    reference: re.Pattern[str]

    @classmethod
    def of(cls, reserved: str, first_characters: str) -> "_Escapes":
        reference = f"&#({'|'.join(str(ord(each)) for each in '&' + first_characters)});"
        return cls(re.compile(f"(?={reserved}|{reference})."), re.compile(reference))

    def apply(self, words: Iterable[str]) -> list[str]:
        return [
            MARKER if word == UNUSUAL_GAP else self.reserved.sub(lambda m: f"&#{ord(m[0])};", word)
            for word in words
        ]

    def undo(self, word: str) -> str:
        return self.reference.sub(lambda match: chr(int(match[1])), word)


# By whether the folder has byte pieces. One without them may be older than the further escapes.
ESCAPES = {
    False: _Escapes.of(RESERVED.pattern, "<@"),
    True: _Escapes.of(
        rf"{RESERVED.pattern}|<0x[0-9A-F]{{2}}>|</w>|{WORD_START}", f"<@{WORD_START}"
    ),
}
NO_ESCAPES = _Escapes(re.compile("(?!)"), re.compile("(?!)"))


def words_of(line: str) -> list[str]:
    """Undoes " ".join(words), which `split()` would not: it drops each UNUSUAL_GAP."""
    return line.split(" ") if line else []


class Segmenter:
    """Given the `known` pieces of a dictionary, it splits any other piece further."""

    def __init__(self, known: Collection[str] | None, byte_pieces: bool) -> None:
        self._known, self._byte_pieces = known, byte_pieces
        self._escapes = ESCAPES[byte_pieces]
        self._longest = max(map(len, known or " "))
        self._remembered: dict[str, list[str]] = {}

    def split(self, words: list[str]) -> list[str]:
        """No piece spans two words, so each word's pieces can be remembered."""
        remembered = self._remembered
        if len(remembered) > _MOST_CACHED_WORDS:
            remembered.clear()
        pieces = []
        for word in words:
            if (own := remembered.get(word)) is None:
                own = self._split([word])
                if len(word) <= _LONGEST_CACHED_WORD:
                    remembered[word] = own
            pieces += own
        return pieces

    def _split(self, words: list[str]) -> list[str]:
        pieces = self._segment(self._escapes.apply(words))
        if (known := self._known) is None:
            return pieces
        return [
            part
            for piece in pieces
            for part in ([piece] if piece in known else self._respell(piece, known))
        ]

    def join(self, pieces: list[str]) -> list[str]:
        """Takes any pieces that a model may emit, even bytes that are no text."""
        text = b"".join(map(self._spelling, pieces)).decode(errors="replace").replace("\0", "")
        return [
            UNUSUAL_GAP if word == MARKER and self._byte_pieces else self._escapes.undo(word)
            for word in text.split()
        ]

    def spare_pieces(self, seen: Collection[str]) -> list[str]:
        """What a dictionary needs, beside the pieces `seen` in training, to spell any text."""
        raise NotImplementedError

    def can_make(self, piece: str) -> bool:
        raise NotImplementedError

    def _segment(self, words: list[str]) -> list[str]:
        raise NotImplementedError

    def _respell(self, piece: str, known: Collection[str]) -> Iterable[str]:
        raise NotImplementedError

    def _spelling(self, piece: str) -> bytes:
        raise NotImplementedError


def fewest_parts(
    text: str, known: Collection[str], longest: int, inner: str, last: str
) -> list[str]:
    """Known parts, each with its suffix, and a single character where none will do."""
    # For each position: how many unknown parts and parts follow it, and the first one's end.
    best = {len(text): (0, 0, 0)}

    def part(start: int, end: int) -> str:
        return text[start:end] + (inner if end < len(text) else last)

    for start in reversed(range(len(text))):
        best[start] = min(
            (best[end][0] + (part(start, end) not in known), best[end][1] + 1, end)
            for end in range(start + 1, min(start + longest, len(text)) + 1)
            if end == start + 1 or part(start, end) in known
        )
    parts, start = [], 0
    while start < len(text):
        parts.append(part(start, best[start][2]))
        start = best[start][2]
    return parts


class BPESegmenter(Segmenter):
    """Applies a codes file. One without merges leaves words whole.

    A byte's piece never ends its word, except that of the space, so 256 of them are enough.
    """

    def __init__(self, path: Path, known: Collection[str] | None, byte_pieces: bool) -> None:
        super().__init__(known, byte_pieces)
        codes = path.read_text(encoding="utf-8")
        self._bpe = None if codes == CODES_HEADER else BPE(io.StringIO(codes))

    def spare_pieces(self, seen: Collection[str]) -> list[str]:
        characters = {character for piece in seen for character in self._text(piece)}
        return [
            *(character + end for character in sorted(characters) for end in ("", MARKER)),
            *([MARKER, *map(self._byte_piece, range(BYTES))] if self._byte_pieces else []),
        ]

    def can_make(self, piece: str) -> bool:
        if self._bpe is None:
            return not piece.endswith(MARKER)
        text, merged = self._text(piece), self._bpe.bpe_codes_reverse
        return len(text) <= 1 or text in merged or f"{text}</w>" in merged

    def _segment(self, words: list[str]) -> list[str]:
        if self._bpe is None:
            return words
        self._bpe.cache.clear()  # `split` has its own.
        return [
            piece
            for word in words
            for piece in ([word] if word == MARKER else self._bpe.segment_tokens([word]))
        ]

    def _respell(self, piece: str, known: Collection[str]) -> Iterator[str]:
        text = self._text(piece)
        for part in fewest_parts(text, known, self._longest, MARKER, piece[len(text) :]):
            if part in known or not self._byte_pieces:
                yield part
            else:
                ends_word = len(part) == 1
                yield from map(self._byte_piece, (part[0] + " " * ends_word).encode())

    def _spelling(self, piece: str) -> bytes:
        """A marker on the last piece, which models do emit, is dropped."""
        if self._byte_pieces and (byte := BYTE_PIECE.fullmatch(piece)):
            return bytes.fromhex(byte[1])
        if self._byte_pieces and piece == MARKER:
            return f" {MARKER} ".encode()
        return (self._text(piece) if piece.endswith(MARKER) else f"{piece} ").encode()

    @staticmethod
    def _text(piece: str) -> str:
        return piece.removesuffix(MARKER)

    @staticmethod
    def _byte_piece(byte: int) -> str:
        return f"<0x{byte:02X}>" + MARKER * (byte != ord(" "))


class UnigramSegmenter(Segmenter):
    """Applies a SentencePiece model."""

    def __init__(self, path: Path, known: Collection[str] | None, byte_pieces: bool) -> None:
        super().__init__(known, byte_pieces)
        self._model = sentencepiece.SentencePieceProcessor(model_proto=path.read_bytes())

    def split(self, words: list[str]) -> list[str]:
        """All at once: in a folder that does not escape ▁, a word's pieces depend on the next."""
        return self._split(words)

    def spare_pieces(self, seen: Collection[str]) -> list[str]:
        return self._model.id_to_piece(list(range(len(self._model))))

    def can_make(self, piece: str) -> bool:
        return len(piece) == 1 or not self._model.is_unknown(self._model.piece_to_id(piece))

    def _segment(self, words: list[str]) -> list[str]:
        return self._model.encode(" ".join(words), out_type=str)

    def _respell(self, piece: str, known: Collection[str]) -> list[str]:
        return (
            [piece] if self._is_byte(piece) else fewest_parts(piece, known, self._longest, "", "")
        )

    def _spelling(self, piece: str) -> bytes:
        if self._is_byte(piece):
            return bytes.fromhex(piece[3:5])
        return piece.replace(WORD_START, " ").encode()

    def _is_byte(self, piece: str) -> bool:
        return piece.startswith("<0x") and self._model.is_byte(self._model.piece_to_id(piece))
