"""What every format of parallel text offers, and the flags that settle its ambiguities."""

from array import array
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from fairseq_advaug.common.lines import clean_sentence, text_lines
from fairseq_advaug.errors import UsageError
from fairseq_advaug.readers.labels import language_fields
from fairseq_advaug.text.languages import are_different

Pair = tuple[str, str]  # The source and the target, of a text or of its languages.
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
    sheet: str | None = None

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

    @cached_property
    def size(self) -> int:
        return sum(1 for _ in self.pairs())

    @property
    def may_start_with_titles(self) -> bool:
        """Whether the first pair could be a header that nobody has recognised as one."""
        return False

    def file_of(self, side: int) -> Path:
        return self.files[side % len(self.files)]

    def place(self, side: int, number: int, whole_path: bool = True) -> str:
        """Where a user finds one side of the pair with this number, once that has been read."""
        file = self.file_of(side)
        return f"{file if whole_path else file.name}, {self._position(number)}"

    def _position(self, number: int) -> str:
        return f"line {number}"


class PairFile(ParallelText):
    """One file with both sides."""

    suffixes: ClassVar[tuple[str, ...]]
    unit: ClassVar[str] = "line"

    def __init__(self, path: Path, langs: Pair, options: FileOptions) -> None:
        super().__init__([path], langs, options)
        self.path = path
        self._starts = array("L")  # The line of each pair that has been read.

    def pairs(self) -> Iterator[Pair]:
        self.skipped.clear()
        number = 0
        for line, source, target in self._records():
            where = self._at(line)
            pair = clean_sentence(source, where), clean_sentence(target, where)
            if any(pair):
                if (number := number + 1) > len(self._starts):
                    self._starts.append(line)
                yield pair

    def _position(self, number: int) -> str:
        return f"{self.unit} {self._starts[number - 1]}"

    def _records(self) -> Iterator[tuple[int, str, str]]:
        """The line on which each record starts, with its source and its target."""
        raise NotImplementedError

    def _is_turned(
        self, labels: Sequence[str], values: Sequence[Any], source: int, line: int
    ) -> bool:
        """Whether fields such as `src_lang` say that the record's `source` is our target."""
        fields = language_fields(tuple(labels), source)
        if not fields or self.options.columns or max(fields) >= len(values):
            return False
        declared = [str(values[index] or "") for index in fields]
        for is_turned, langs in enumerate((self.langs, self.langs[::-1])):
            if not any(map(are_different, langs, declared)):
                return bool(is_turned)
        raise UsageError(
            f"{self._at(line)}: the record is in {' and '.join(declared)}, not in "
            f"{' and '.join(self.langs)}; correct -s and -t, remove the records in other "
            "languages, or name the fields to read with --columns"
        )

    def _lines(self) -> Iterator[str]:
        with self.path.open("rb") as stream:
            yield from text_lines(stream, str(self.path), encoding=self.options.encoding)

    def _at(self, line: int) -> str:
        return f"{self.path}, {self.unit} {line}"
