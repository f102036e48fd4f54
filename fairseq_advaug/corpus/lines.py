"""The one place where a user's bytes become sentences."""

import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeVar

from tqdm import tqdm

from fairseq_advaug.errors import UsageError

T = TypeVar("T")


def clean_lines(stream: Iterable[bytes], name: str) -> Iterator[str]:
    """Yield each line in NFC, with single spaces between its words.

    Only a line feed ends a line, as for `wc -l`. Carriage returns and Unicode's separators count
    as spaces, since breaking at one would shift a file against its translation.
    """
    for number, raw in enumerate(stream, start=1):
        try:
            line = raw.decode("utf-8-sig")
        except UnicodeDecodeError as error:
            raise UsageError(
                f"{name}, line {number}: not UTF-8 (byte 0x{error.object[error.start]:02x}); "
                "unpack the file if it is compressed, or convert it with iconv -t UTF-8"
            ) from None
        yield " ".join(unicodedata.normalize("NFC", line).split())


def read_lines(path: Path) -> Iterator[str]:
    with path.open("rb") as stream:
        yield from clean_lines(stream, str(path))


def count_lines(path: Path) -> int:
    """Count the lines of a file, which also checks its encoding."""
    return sum(1 for _ in read_lines(path))


def write_lines(path: Path, lines: Iterable[str]) -> None:
    with path.open("w", encoding="utf-8", newline="\n") as stream:
        stream.writelines(line + "\n" for line in lines)


def progress(lines: Iterable[T], label: str, total: int | None = None) -> Iterable[T]:
    """Show a progress bar on standard error, once the work has taken a second."""
    return tqdm(lines, desc=label, total=total, unit=" lines", delay=1, mininterval=1)
