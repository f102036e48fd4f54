"""What `evaluate` finds and `report` shows."""

import statistics
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from fairseq_advaug.common.versioned import Format
from fairseq_advaug.evaluation.training_log import Curves

# Earlier versions lack some of the fields that have defaults.
FORMAT = Format(3, remedy="name the results.json of `evaluate`, or run that again")
RESULTS_NAME = "results.json"
CLEAN = "clean"  # The name of the test set, if there is only one.
_METRICS_OF_VERSION_1 = {"bleu": "BLEU", "chrf": "chrF", "tokenized_bleu": "tokenised BLEU"}


def p_key(metric: str) -> str:
    """Where a run's scores have its system's p-value in this metric."""
    return "p_value" if metric == "bleu" else f"{metric}_p_value"


@dataclass
class Run:
    """One model, or its finished translations. Runs of one system differ in their seeds."""

    system: str
    checkpoint: str  # Or the bundle, or the files. Never a whole path, as results are handed on.
    seed: int | None  # Unknown for finished translations, as are `beam` and `lenpen`.
    curves: Curves = field(default_factory=dict)
    # By test set. Scores are by metric and, except for the baseline, by its `p_key`.
    hypotheses: dict[str, list[str]] = field(default_factory=dict)
    scores: dict[str, dict[str, float]] = field(default_factory=dict)
    beam: int | None = None
    lenpen: float | None = None
    # These two are not stored. Tokenising the text again may not give back the model's own words.
    words: dict[str, list[str]] = field(default_factory=dict)
    resampled: dict[str, Sequence[float]] = field(default_factory=dict)  # Of the first metric.

    @property
    def name(self) -> str:
        return self.system if self.seed is None else f"{self.system}, seed {self.seed}"


@dataclass
class Background:
    """What a reader of the scores must know, and the translations do not show."""

    left_out: int = 0  # Training pairs, for sharing a sentence with validation or test.
    kept: int = 0  # Test sentences that training saw all the same.
    test_is_validation: bool = False
    failed: Sequence[str] = ()  # Runs that ended without a usable model, named as by `Run.name`.
    findings: Sequence[str] = ()  # The damage that `prepare` found.
    start: str | None = None  # The system that the others were trained further from.
    without_text: str | None = None  # The baseline without its rounds of back-translation.


@dataclass
class Verdict:
    """What `compare` concludes. The gain is that of the best system other than the baseline."""

    winner: str  # On validation.
    sentences: list[str]
    warnings: list[str]
    table: list[list[str]]  # Headings, and then a row for each system.
    gain: float | None = None  # On the test set, over the baseline.
    interval: list[float] | None = None


@dataclass
class Results:
    source_lang: str
    target_lang: str
    search: str
    signatures: dict[str, str]
    sources: dict[str, list[str]]  # By test set, with each one's noisy versions after it.
    references: list[list[str]]  # Of the first test set.
    runs: list[Run]  # The first is of the baseline.
    metrics: dict[str, str] = field(default_factory=_METRICS_OF_VERSION_1.copy)  # With labels.
    further_references: dict[str, list[list[str]]] = field(default_factory=dict)  # By test set.
    origins: dict[str, str] = field(default_factory=dict)  # Of each source, its clean test set.
    verdict: Verdict | None = None
    # By clean test set: the untranslated source's scores, and the references' copied words.
    controls: dict[str, dict[str, float]] = field(default_factory=dict)
    background: Background = field(default_factory=Background)
    format_version: int = FORMAT.version  # Below 3, each p is of one run and ignores the seeds.

    @property
    def baseline(self) -> str:
        return self.runs[0].system

    @property
    def main_metric(self) -> str:
        return next(iter(self.metrics))

    @property
    def main_label(self) -> str:
        return self.metrics[self.main_metric]

    @property
    def clean_sets(self) -> list[str]:
        return [next(iter(self.sources)), *self.further_references]

    def origin_of(self, test_set: str) -> str:
        return self.origins.get(test_set, self.clean_sets[0])

    def references_of(self, test_set: str) -> list[list[str]]:
        return self.further_references.get(self.origin_of(test_set), self.references)

    def sentences_of(self, test_set: str) -> list[tuple[str, ...]]:
        """The references of each line that has any."""
        return list(filter(any, zip(*self.references_of(test_set), strict=True)))

    @property
    def systems(self) -> dict[str, list[Run]]:
        names = dict.fromkeys(run.system for run in self.runs)
        return {name: [run for run in self.runs if run.system == name] for name in names}

    def mean(self, system: str, test_set: str, key: str) -> float:
        return mean_and_spread(self.systems[system], test_set, key)[0]

    def lead(self, system: str, other: str, test_set: str, key: str) -> float:
        return self.mean(system, test_set, key) - self.mean(other, test_set, key)

    def p_value(self, system: str, test_set: str, metric: str) -> float | None:
        """None for the baseline and for too few sentences. Only before version 3 do runs differ."""
        scores = [run.scores[test_set] for run in self.systems[system]]
        return max((each[p_key(metric)] for each in scores if p_key(metric) in each), default=None)

    def to_json(self) -> str:
        content = asdict(self)
        for run in content["runs"]:
            del run["words"], run["resampled"]
        return FORMAT.text(content)

    @classmethod
    def load(cls, path: Path) -> "Results":
        def build(stored: dict[str, Any], version: int) -> "Results":
            stored["runs"] = [Run(**run) for run in stored["runs"]]
            stored["verdict"] = stored.get("verdict") and Verdict(**stored["verdict"])
            stored["background"] = Background(**stored.get("background", {}))
            return cls(**stored, format_version=version)

        return FORMAT.read(path, build)


def mean_and_spread(runs: list[Run], test_set: str, metric: str) -> tuple[float, float | None]:
    """The spread is the sample's standard deviation, which one run does not have."""
    values = [run.scores[test_set][metric] for run in runs]
    return statistics.mean(values), statistics.stdev(values) if len(values) > 1 else None
