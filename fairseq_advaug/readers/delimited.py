"""TSV and CSV: finds what parts the cells, and whether quotation marks enclose them."""

import contextlib
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import ClassVar

from fairseq_advaug.errors import UsageError
from fairseq_advaug.readers.rows import QuotingError, Row, declared_delimiter, rows, tsv_quoting
from fairseq_advaug.readers.tables import SAMPLE_ROWS, TableFile, usual_width


class Tsv(TableFile):
    suffixes: ClassVar[tuple[str, ...]] = (".tsv", ".tab", ".txt")
    flags = ("format", "columns", "header", "delimiter", "quoting", "encoding")

    def _rows(self) -> Iterator[Row]:
        return self._rows_by(*self._dialect)

    def _usual_delimiter(self) -> str:
        return "\t"

    def _rows_by(self, delimiter: str, quoting: str) -> Iterator[Row]:
        return rows(self._lines(), str(self.path), delimiter, quoting)

    @cached_property
    def _dialect(self) -> tuple[str, str]:
        declared = declared_delimiter(next(self._lines(), ""))
        delimiter = self.options.delimiter or declared or self._usual_delimiter()
        quoting = self.options.quoting or self._quoting(delimiter)
        sample = list(islice(self._rows_by(delimiter, quoting), SAMPLE_ROWS))
        if sample and usual_width(sample) < 2 and not self._titled_row(sample):
            line = next(row.line for row in sample if len(row.cells) < 2)
            raise UsageError(
                f"{self._at(line)}: no {delimiter!r} parts a sentence from its translation; name "
                "the character that does with --delimiter, or give a file for each language"
            )
        return delimiter, quoting

    def _quoting(self, delimiter: str) -> str:
        if delimiter != "\t":
            return "csv"
        header = self._titled_row(list(islice(self._rows_by(delimiter, "none"), SAMPLE_ROWS)))
        if header and any(cell.startswith('"') for cell in header.cells):
            return "csv"
        bare, quoted = (self._rows_by(delimiter, quoting) for quoting in ("none", "csv"))
        return tsv_quoting(bare, quoted, str(self.path))


class Csv(Tsv):
    """Where a comma is the decimal mark, spreadsheets write semicolons."""

    suffixes = (".csv",)

    def _usual_delimiter(self) -> str:
        samples: dict[str, list[Row]] = {}
        quoting = self.options.quoting or "csv"
        for delimiter in ",;\t|":
            samples[delimiter] = []
            with contextlib.suppress(QuotingError):  # The reading proper will name a bad row.
                for row in islice(self._rows_by(delimiter, quoting), SAMPLE_ROWS):
                    samples[delimiter].append(row)
        if titled := [each for each, sample in samples.items() if self._titled_row(sample)]:
            return titled[0]
        # The right one gives the most rows the same number of cells.
        regular = {
            each: sum(len(row.cells) == width for row in sample)
            for each, sample in samples.items()
            if sample and (width := usual_width(sample)) > 1
        }
        best = [each for each, count in regular.items() if count == max(regular.values())]
        if len(best) > 1:
            raise UsageError(
                f"{self._at(1)}: {best[0]!r} or {best[1]!r} may part the columns; "
                "name the one that does with --delimiter"
            )
        return best[0] if best else ","
