"""What `evaluate` finds and `report` shows."""

import json
import statistics
from dataclasses import asdict, dataclass, field
from pathlib import Path

from fairseq_advaug.errors import UsageError
from fairseq_advaug.evaluation.training_log import Curves

FORMAT_VERSION = 2  # Version 1 lacks the fields of Results that have defaults.
CLEAN = "clean"  # The name of the test set, if there is only one.
METRICS = {"bleu": "BLEU", "chrf": "chrF", "tokenized_bleu": "tokenised BLEU"}  # Of version 1.


def p_key(metric: str) -> str:
    """Where a run's scores have the p-value of this metric."""
    return "p_value" if metric == "bleu" else f"{metric}_p_value"


@dataclass
class Run:
    """One model, or its finished translations. Runs of one system differ in their seeds."""

    system: str
    checkpoint: str  # Or the bundle, or the files.
    seed: int | None  # Unknown for finished translations.
    curves: Curves = field(default_factory=dict)
    # By test set. Scores are by metric and, except for the baseline, by its `p_key`.
    hypotheses: dict[str, list[str]] = field(default_factory=dict)
    scores: dict[str, dict[str, float]] = field(default_factory=dict)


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
    metrics: dict[str, str] = field(default_factory=lambda: dict(METRICS))  # With their labels.
    further_references: dict[str, list[list[str]]] = field(default_factory=dict)  # By test set.
    origins: dict[str, str] = field(default_factory=dict)  # Of each source, its clean test set.
    verdict: Verdict | None = None

    @property
    def main_metric(self) -> str:
        return next(iter(self.metrics))

    @property
    def clean_sets(self) -> list[str]:
        return [next(iter(self.sources)), *self.further_references]

    def origin_of(self, test_set: str) -> str:
        return self.origins.get(test_set, self.clean_sets[0])

    def references_of(self, test_set: str) -> list[list[str]]:
        return self.further_references.get(self.origin_of(test_set), self.references)

    @property
    def systems(self) -> dict[str, list[Run]]:
        names = dict.fromkeys(run.system for run in self.runs)
        return {name: [run for run in self.runs if run.system == name] for name in names}

    def baseline_of(self, run: Run) -> Run:
        """The baseline's run with the same seed, or else its first."""
        runs = self.systems[self.runs[0].system]
        return next((other for other in runs if other.seed == run.seed), runs[0])

    def to_json(self) -> str:
        content = {"format_version": FORMAT_VERSION, **asdict(self)}
        return json.dumps(content, indent=1, ensure_ascii=False) + "\n"

    @classmethod
    def load(cls, path: Path) -> "Results":
        try:
            stored = json.loads(path.read_bytes())
            if stored.pop("format_version") in (1, FORMAT_VERSION):
                stored["verdict"] = stored.get("verdict") and Verdict(**stored["verdict"])
                return cls(**{**stored, "runs": [Run(**run) for run in stored["runs"]]})
        except (ValueError, KeyError, TypeError, AttributeError):
            raise UsageError(f"{path} is damaged or not from `evaluate`; run that again") from None
        raise UsageError(f"{path} is from a later release; upgrade fairseq-advaug")


def mean_and_spread(runs: list[Run], test_set: str, metric: str) -> tuple[float, float | None]:
    """The spread is the sample's standard deviation, which one run does not have."""
    values = [run.scores[test_set][metric] for run in runs]
    return statistics.mean(values), statistics.stdev(values) if len(values) > 1 else None
