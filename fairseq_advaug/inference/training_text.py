"""Reads from a model's data folder what translating must know of its training text."""

import math
from pathlib import Path

import numpy as np
from fairseq.data import data_utils

from fairseq_advaug.corpus.binary import BinaryFolder
from fairseq_advaug.corpus.codec import Codec
from fairseq_advaug.corpus.record import RECORD_NAME, Record
from fairseq_advaug.inference.bundle import is_bundle, open_bundle
from fairseq_advaug.text.habits import Habits, habits_of_pairs
from fairseq_advaug.text.languages import language_code

_USUAL_SHARE = 0.99  # Of the training sentences, which have at most the usual length.
_LEAST_USUAL_LENGTH = 20  # A corpus that is mostly a word list must not have sentences chopped.
_USUAL_LENGTH_WITHOUT_DATA = 100
_SAMPLED_PAIRS = 10_000


def usual_length(corpus: BinaryFolder) -> int:
    if is_bundle(corpus.path):
        return open_bundle(corpus.path).usual_length
    if not len(lengths := _lengths(corpus, corpus.source_lang)):
        return _USUAL_LENGTH_WITHOUT_DATA
    return max(math.ceil(np.quantile(lengths, _USUAL_SHARE)), _LEAST_USUAL_LENGTH)


def habits(corpus: BinaryFolder) -> Habits | None:
    """None if the folder has no training text, or no tokeniser for it."""
    if is_bundle(corpus.path):
        return open_bundle(corpus.path).habits
    sources, targets = (_lengths(corpus, lang).sum() for lang in corpus.langs)
    if not (sources and targets and set(corpus.langs) == set(recorded_langs(corpus.path) or ())):
        return None
    sides = []
    for lang in corpus.langs:
        decode = Codec(corpus.path, lang).decode
        sides.append([decode(" ".join(x)) for x in corpus.sample("train", lang, _SAMPLED_PAIRS)])
    ratio = max(round(float(targets / sources), 2), 0.01)
    return habits_of_pairs(zip(*sides, strict=True), language_code(corpus.source_lang), ratio)


def recorded_langs(data: Path) -> tuple[str, str] | None:
    return Record.load(data).settings.langs if (data / RECORD_NAME).is_file() else None


def _lengths(corpus: BinaryFolder, lang: str) -> np.ndarray:
    """Of each sentence of training, in pieces."""
    splits = [data_utils.load_indexed_dataset(str(each)) for each in corpus.parts("train", lang)]
    sizes = [split.sizes.astype(np.int64) - 1 for split in splits if split is not None]  # No </s>.
    return np.concatenate(sizes or [np.zeros(0)])
