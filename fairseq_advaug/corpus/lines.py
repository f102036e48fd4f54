"""The one place where a user's bytes become sentences."""

import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import BinaryIO, TypeVar

from tqdm import tqdm

from fairseq_advaug.errors import UsageError

T = TypeVar("T")

# Far above any sentence. The time that Moses and BPE need grows with the square of a word.
MAX_LINE_BYTES = 100_000
MAX_WORD_CHARACTERS = 5000


def clean_lines(stream: BinaryIO, name: str) -> Iterator[str]:
    """Yield each line in NFC, with single spaces between its words.

    Only a line feed ends a line, as for `wc -l`. Carriage returns and Unicode's separators count
    as spaces, since breaking at one would shift a file against its translation.
    """
    for number, raw in enumerate(iter(partial(stream.readline, MAX_LINE_BYTES + 1), b""), start=1):
        if len(raw) > MAX_LINE_BYTES:
            raise UsageError(
                f"{name}, line {number}: longer than {MAX_LINE_BYTES:,} bytes; "
                "put each sentence on a line of its own, ended by a line feed"
            )
        try:
            line = raw.decode("utf-8-sig")
        except UnicodeDecodeError as error:
            raise UsageError(
                f"{name}, line {number}: not UTF-8 (byte 0x{error.object[error.start]:02x}); "
                "unpack the file if it is compressed, or convert it with iconv -t UTF-8"
            ) from None
        if "\0" in line:
            raise UsageError(
                f"{name}, line {number}: has a zero byte, as UTF-16 and binary files do; "
                "convert the file with iconv -t UTF-8, or delete the byte"
            )
        if max(map(len, line.split()), default=0) > MAX_WORD_CHARACTERS:
            raise UsageError(
                f"{name}, line {number}: more than {MAX_WORD_CHARACTERS:,} characters without a "
                "space; split the line, or remove the pair"
            )
        yield " ".join(unicodedata.normalize("NFC", line).split())


def read_lines(path: Path) -> Iterator[str]:
    with path.open("rb") as stream:
        yield from clean_lines(stream, str(path))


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
