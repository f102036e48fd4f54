"""Any table: finds the header, if there is one, and the two columns of sentences."""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import regex

from fairseq_advaug.errors import UsageError
from fairseq_advaug.readers.base import PairFile
from fairseq_advaug.readers.labels import fitting_labels, is_usual_title, language_in, listed
from fairseq_advaug.readers.rows import Row
from fairseq_advaug.text.languages import is_language, labels_for

logger = logging.getLogger(__name__)

SAMPLE_ROWS = 200
_ROWS_FOR_A_HEADER = 10  # A title or notes may stand above it.
# A number, a date, an address, or the attribution in Tatoeba's files.
_NO_SENTENCE = re.compile(r"[\W\d_]*|https?://\S+|CC[- ]BY.*", re.DOTALL)
_ONE_WORD = regex.compile(r"[\w-]+")
_NAME_COLUMNS = "name the source's and the target's with --columns, by title or by number from 1"


@dataclass(frozen=True)
class _Shape:
    header: Row | None
    columns: list[int]
    width: int


class TableFile(PairFile):
    @property
    def may_start_with_titles(self) -> bool:
        return self.options.header is None and not self._shape.header and self.size > 1

    def _records(self) -> Iterator[tuple[int, str, str]]:
        shape = self._shape
        header = shape.header or Row(0, [], "")
        for line, cells, _ in self._rows():
            if line < header.line:
                self.skipped["rows above the header"] += 1
            elif cells != header.cells:  # Joined files repeat it.
                if len(cells) <= max(shape.columns) or any(map(str.strip, cells[shape.width :])):
                    raise UsageError(
                        f"{self._at(line)}: {len(cells)} cell{'s' * (len(cells) > 1)} where the "
                        f"table has {shape.width}; mend the row, or check --delimiter and --quoting"
                    )
                source, target = shape.columns
                if self._is_turned(header.cells, cells, source, line):
                    source, target = target, source
                yield line, cells[source], cells[target]

    def _rows(self) -> Iterable[Row]:
        raise NotImplementedError

    @cached_property
    def _shape(self) -> _Shape:
        sample = list(islice(self._rows(), SAMPLE_ROWS))
        if not sample:
            return _Shape(None, [0, 1], 2)
        header = self._header(sample)
        body = [row for row in sample if not header or row.line > header.line]
        columns = self._columns(header, body)
        if not header and self.options.header is None:
            self._refuse_possible_header(body, columns)
        self._report(header, body, columns)
        width = len(header.cells) if header else usual_width(body)
        return _Shape(header, columns, max(width, max(columns) + 1))

    def _report(self, header: Row | None, body: Sequence[Row], columns: Sequence[int]) -> None:
        """With the first pair's text, since nothing else shows that two columns are swapped."""
        cells = body[0].cells if body else []
        sides = (
            f"{lang} is column {column + 1} ({listed(cells[column : column + 1])})"
            for lang, column in zip(self.langs, columns, strict=True)
        )
        place = f"the header is {self.unit} {header.line}" if header else "there is no header"
        logger.info(f"{self.path}: {' and '.join(sides)}; {place}")

    @cached_property
    def _numbers(self) -> list[int]:
        """The indices that --columns gives, unless it gives titles."""
        columns = self.options.columns or ()
        if not all(column.isdecimal() for column in columns):
            return []
        if any(int(column) == 0 for column in columns):
            raise UsageError("--columns counts from 1")
        return [int(column) - 1 for column in columns]

    def _fitting(self, row: Row) -> tuple[list[int], list[int]]:
        titles = () if self._numbers else tuple(self.options.columns or ())
        return fitting_labels(tuple(cell.strip('"') for cell in row.cells), self.langs, titles)

    def _titled_row(self, sample: Sequence[Row]) -> Row | None:
        first_rows = sample[:_ROWS_FOR_A_HEADER]
        fitting = [row for row in first_rows if all(self._fitting(row))]
        # In the Tatoeba Challenge's files, every pair has its languages' tags beside it.
        are_tags = 2 * len({row.text for row in fitting}) > max(len(first_rows), 2)
        are_titles = fitting and (not are_tags or any(map(is_usual_title, fitting[0].cells)))
        return fitting[0] if are_titles else None

    def _header(self, sample: Sequence[Row]) -> Row | None:
        if self.options.header is False:
            return None
        return self._titled_row(sample) or (sample[0] if self.options.header else None)

    def _columns(self, header: Row | None, body: Sequence[Row]) -> list[int]:
        if self._numbers:
            return self._numbers
        first = header or body[0]
        fitting = self._fitting(header) if header else ([], [])
        if all(len(found) == 1 for found in fitting):
            return [found[0] for found in fitting]
        if self.options.columns or any(fitting):
            raise UsageError(
                f"{self._at(first.line)}: {' and '.join(self.options.columns or self.langs)} do "
                f"not each fit one title among {listed(first.cells)}; {_NAME_COLUMNS}"
            )
        width = usual_width(body or [first])
        columns = [i for i in range(width) if width == 2 or _holds_sentences(body, i)]
        if len(columns) != 2:
            raise UsageError(
                f"{self._at(first.line)}: cannot tell which of the {width} columns to read, "
                f"among {listed(first.cells)}; {_NAME_COLUMNS}"
            )
        source_tags, target_tags = self._fitting(first)
        return columns[::-1] if target_tags and target_tags < source_tags else columns

    def _refuse_possible_header(self, body: Sequence[Row], columns: Sequence[int]) -> None:
        first, *rest = (
            [row.cells[i].strip() for i in columns if i < len(row.cells)] for row in body
        )
        if len(first) == 2 and (self._may_be_titles(first) or _stands_out(first, rest)):
            raise UsageError(
                f"{self._at(body[0].line)}: {listed(first)} may be titles or a pair; give --header "
                f"or --no-header, and if the {self.langs[0]} column is not the first of them, "
                f"{_NAME_COLUMNS}"
            )

    def _may_be_titles(self, cells: Sequence[str]) -> bool:
        names = [language_in(cell) for cell in cells if not cell.endswith((".", "!", "?"))]
        return (
            any(map(is_usual_title, cells))
            or any(labels_for(lang, names) for lang in self.langs)
            or sum(map(is_language, names)) == len(cells)
            or all(map(str.isdecimal, cells))
        )


def _stands_out(first: Sequence[str], rest: Sequence[Sequence[str]]) -> bool:
    """Whether it alone lacks a side, or is two bare words above rows of sentences."""

    def is_bare(cells: Sequence[str]) -> bool:
        return not all(cells) or all(map(_ONE_WORD.fullmatch, cells))

    return len(rest) > 2 and is_bare(first) and 10 * sum(map(is_bare, rest)) < len(rest)


def usual_width(sample: Sequence[Row]) -> int:
    counts = Counter(len(row.cells) for row in sample)
    return max(counts, key=lambda width: (counts[width], width > 1, -width))


def _holds_sentences(body: Sequence[Row], index: int) -> bool:
    cells = [row.cells[index].strip() for row in body if index < len(row.cells)]
    is_constant = len(cells) > 2 and len(set(cells)) == 1
    return not is_constant and not all(map(_NO_SENTENCE.fullmatch, cells))
