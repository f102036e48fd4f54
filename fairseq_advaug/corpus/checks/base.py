"""A check sees each pair once, in order, and then says what damage it found."""

from collections.abc import Iterator, Sequence
from typing import ClassVar, NamedTuple

from fairseq_advaug.readers.base import Pair

# Damage to this share of the pairs has one cause, which the user had better mend than lose them.
WIDESPREAD = 0.1


class Damage(NamedTuple):
    problem: str  # It completes "The text has ...".
    numbers: Sequence[int]  # Of the pairs, counted from 1 and in order. It may be empty.
    side: int  # Where the first of them shows it.
    remedy: str
    drops: bool = False  # Such a pair is surely no translation.
    refuses: bool = False


class Check:
    name: ClassVar[str]  # One of `findings.CHECKS`.

    def __init__(self, langs: Pair, total: int) -> None:
        self.langs, self.total = langs, total

    def see(self, number: int, pair: Pair) -> None:
        raise NotImplementedError

    def damage(self) -> Iterator[Damage]:
        raise NotImplementedError
