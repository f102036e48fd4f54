"""Several metrics' scores of a translation, and their significance against another."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fairseq_advaug.corpus.record import Settings
from fairseq_advaug.evaluation import significance
from fairseq_advaug.evaluation.metrics import METRICS, Metric, MetricSetup, Segments
from fairseq_advaug.evaluation.significance import RESAMPLES

__all__ = ["DEFAULT_METRICS", "RESAMPLES", "Measure", "Scorer", "measure", "metric_setup"]

DEFAULT_METRICS = ("bleu", "chrf", "tokenized_bleu", "chrf++")
_SAMPLE_LINES = 200


def metric_setup(
    settings: Settings, test_sets: Sequence[Sequence[Sequence[str]]], tokenize: str | None
) -> MetricSetup:
    """Each test set is its reference files. A model of lower-cased text is scored without case."""
    counts = {len(references) for references in test_sets}
    lines = [line for references in test_sets for line in references[0]]
    return MetricSetup(
        settings.target_lang,
        settings.lowercase,
        settings.tokenizer_for(settings.target_lang),
        sample=lines[:: max(1, len(lines) // _SAMPLE_LINES)],
        reference_count=counts.pop() if len(counts) == 1 else None,
        tokenize=tokenize,
    )


def length_ratio(translations: Sequence[str], references: Sequence[str]) -> float:
    """In characters, which every script has."""
    return sum(map(len, translations)) / sum(map(len, references))


@dataclass(frozen=True)
class Measure:
    """One metric's verdict on one translation of a test set."""

    score: float
    resampled: np.ndarray  # [RESAMPLES], or empty if there is nothing to compare with.

    def p_value(self, baseline: "Measure") -> float:
        difference = self.score - baseline.score
        return significance.p_value(difference, self.resampled - baseline.resampled)


def measure(metric: Metric, segments: Segments, seed: int | None) -> Measure:
    """`seed` is the bootstrap's, which None leaves out."""
    statistics = metric.statistics(segments)
    resampled = np.empty(0)
    if seed is not None:
        resampled = significance.resampled_scores(statistics, metric.score, seed)
    return Measure(metric.score(statistics.sum(0)), resampled)


class Scorer:
    """The default metrics on one test set, for a script that has translations in hand."""

    def __init__(
        self, settings: Settings, references: Sequence[Sequence[str]], tokenize: str | None = None
    ) -> None:
        setup = metric_setup(settings, [references], tokenize)
        self.metrics: Mapping[str, Metric] = {n: METRICS[n](setup) for n in DEFAULT_METRICS}
        self._blank = Segments((), (), references)

    @functools.cached_property
    def bleu(self) -> Any:
        """sacreBLEU's own object, which holds the references. So do the next two."""
        return self._holding_references("bleu")

    @functools.cached_property
    def chrf(self) -> Any:
        return self._holding_references("chrf")

    @functools.cached_property
    def tokenized_bleu(self) -> Any:
        return self._holding_references("tokenized_bleu")

    def _holding_references(self, name: str) -> Any:
        metric: Any = self.metrics[name]
        return metric.with_references(self._blank)

    def signatures(self) -> dict[str, str]:
        return {name: metric.signature() for name, metric in self.metrics.items()}

    def scores(self, detokenized: Sequence[str], tokenized: Sequence[str]) -> dict[str, float]:
        segments = replace(self._blank, hypotheses=detokenized, tokenized=tokenized)
        return {name: measure(each, segments, None).score for name, each in self.metrics.items()}

    def p_value(self, baseline: Sequence[str], system: Sequence[str]) -> float:
        """Of the difference in BLEU."""
        bleu = functools.partial(measure, self.metrics["bleu"], seed=significance.bootstrap_seed())
        before, after = (bleu(replace(self._blank, hypotheses=each)) for each in (baseline, system))
        return after.p_value(before)
