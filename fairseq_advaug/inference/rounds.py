"""Lets each sentence be handled by plain, sequential code, while the model still gets batches.

Such code is a generator. It yields texts, and is sent the model's translations of each.
`together` runs many of them in step, so that one round of searching serves them all.
"""

from collections.abc import Callable, Generator, Iterable, Iterator
from itertools import islice
from typing import NamedTuple, TypeVar

from fairseq_advaug.inference.engine import Pieces

T = TypeVar("T")


class Translation(NamedTuple):
    text: str
    score: float = 0.0  # The mean over its sentences. What was only copied has 0.
    pieces: Pieces | None = None  # The model's own, if the text is just what they spell.
    warnings: frozenset[str] = frozenset()


Answer = Iterator[Translation]  # The best first. It is empty for a text that is too long.
Asking = Generator[list[str], list[Answer], T]


def together(askers: Iterable[Asking[T]]) -> Asking[list[T]]:
    running = dict(enumerate(askers))
    results: dict[int, T] = {}
    replies: dict[int, list[Answer]] = {}
    while True:
        asked: dict[int, list[str]] = {}
        for index, asker in running.items():
            try:
                asked[index] = asker.send(replies[index]) if replies else next(asker)
            except StopIteration as end:
                results[index] = end.value
        if not asked:
            return [results[index] for index in range(len(results))]
        running = {index: running[index] for index in asked}
        answers = iter((yield [text for texts in asked.values() for text in texts]))
        replies = {index: list(islice(answers, len(texts))) for index, texts in asked.items()}


def result_of(asker: Asking[T], answer: Callable[[list[str]], list[Answer]]) -> T:
    try:
        texts = next(asker)
        while True:
            texts = asker.send(answer(texts))
    except StopIteration as end:
        return end.value
