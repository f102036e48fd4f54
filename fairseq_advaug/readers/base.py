"""What every format of parallel text offers, and the flags that settle its ambiguities."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from fairseq_advaug.common.lines import clean_sentence, text_lines
from fairseq_advaug.errors import UsageError

Pair = tuple[str, str]
QUOTINGS = ("csv", "none")


@dataclass(frozen=True)
class FileOptions:
    """Each field is the flag of `prepare` with that name. None leaves it to the file."""

    format: str | None = None
    columns: Sequence[str] | None = None  # The source's and the target's.
    header: bool | None = None
    delimiter: str | None = None
    quoting: str | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        if self.columns and self.columns[0] == self.columns[1]:
            raise UsageError("--columns takes two different ones: the source's and the target's")
        if self.delimiter is not None and (len(self.delimiter) != 1 or self.delimiter in '"\r\n'):
            raise UsageError("--delimiter takes one character, such as ';', or the word tab")
        try:
            "a".encode(self.encoding or "utf-8")
        except LookupError:
            raise UsageError(
                f"--encoding '{self.encoding}' is unknown; try utf-16 or cp1252"
            ) from None


class ParallelText:
    """Sentence pairs, which are read in a stream as often as they are asked for."""

    flags: ClassVar[tuple[str, ...]]  # The fields of FileOptions that it heeds.

    def __init__(self, files: Sequence[Path], langs: Pair, options: FileOptions) -> None:
        self.files, self.langs, self.options = files, langs, options
        self.skipped: Counter[str] = Counter()  # What the last reading passed over, by cause.

    def pairs(self) -> Iterator[Pair]:
        raise NotImplementedError

    def place(self, side: int, number: int) -> str:
        """Where a user finds one side of the pair with this number."""
        return f"{self.files[0]}, {self.langs[side]} of pair {number}"


class PairFile(ParallelText):
    """One file with both sides."""

    suffixes: ClassVar[tuple[str, ...]]

    def __init__(self, path: Path, langs: Pair, options: FileOptions) -> None:
        super().__init__([path], langs, options)
        self.path = path

    def pairs(self) -> Iterator[Pair]:
        self.skipped.clear()
        for line, source, target in self._records():
            where = self._at(line)
            pair = clean_sentence(source, where), clean_sentence(target, where)
            if any(pair):
                yield pair

    def _records(self) -> Iterator[tuple[int, str, str]]:
        """The line on which each record starts, with its source and its target."""
        raise NotImplementedError

    def _lines(self) -> Iterator[str]:
        with self.path.open("rb") as stream:
            yield from text_lines(stream, str(self.path), encoding=self.options.encoding)

    def _at(self, line: int) -> str:
        return f"{self.path}, line {line}"
