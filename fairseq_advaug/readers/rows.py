"""The rows of a TSV or CSV file, and how the file delimits and quotes its cells."""

import csv
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from fairseq_advaug.common.lines import MAX_RECORD_BYTES, too_long
from fairseq_advaug.errors import UsageError

_QUOTED = r'"[^"]*(?:""[^"]*)*"'
_QUOTED_CELL = re.compile(_QUOTED)
_TSV_CELL = rf'(?:{_QUOTED}|[^"\t]*)'
_TSV_ROW_OF_A_CSV_WRITER = re.compile(rf"{_TSV_CELL}(?:\t{_TSV_CELL})*")
_EXCELS_HINT = re.compile(r'"?sep=(.)"?[,;]*\r?\n')


class QuotingError(UsageError):
    """The file does not follow CSV's rules for quotation marks."""


class Row(NamedTuple):
    line: int
    cells: list[str]
    text: str  # As it is written.


def declared_delimiter(first_line: str) -> str | None:
    hint = _EXCELS_HINT.fullmatch(first_line)
    return hint[1] if hint else None


def rows(lines: Iterable[str], name: str, delimiter: str, quoting: str) -> Iterator[Row]:
    """Every row that has any text."""
    start, size = 1, 0
    pending: list[str] = []  # The lines of the row that is being read.

    def tracked() -> Iterator[str]:
        nonlocal size
        for number, line in enumerate(lines, start=1):
            if number == 1 and declared_delimiter(line):
                line = ""
            pending.append(line.rstrip("\r\n").replace("\r", " ") + "\n")
            size += len(line)
            if size > MAX_RECORD_BYTES:
                raise too_long(f"{name}, line {start}", MAX_RECORD_BYTES)
            yield pending[-1]

    reader = csv.reader(
        tracked(),
        delimiter=delimiter,
        quoting=csv.QUOTE_MINIMAL if quoting == "csv" else csv.QUOTE_NONE,
        skipinitialspace=not delimiter.isspace(),
        strict=True,
    )
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield Row(start, cells, "".join(pending)[:-1])
            start, size = start + len(pending), 0
            pending.clear()
    except csv.Error as error:
        if "field limit" in str(error) and len(pending) == 1:
            raise too_long(f"{name}, line {start}") from None
        raise QuotingError(
            f"{name}, line {start}: a quoted cell does not end as CSV's do; double each quotation "
            "mark inside it, or give --quoting none if all such marks are part of the text"
        ) from None


def tsv_quoting(bare: Iterable[Row], quoted: Iterable[Row], name: str) -> str:
    """Whether quotation marks are text, as Tatoeba writes them, or enclose cells, as in CSV.

    The arguments are the whole file, read in each way: one line near its end may decide.
    """
    enclosed = doubled = 0  # The first line with a cell that starts with a mark, or doubles one.
    lone_cells = 0
    for row in bare:
        lone_cells += len(row.cells) == 1
        for cell in row.cells:
            if cell.startswith('"'):
                enclosed = enclosed or row.line
                if '""' in cell[1:-1] and _QUOTED_CELL.fullmatch(cell):
                    doubled = doubled or row.line
    if not enclosed:
        return "none"
    try:
        well_formed = True
        for row in quoted:
            lone_cells -= len(row.cells) == 1
            well_formed &= bool(_TSV_ROW_OF_A_CSV_WRITER.fullmatch(row.text))
    except QuotingError:
        well_formed = False
    # The wrong reading tears rows apart, or runs them together, and leaves cells without partners.
    if well_formed and (doubled or lone_cells > 0):
        return "csv"
    if not doubled and (not well_formed or lone_cells < 0):
        return "none"
    raise UsageError(
        f"{name}, line {doubled or enclosed}: the quotation marks may enclose the cell, or be part "
        "of its text; give --quoting csv if a spreadsheet wrote the file, or else --quoting none"
    )
