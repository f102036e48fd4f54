"""What the grid's finished runs say: each system's setting, what is missing, and the CSV files."""

import csv
import io
from collections.abc import Iterator
from pathlib import Path

import runs
import systems
from runs import Job, Row

from fairseq_advaug.common.files import write_whole
from fairseq_advaug.errors import UsageError
from fairseq_advaug.experiments.experiment import Experiment

_PROVENANCE = ("train_seconds", "stock_epoch_seconds", "commit", "hardware", "setting")


class Standings:
    def __init__(self, results: Path, experiments: dict[str, Experiment] | None = None) -> None:
        self.results, self.runs = results, runs.load(results)
        self.experiments = experiments or systems.read()

    def add(self, run: Row) -> None:
        runs.save(run, self.results)
        self.runs[run["setting"], run["seed"]] = run

    def refuse_others(self, origin: Row) -> None:
        """One table must not mix runs of different text, or of different shared options."""
        causes = {"corpus": "another corpus or other pairs", "options": "other shared options"}
        for key, cause in causes.items():
            if any(run[key] != origin[key] for run in self.runs.values()):
                raise UsageError(f"{self.results} has runs with {cause}; name another --results")

    def tried(self, system: str) -> dict[str, Row]:
        """The runs with seed 1, by their methods."""
        methods = self.experiments[system].method
        return {method: self.runs[method, 1] for method in methods if (method, 1) in self.runs}

    def chosen(self, system: str) -> str:
        """The method that is best on validation."""
        tried = self.tried(system)
        return max(tried, key=lambda method: tried[method]["valid_bleu"])

    def seeds(self, system: str) -> list[Row]:
        """The runs that the system is scored by."""
        if not self.tried(system):
            return []
        return [self.runs[job] for job in self._scored_jobs(system) if job in self.runs]

    def _scored_jobs(self, system: str) -> Iterator[Job]:
        method = self.chosen(system)
        for seed in range(1, self.experiments[system].seeds + 1):
            run = self.runs.get((method, seed))
            is_early = run and len(run["valid_nll"][-1]) in systems.STOPPED_BY_WARM_UP
            yield method + systems.MORE_PATIENCE if is_early else method, seed

    def missing(self, names: list[str]) -> list[Job]:
        """Further seeds wait until all of a system's settings are tried."""
        jobs = []
        for system in names:
            methods = self.experiments[system].method
            if len(self.tried(system)) < len(methods):
                jobs += [(method, 1) for method in methods]
            else:
                jobs += self._scored_jobs(system)
        # Seed by seed, so that a grid cut short has treated its systems alike.
        jobs.sort(key=lambda job: job[1])
        return [job for job in dict.fromkeys(jobs) if job not in self.runs]

    def write(self) -> None:
        _write_csv(self.results / "multi30k-10k-tuning.csv", list(self._tuning_rows()))
        _write_csv(self.results / "multi30k-10k.csv", list(self._test_rows()))

    def _tuning_rows(self) -> Iterator[Row]:
        for system in self.experiments:
            for run in self.tried(system).values():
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
        for system in self.experiments:
            for run in self.seeds(system):
                for name, scores in run["test"].items():
                    yield {
                        "system": system,
                        "seed": run["seed"],
                        "noise_kind": "typos" if name.startswith("typos") else "word",
                        "noise": name.partition(":")[2] or 0,
                        **{key: scores[key] for key in ("bleu", "sacrebleu", "chrf")},
                        **{key: run[key] for key in _PROVENANCE},
                    }


def _write_csv(path: Path, rows: list[Row]) -> None:
    if rows:
        text = io.StringIO()
        writer = csv.DictWriter(text, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
        write_whole(path, text.getvalue().encode())
