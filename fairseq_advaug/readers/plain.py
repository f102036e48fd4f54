"""A file for each language, with one sentence a line."""

from collections.abc import Iterator
from functools import cached_property, partial
from itertools import islice

from fairseq_advaug.common.lines import count_aligned, read_lines
from fairseq_advaug.readers.base import Pair, ParallelText


class TwoFiles(ParallelText):
    flags = ("encoding",)

    @cached_property
    def _count(self) -> int:
        return count_aligned(self.files, partial(read_lines, encoding=self.options.encoding))

    def pairs(self) -> Iterator[Pair]:
        source, target = (read_lines(file, self.options.encoding) for file in self.files)
        return islice(zip(source, target, strict=False), self._count)

    def place(self, side: int, number: int) -> str:
        return f"{self.files[side]}, line {number}"
