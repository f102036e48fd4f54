"""What the grid's finished runs say: each system's setting, what is missing, and the CSV files."""

import csv
import io
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import runs
import systems
from runs import Row

from fairseq_advaug.corpus.folders import write_whole

_PROVENANCE = ("train_seconds", "stock_epoch_seconds", "commit", "hardware", "setting")


@dataclass(frozen=True)
class Standings:
    results: Path

    def tried(self, system: str) -> list[Row]:
        found = (runs.load(self.results, setting, 1) for setting in _settings(system))
        return [run for run in found if run]

    def chosen(self, system: str) -> str:
        """The setting that is best on validation."""
        return max(self.tried(system), key=lambda run: run["valid_bleu"])["setting"]

    def seeds(self, system: str) -> list[Row]:
        """The runs that the system is scored by."""
        if not self.tried(system):
            return []
        found = (runs.load(self.results, *job) for job in self._scored_jobs(system))
        return [run for run in found if run]

    def _scored_jobs(self, system: str) -> Iterator[tuple[str, int]]:
        setting = self.chosen(system)
        for seed in range(1, systems.SEEDS.get(system, 1) + 1):
            run = runs.load(self.results, setting, seed)
            if run and len(run["valid_nll"][-1]) in systems.STOPPED_BY_WARM_UP:
                yield f"{setting} {systems.MORE_PATIENCE}", seed
            else:
                yield setting, seed

    def missing(self, names: list[str]) -> list[tuple[str, int]]:
        """Settings and seeds. Further seeds wait until all of a system's settings are tried."""
        jobs = []
        for system in names:
            settings = _settings(system)
            if len(self.tried(system)) < len(settings):
                jobs += [(setting, 1) for setting in settings]
            else:
                jobs += self._scored_jobs(system)
        # Seed by seed, so that a grid cut short has treated its systems alike.
        jobs.sort(key=lambda job: job[1])
        return [job for job in jobs if not runs.load(self.results, *job)]

    def write(self) -> None:
        _write_csv(self.results / "multi30k-10k-tuning.csv", list(self._tuning_rows()))
        _write_csv(self.results / "multi30k-10k.csv", list(self._test_rows()))

    def _tuning_rows(self) -> Iterator[Row]:
        for system in systems.SETTINGS:
            for run in self.tried(system):
                yield {
                    "system": system,
                    "seed": run["seed"],
                    "valid_bleu": run["valid_bleu"],
                    "epochs": "+".join(str(len(stage)) for stage in run["valid_nll"]),
                    "best_valid_nll": min(run["valid_nll"][-1]),
                    "last_valid_nll": run["valid_nll"][-1][-1],
                    **{key: run[key] for key in _PROVENANCE},
                }

    def _test_rows(self) -> Iterator[Row]:
        for system in systems.SETTINGS:
            for run in self.seeds(system):
                for name, scores in run["test"].items():
                    yield {
                        "system": system,
                        "seed": run["seed"],
                        "noise_kind": "typos" if name.startswith("typos") else "word",
                        "noise": runs.NOISE.get(name, 0),
                        **{key: scores[key] for key in ("bleu", "sacrebleu", "chrf")},
                        **{key: run[key] for key in _PROVENANCE},
                    }


def _settings(system: str) -> list[str]:
    return list(systems.SETTINGS[system].values())


def _write_csv(path: Path, rows: list[Row]) -> None:
    if rows:
        text = io.StringIO()
        writer = csv.DictWriter(text, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
        write_whole(path, text.getvalue().encode())
