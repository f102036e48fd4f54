"""The model's own tokeniser, kept in a prepared folder, and its tokens as fairseq's symbols."""

import functools
import tempfile
import zipfile
from collections.abc import Collection
from pathlib import Path
from typing import Any

import regex
from fairseq.data import Dictionary

from fairseq_advaug.common.digests import digest_of
from fairseq_advaug.errors import UsageError
from fairseq_advaug.pretrained import hub
from fairseq_advaug.pretrained.description import Description
from fairseq_advaug.pretrained.extension import reads_bytes, spell
from fairseq_advaug.pretrained.tags import LanguageTags
from fairseq_advaug.text.dictionary import SPECIALS
from fairseq_advaug.text.subwords import NO_ESCAPES, WORD_START, Segmenter, fewest_parts

# One file, so that it goes wherever a file of BPE codes would go.
ARCHIVE_NAME = "tokenizer.zip"
_UNPRINTABLE = regex.compile(r"[\s\p{Cc}]")


def write_archive(files: Path, folder: Path) -> None:
    """Without dates, so that the same tokeniser gives the same bytes."""
    with zipfile.ZipFile(folder / ARCHIVE_NAME, "w") as archive:
        for path in sorted(files.iterdir()):
            archive.writestr(zipfile.ZipInfo(path.name), path.read_bytes(), zipfile.ZIP_DEFLATED)


def unpack_archive(folder: Path, destination: Path) -> None:
    try:
        with zipfile.ZipFile(folder / ARCHIVE_NAME) as archive:
            archive.extractall(destination)
    except (FileNotFoundError, zipfile.BadZipFile):
        raise UsageError(
            f"{folder / ARCHIVE_NAME} is missing or damaged; copy the folder again, whole"
        ) from None


def symbol_of(token: str) -> str:
    """fairseq splits at any kind of space, which ByT5 has tokens for."""
    return _UNPRINTABLE.sub(lambda m: WORD_START if m[0] == " " else f"<0x{ord(m[0]):02X}>", token)


class OwnPieces:
    """A tokeniser, and the symbols of those tokens that are text: no tags, and no sentinels."""

    def __init__(self, tokenizer: Any) -> None:
        self.tokenizer = tokenizer
        others = {*tokenizer.all_special_tokens, *LanguageTags(tokenizer, "").tokens, *SPECIALS}
        others |= {str(each) for each in tokenizer.added_tokens_decoder.values() if each.special}
        by_id = sorted(tokenizer.get_vocab().items(), key=lambda each: each[1])
        self.ids = {symbol_of(token): number for token, number in by_id if token not in others}

    def dictionary(self, description: Description) -> Dictionary:
        """The rows that are no text get fairseq's name for filling, and are never proposed."""
        symbols = {number: symbol for symbol, number in self.ids.items()}
        dictionary, fillers = Dictionary(), 0
        for number in description.ids[dictionary.nspecial :]:
            if number not in symbols:
                while (filler := f"madeupword{fillers:04d}") in self.ids:
                    fillers += 1
                symbols[number], fillers = filler, fillers + 1
            dictionary.add_symbol(symbols[number])
        return dictionary


@functools.lru_cache(maxsize=2)
def _open(folder: Path, _digest: str) -> OwnPieces:
    with tempfile.TemporaryDirectory() as files:
        unpack_archive(folder, Path(files))
        return OwnPieces(hub.load_tokenizer(files))


def open_pieces(folder: Path) -> OwnPieces:
    """Both languages share it, as NLLB's takes seconds to load."""
    archive = folder / ARCHIVE_NAME
    return _open(folder, digest_of(archive) if archive.is_file() else "")  # Unpacking reports it.


class PretrainedSegmenter(Segmenter):
    """Bare text, without tags or prefix. A piece that trimming took is spelt in smaller ones."""

    def __init__(self, folder: Path, is_target: bool, known: Collection[str] | None) -> None:
        self._pieces, self._is_target = open_pieces(folder), is_target
        # Text that looks like </s> or a tag is spelt out too.
        ids = self._pieces.ids
        super().__init__(ids if known is None else ids.keys() & set(known), byte_pieces=False)
        self._escapes = NO_ESCAPES

    def split(self, words: list[str]) -> list[str]:
        """With bytes, the space between two words is a piece of neither."""
        return self._segment(words) if reads_bytes(self._pieces.tokenizer) else super().split(words)

    def join(self, pieces: list[str]) -> list[str]:
        """Whatever is no text is left out, as `skip_special_tokens` does."""
        ids, tokenizer = self._pieces.ids, self._pieces.tokenizer
        tokens = tokenizer.convert_ids_to_tokens([ids[piece] for piece in pieces if piece in ids])
        return tokenizer.convert_tokens_to_string(tokens).replace("\0", "").split()

    def can_make(self, piece: str) -> bool:
        return piece in self._pieces.ids

    def _segment(self, words: list[str]) -> list[str]:
        tokens = spell(self._pieces.tokenizer, " ".join(words), self._is_target)
        return [symbol_of(token) for token in tokens]

    def _respell(self, piece: str, known: Collection[str]) -> list[str]:
        return fewest_parts(piece, known, self._longest, "", "")
