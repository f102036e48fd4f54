"""What `evaluate` finds and `report` shows."""

import json
import statistics
from dataclasses import asdict, dataclass, field
from pathlib import Path

from fairseq_advaug.errors import UsageError
from fairseq_advaug.evaluation.training_log import Curves

FORMAT_VERSION = 1
CLEAN = "clean"
METRICS = {"bleu": "BLEU", "chrf": "chrF", "tokenized_bleu": "tokenised BLEU"}


@dataclass
class Run:
    """One checkpoint. Runs of one system differ in their seeds."""

    system: str
    checkpoint: str
    seed: int
    curves: Curves = field(default_factory=dict)
    # By test set. Scores are the METRICS and, except for the baseline, `p_value`.
    hypotheses: dict[str, list[str]] = field(default_factory=dict)
    scores: dict[str, dict[str, float]] = field(default_factory=dict)


@dataclass
class Results:
    source_lang: str
    target_lang: str
    search: str
    signatures: dict[str, str]
    sources: dict[str, list[str]]  # By test set; CLEAN is first.
    references: list[list[str]]
    runs: list[Run]  # The first is of the baseline.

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
            if stored.pop("format_version") == FORMAT_VERSION:
                return cls(**{**stored, "runs": [Run(**run) for run in stored["runs"]]})
        except (ValueError, KeyError, TypeError, AttributeError):
            raise UsageError(f"{path} is damaged or not from `evaluate`; run that again") from None
        raise UsageError(f"{path} is from a later release; upgrade fairseq-advaug")


def mean_and_spread(runs: list[Run], test_set: str, metric: str) -> tuple[float, float | None]:
    """The spread is the sample's standard deviation, which one run does not have."""
    values = [run.scores[test_set][metric] for run in runs]
    return statistics.mean(values), statistics.stdev(values) if len(values) > 1 else None
