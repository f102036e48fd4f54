"""The one place where a user's bytes become sentences."""

import bz2
import gzip
import io
import lzma
import re
import unicodedata
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

from tqdm import tqdm

from fairseq_advaug.errors import UsageError

T = TypeVar("T")

# Far above any sentence. The time that Moses and BPE need grows with the square of a word.
MAX_LINE_BYTES = 100_000
MAX_WORD_CHARACTERS = 5000
# A line that spells sentences at greater length: as pieces, or as a record with several fields.
MAX_RECORD_BYTES = 20 * MAX_LINE_BYTES

COMPRESSED_SUFFIXES = (".gz", ".xz", ".bz2")
# By how a file starts, which serves for a pipe too.
_UNPACKERS: dict[bytes, Callable[[BinaryIO], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"\xfd7zXZ\x00": lzma.open,
    rb"BZh[1-9](1AY&SY|\x17rE8P)": bz2.open,
}
UNPACKING_ERRORS = (EOFError, OSError, lzma.LZMAError, zlib.error)


class EncodingError(UsageError):
    """The bytes are not of the expected encoding. A command may have a flag for that."""


def unpacked(stream: BinaryIO) -> BinaryIO:
    start = stream.peek(10) if hasattr(stream, "peek") else b""
    for signature, unpack in _UNPACKERS.items():
        if re.match(signature, start):
            return unpack(stream)
    return stream


def unreadable(where: str, error: Exception) -> UsageError:
    return UsageError(f"{where}: damaged or cut short ({error}); copy or download the file again")


def text_lines(
    stream: BinaryIO, name: str, most_bytes: int = MAX_RECORD_BYTES, encoding: str | None = None
) -> Iterator[str]:
    """Yield each line as it is written, with its ending.

    Only a line feed ends a line, as for `wc -l`. Breaking at a stray carriage return, or at one of
    Unicode's separators, would shift a file against its translation.
    """
    number, raw = 0, b""
    try:
        read = partial(_utf8_reader(unpacked(stream), encoding), most_bytes + 1)
        for number, raw in enumerate(iter(read, b""), start=1):
            if not raw.endswith(b"\n"):
                _refuse_carriage_returns(raw, f"{name}, line {number}")
            if len(raw) > most_bytes:
                raise too_long(f"{name}, line {number}", most_bytes)
            yield _decode(raw, f"{name}, line {number}")
    except UnicodeError:
        raise EncodingError(f"{name}, line {number + 1} or later: not {encoding}") from None
    except UNPACKING_ERRORS as error:
        raise unreadable(f"{name}, line {number + 1}", error) from None
    if number == 1:  # Tools such as awk give the whole of such a file one line feed.
        _refuse_carriage_returns(raw, f"{name}, line 1")


def _utf8_reader(stream: BinaryIO, encoding: str | None) -> Callable[[int], bytes]:
    if encoding is None:
        return stream.readline
    text = io.TextIOWrapper(stream, encoding, newline="\n")
    return lambda size: text.readline(size).encode()


def _refuse_carriage_returns(raw: bytes, where: str) -> None:
    if b"\r" in raw.strip() and b"\0" not in raw:
        raise UsageError(
            f"{where}: lines end in a carriage return (CR) alone, as on old Macs; "
            "convert the file with tr '\\r' '\\n'"
        )


def too_long(where: str, most_bytes: int = MAX_LINE_BYTES) -> UsageError:
    return UsageError(
        f"{where}: longer than {most_bytes:,} bytes; "
        "put each sentence on a line of its own, ended by a line feed"
    )


def _decode(raw: bytes, where: str) -> str:
    try:
        line = raw.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise EncodingError(
            f"{where}: not UTF-8 (byte 0x{error.object[error.start]:02x}); save the file as UTF-8, "
            "or convert it from its encoding, as in iconv -f UTF-16 -t UTF-8"
        ) from None
    if "\0" in line:
        raise EncodingError(
            f"{where}: has a zero byte, as UTF-16 and binary files do; "
            "convert the file with iconv -t UTF-8, or delete the byte"
        )
    return line


def clean_sentence(text: str, where: str) -> str:
    """In NFC, with single spaces between its words, and within the limits on a line."""
    try:
        if len(text.encode()) > MAX_LINE_BYTES:
            raise too_long(where)
    except UnicodeEncodeError:
        raise UsageError(f"{where}: has half of a surrogate pair; mend or remove it") from None
    if "\0" in text:
        raise UsageError(f"{where}: has a zero character; delete it")
    words = unicodedata.normalize("NFC", text).split()
    if max(map(len, words), default=0) > MAX_WORD_CHARACTERS:
        raise UsageError(
            f"{where}: more than {MAX_WORD_CHARACTERS:,} characters without a "
            "space; split the line, or remove the pair"
        )
    return " ".join(words).lstrip("\ufeff ")  # Joining files or columns leaves BOMs behind.


def clean_lines(stream: BinaryIO, name: str, encoding: str | None = None) -> Iterator[str]:
    """Yield each line as a clean sentence. The stream may be gzip, xz or bz2."""
    for number, line in enumerate(text_lines(stream, name, MAX_LINE_BYTES, encoding), start=1):
        yield clean_sentence(line, f"{name}, line {number}")


def piece_lines(stream: BinaryIO, name: str) -> Iterator[str]:
    """Yield each line of pieces, which may be far longer than the sentence that it spells."""
    for line in text_lines(stream, name):
        yield " ".join(line.split())


def read_lines(path: Path, encoding: str | None = None) -> Iterator[str]:
    with path.open("rb") as stream:
        yield from clean_lines(stream, str(path), encoding)


def read_pieces(path: Path) -> Iterator[str]:
    with path.open("rb") as stream:
        yield from piece_lines(stream, str(path))


def _count(lines: Iterable[str]) -> tuple[int, int]:
    """The number of the last line, and of the last one with text."""
    last = last_with_text = 0
    for last, line in enumerate(lines, start=1):
        if line:
            last_with_text = last
    return last, last_with_text


def count_aligned(paths: Sequence[Path], read: Callable[[Path], Iterable[str]] = read_lines) -> int:
    """How many lines the files share. Blank lines that only some of them end in do not count."""
    counts, with_text = zip(*(_count(read(path)) for path in paths), strict=True)
    if len(set(counts)) == 1:
        return counts[0]
    if len(set(with_text)) == 1:
        return with_text[0]
    (fewer, short), *_, (more, long) = sorted(zip(counts, paths, strict=True))
    raise UsageError(
        f"{long}, line {fewer + 1}: no partner in {short} ({more:,} lines against {fewer:,}); "
        "line N of each file must be the same sentence, and end in a line feed"
    )


def write_lines(path: Path, lines: Iterable[str]) -> None:
    with path.open("w", encoding="utf-8", newline="\n") as stream:
        stream.writelines(line + "\n" for line in lines)


def progress(lines: Iterable[T], label: str, total: int | None = None) -> Iterable[T]:
    """Show a progress bar on standard error, once the work has taken a second."""
    return tqdm(lines, desc=label, total=total, unit=" lines", delay=1, mininterval=1)
