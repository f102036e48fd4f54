"""Splits the pairs of a corpus into words, in a stream and on several processes."""

import contextlib
import signal
import unicodedata
from collections.abc import Generator, Iterator
from functools import partial
from itertools import islice
from multiprocessing.pool import Pool
from typing import NamedTuple

from fairseq_advaug.corpus.record import Settings
from fairseq_advaug.readers.base import Pair, ParallelText
from fairseq_advaug.text.same import sentence_key

_STOP_SIGNALS = {signal.SIGINT, signal.SIGTERM}
_PAIRS_A_TASK = 500
_MOST_CHECKED_PAIRS = 10_000  # For the share that Moses cannot restore, which is slow to find.


class Tokenised(NamedTuple):
    """Each field has an entry for each side."""

    keys: list[str]  # From `sentence_key`.
    words: list[list[str]]
    restored: list[bool]  # Whether its words join to the sentence again. Empty if not checked.


def tokenised(
    text: ParallelText, settings: Settings, workers: int
) -> Generator[Tokenised, None, None]:
    tokenise = partial(_split_pair, settings, -(-text.size // _MOST_CHECKED_PAIRS))
    pairs = enumerate(text.pairs())
    if workers == 1:
        yield from map(tokenise, pairs)
        return
    with _pool(workers) as pool:
        # In blocks, or the pool's results would pile up whenever writing them is the slower part.
        while block := list(islice(pairs, 8 * workers * _PAIRS_A_TASK)):
            yield from pool.imap(tokenise, block, _PAIRS_A_TASK)


def _split_pair(settings: Settings, stride: int, numbered: tuple[int, Pair]) -> Tokenised:
    index, pair = numbered
    result = Tokenised(list(map(sentence_key, pair)), [], [])
    for lang, sentence in zip(settings.langs, pair, strict=True):
        tokenizer = settings.tokenizer_for(lang)
        result.words.append(words := tokenizer.model_words(sentence))
        if settings.tokenizer == "moses" and index % stride == 0:
            lowered = unicodedata.normalize("NFC", sentence.lower())
            wanted = lowered if settings.lowercase else sentence
            result.restored.append(tokenizer.sentence(words) == wanted)
    return result


def _leave_signals_to_parent() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, _STOP_SIGNALS)


@contextlib.contextmanager
def _pool(workers: int) -> Iterator[Pool]:
    # A signal that reaches a new worker before it has set its handlers can be lost, and the pool
    # then waits for it for ever. Workers inherit the mask, which holds the signal until then.
    with contextlib.ExitStack() as stack:
        previous = signal.pthread_sigmask(signal.SIG_BLOCK, _STOP_SIGNALS)
        try:
            pool = stack.enter_context(Pool(workers, _leave_signals_to_parent))
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, previous)
        yield pool
