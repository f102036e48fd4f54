"""Excel workbooks. A formula counts as the value that was saved with it."""

import datetime
import warnings
from collections.abc import Iterable
from functools import cached_property
from typing import Any

from fairseq_advaug.errors import UsageError
from fairseq_advaug.readers.labels import listed
from fairseq_advaug.readers.rows import Row
from fairseq_advaug.readers.tables import TableFile


def _text(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()
    return "" if value is None else str(value)


def _rows_of(sheet: Any) -> list[Row]:
    from openpyxl.utils.escape import unescape

    sheet.reset_dimensions()  # Some programs state a wrong size, and the rest would be cut off.
    found = []
    for number, values in enumerate(sheet.iter_rows(values_only=True), start=1):
        cells = [unescape(_text(value)) for value in values]
        while cells and not cells[-1].strip():
            cells.pop()
        if cells:
            found.append((number, cells))
    width = max([2, *(len(cells) for _, cells in found)])
    return [Row(n, cells + [""] * (width - len(cells)), "\t".join(cells)) for n, cells in found]


def _has_pairs(rows: Iterable[Row]) -> bool:
    return any(sum(bool(cell.strip()) for cell in row.cells) > 1 for row in rows)


class Excel(TableFile):
    suffixes = (".xlsx", ".xlsm")
    flags = ("format", "columns", "header", "sheet")
    unit = "row"

    def _rows(self) -> Iterable[Row]:
        return self._sheet

    @cached_property
    def _sheet(self) -> list[Row]:
        """Read once, as that is slow, and a sheet has a million rows at most."""
        sheets, wanted = self._sheets(), self.options.sheet
        if wanted in sheets:
            return sheets[wanted]
        # A sheet of notes, in a single column, holds no pairs.
        sheets = {name: rows for name, rows in sheets.items() if _has_pairs(rows)} or sheets
        if len(sheets) > 1:
            raise UsageError(
                f"{self.path} has tables in the sheets {listed(list(sheets))}; "
                "name one of them with --sheet"
            )
        return next(iter(sheets.values()), [])

    def _sheets(self) -> dict[str, list[Row]]:
        import openpyxl

        with self.path.open("rb") as stream, warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # Of styles, and others that we ignore.
            try:
                book = openpyxl.load_workbook(stream, read_only=True, data_only=True)
                return {
                    sheet.title: rows
                    for sheet in book.worksheets
                    if (sheet.sheet_state == "visible" or sheet.title == self.options.sheet)
                    and (rows := _rows_of(sheet))
                }
            except Exception as error:  # The archive, its XML and openpyxl each have their own.
                raise UsageError(
                    f"{self.path} is no workbook that can be read ({error}); "
                    "save it again as .xlsx, without a password"
                ) from None
