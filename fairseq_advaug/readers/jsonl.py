"""JSON Lines: an object a line, flat or with Hugging Face's `translation` object."""

import json
from collections.abc import Iterator
from typing import Any

from fairseq_advaug.errors import UsageError
from fairseq_advaug.readers.base import PairFile
from fairseq_advaug.readers.labels import fitting_labels, listed

_ONE_A_LINE = "JSON Lines has one whole object on each line, as jq -c '.[]' writes from a list"


class JsonLines(PairFile):
    suffixes = (".jsonl", ".json", ".ndjson")
    flags = ("format", "columns", "encoding")

    def _records(self) -> Iterator[tuple[int, str, str]]:
        for number, line in enumerate(self._lines(), start=1):
            if line.strip():
                record = self._object(line, number)
                values, (source, target) = list(record.values()), self._sides(record, number)
                if self._is_turned(list(record), values, source, number):
                    source, target = target, source
                yield number, values[source] or "", values[target] or ""

    def _object(self, line: str, number: int) -> dict[str, Any]:
        try:
            record = json.loads(line, strict=False)
        except (ValueError, RecursionError) as error:
            cause = getattr(error, "msg", "too deep or too large")
            raise UsageError(f"{self._at(number)}: not JSON ({cause}); {_ONE_A_LINE}") from None
        if not isinstance(record, dict):
            raise UsageError(f"{self._at(number)}: not an object; {_ONE_A_LINE}")
        inner = record.get("translation")
        return inner if isinstance(inner, dict) else record

    def _sides(self, record: dict[str, Any], number: int) -> Iterator[int]:
        """The indices of the source's and the target's keys."""
        keys, columns = tuple(record), tuple(self.options.columns or ())
        fitting = fitting_labels(keys, self.langs, columns)
        for wanted, found in zip(columns or self.langs, fitting, strict=True):
            if len(found) != 1:
                raise UsageError(
                    f"{self._at(number)}: {'several keys fit' if found else 'no key fits'} "
                    f"'{wanted}' among {listed(keys)}; mend the record, or name the source's and "
                    "the target's keys with --columns"
                )
            if not isinstance(record[keys[found[0]]], str | None):
                raise UsageError(
                    f"{self._at(number)}: '{keys[found[0]]}' is not a string; "
                    "write one sentence there, in quotation marks"
                )
            yield found[0]
