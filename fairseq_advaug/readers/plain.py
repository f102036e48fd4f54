"""A file for each language, with one sentence a line."""

from collections.abc import Iterator
from functools import cached_property, partial
from itertools import islice

from fairseq_advaug.common.lines import count_aligned, read_lines
from fairseq_advaug.readers.base import Pair, ParallelText


class TwoFiles(ParallelText):
    flags = ("encoding",)

    @cached_property
    def size(self) -> int:
        return count_aligned(self.files, partial(read_lines, encoding=self.options.encoding))

    @property
    def may_start_with_titles(self) -> bool:
        return self.size > 1

    def pairs(self) -> Iterator[Pair]:
        source, target = (read_lines(file, self.options.encoding) for file in self.files)
        return islice(zip(source, target, strict=False), self.size)
