"""Which sentences a model has been trained on, so that none is later used to test it.

The file holds sorted digests of 8 bytes, little-endian. They tell whether a given sentence was
there, and cannot be turned back into text.
"""

import hashlib
import html
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from fairseq_advaug.corpus.binary import BinaryFolder, part_name
from fairseq_advaug.corpus.codec import Codec
from fairseq_advaug.corpus.record import TRAINED_ON_NAME, Record
from fairseq_advaug.errors import UsageError
from fairseq_advaug.text.same import sentence_key

_HEADER = b"fairseq-advaug 1"
_DIGEST = np.dtype("<u8")


def _digest(key: str) -> bytes:
    return hashlib.blake2b(key.encode(), digest_size=_DIGEST.itemsize).digest()


class TrainedOn:
    def __init__(self, digests: bytes = b"") -> None:
        self._sorted = np.frombuffer(digests, _DIGEST)
        self._added = bytearray()

    @classmethod
    def load(cls, folder: Path) -> "TrainedOn | None":
        """From its file, or else from its binarised pairs. None if it has neither."""
        if (path := folder / TRAINED_ON_NAME).is_file():
            stored = path.read_bytes()
            if not stored.startswith(_HEADER) or len(stored) % _DIGEST.itemsize:
                raise UsageError(f"{path} is damaged or from a later release; restore or remove it")
            return cls(stored[len(_HEADER) :])
        trained_on, text = cls(), TrainingText(folder)
        for part in text.parts:
            for pair in text.pieces(part):
                trained_on.add_keys(text.keys(text.words(pair)))
        return trained_on if text.parts else None

    def add_keys(self, keys: Iterable[str]) -> None:
        self._added += b"".join(_digest(key) for key in keys if key)

    def remove_keys(self, keys: Iterable[str]) -> None:
        self._sorted = np.setdiff1d(
            self._all(), np.frombuffer(b"".join(map(_digest, keys)), _DIGEST)
        )

    def has_any(self, sentences: Iterable[str]) -> bool:
        known = self._all()
        asked = np.frombuffer(b"".join(_digest(sentence_key(x)) for x in sentences), _DIGEST)
        return bool((known.searchsorted(asked) < known.searchsorted(asked, "right")).any())

    def save(self, folder: Path) -> None:
        (folder / TRAINED_ON_NAME).write_bytes(_HEADER + self._all().tobytes())

    def _all(self) -> np.ndarray:
        if self._added:
            self._sorted = np.union1d(self._sorted, np.frombuffer(self._added, _DIGEST))
            self._added = bytearray()
        return self._sorted


class TrainingText:
    """Reads the binarised training pairs of a prepared folder."""

    def __init__(self, folder: Path) -> None:
        self.record = Record.load(folder)
        self.binary = BinaryFolder(folder, *self.record.settings.langs)
        count = len(self.binary.parts("train", self.binary.source_lang))
        self.parts = [part_name("train", index) for index in range(count)]
        self._codecs = [Codec(folder, lang) for lang in self.binary.langs]
        self._tags = {x.get("synthetic", {}).get("tag") for x in self.record.splits.values()}

    def pieces(self, part: str) -> Iterator[tuple[str, ...]]:
        sides = (map(" ".join, self.binary.pieces(part, lang)) for lang in self.binary.langs)
        return zip(*sides, strict=True)

    def words(self, pieces: Iterable[str]) -> list[list[str]]:
        sides = (codec.words(side) for codec, side in zip(self._codecs, pieces, strict=True))
        return [words[1:] if words[:1] and words[0] in self._tags else words for words in sides]

    def keys(self, words: Iterable[list[str]]) -> list[str]:
        """Each side's `sentence_key`, for which it does not matter how the words are spaced."""
        unescape = html.unescape if self.record.settings.moses_escapes else str
        return [sentence_key(unescape(" ".join(side))) for side in words]
