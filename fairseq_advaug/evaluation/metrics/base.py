"""A metric is a row of numbers for each sentence, and a score from the rows' sum.

That is all that the bootstrap needs, so every metric gets its test of significance.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from fairseq_advaug.common.registry import Registry
from fairseq_advaug.evaluation.choices import DEFAULT_COMET_MODEL
from fairseq_advaug.text.words import Tokenizer


@dataclass(frozen=True)
class MetricSetup:
    """What is the same for all systems and test sets."""

    source_lang: str
    target_lang: str
    lowercase: bool
    tokenizer: Tokenizer  # Its `split` gives the words of tokenised BLEU.
    sample: Sequence[str]  # Some references, which show the script.
    reference_count: int | None  # For each sentence. None if they differ in that.
    tokenize: str | None = None  # sacreBLEU's tokeniser, if the user has chosen one.
    comet_model: str = DEFAULT_COMET_MODEL
    cpu: bool = False


@dataclass(frozen=True)
class Segments:
    """One system's translations of one test set."""

    sources: Sequence[str]
    hypotheses: Sequence[str]
    references: Sequence[Sequence[str]]  # For each reference file, its lines. None is blank.
    tokenized: Sequence[str] | None = None  # The hypotheses, if the model's own words are known.


class Metric(ABC):
    """Creating one must fail if it could not score, since that comes before any translating."""

    label: ClassVar[str]  # Heads its column.
    needs_source: ClassVar[bool] = False

    def __init__(self, setup: MetricSetup) -> None:
        self.setup = setup

    @abstractmethod
    def statistics(self, segments: Segments) -> np.ndarray:
        """[N, K]: for each of N sentences, K numbers that add up over sentences."""

    @abstractmethod
    def score(self, totals: np.ndarray) -> float:
        """The score of a test set whose statistics sum to totals [K]."""

    def signature(self) -> str:
        """What a reader needs to get the same score."""
        return ""


METRICS = Registry[Metric]("--metrics")
register_metric = METRICS.register
