"""Train and score the systems of systems.py on the first 10,000 pairs of Multi30k, de-en.

Every setting is trained with seed 1 and scored on validation. Each system's best then gets its
other seeds, and only its test scores are written. Rows that the results have already are skipped,
and an interrupted run resumes.
"""

import argparse
import csv
import hashlib
import io
import itertools
import json
import multiprocessing
import platform
import subprocess
import time
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import systems
import torch
from forked import fairseq_train, in_fresh_process

from fairseq_advaug import cli
from fairseq_advaug.corpus.folders import write_whole
from fairseq_advaug.corpus.lines import read_lines, write_lines
from fairseq_advaug.corpus.record import Record
from fairseq_advaug.evaluation.evaluate import Options, evaluate
from fairseq_advaug.evaluation.results import CLEAN, Results
from fairseq_advaug.evaluation.scores import Scorer
from fairseq_advaug.evaluation.training_log import LOG_NAME, read_curves
from fairseq_advaug.export import export_fairseq
from fairseq_advaug.stock_training import PLUGIN

PAIRS = 10_000
NOISE = {"word:0.05": 0.05, "word:0.1": 0.1, "word:0.15": 0.15, "typos:0.15": 0.15}
Row = dict[str, Any]


def command(*arguments: object) -> None:
    if in_fresh_process(cli.main, list(map(str, arguments))) != 0:
        raise SystemExit(1)


def make_inputs(corpus: Path, work: Path) -> None:
    """The data, SCA's LMs, and the noisy test sets with an LM of their own."""
    data, judge = work / "data", work / "noise-lm"
    if not data.exists():
        work.mkdir(parents=True, exist_ok=True)
        for lang in ("de", "en"):
            write_lines(work / f"train.{lang}", list(read_lines(corpus / f"train.{lang}"))[:PAIRS])
        command(
            *("prepare", "-s", "de", "-t", "en", "--trainpref", work / "train", "--destdir", data),
            *("--validpref", corpus / "val", "--testpref", corpus / "test_2016_flickr"),
            *("--lowercase", "--joined-dictionary", "--bpe-merges", 4000),
        )
    # The split `both`: the pairs, and then the pairs turned round.
    for kind, (lang, other) in itertools.product(("bin", "idx"), (("de", "en"), ("en", "de"))):
        for split, text in (("both", lang), ("both1", other)):
            if not (link := data / f"{split}.de-en.{lang}.{kind}").exists():
                link.symlink_to(f"train.de-en.{text}.{kind}")
    if not (work / "lm" / "trained").exists():
        command("train-lm", data, "--save-dir", work / "lm", "--max-epoch", 10)
        (work / "lm" / "trained").touch()
    for name, rate in NOISE.items():
        if not noisy_file(work, name).exists():
            command("train-lm", data, "--save-dir", judge, "--bidirectional", "--max-epoch", 10)
            command(
                *("noise", name.partition(":")[0], "--rate", rate, "--input", data / "test.raw.de"),
                *("--data", data, "--lm", judge / "de" / "checkpoint_best.pt"),
                *("--keyboard", "qwertz", "--min-letters", 4, "--output", noisy_file(work, name)),
            )


def noisy_file(work: Path, name: str) -> Path:
    return work / f"test.{name.replace(':', '-')}.de"


@dataclass(frozen=True)
class Job:
    work: Path
    setting: str
    seed: int

    @property
    def folder(self) -> Path:
        digest = hashlib.sha256(f"{systems.SHARED} {self.setting}".encode()).hexdigest()
        return self.work / "runs" / f"{digest[:10]}-seed{self.seed}"

    def run(self, cuda: bool, provenance: Row) -> Row:
        summary = self.folder / "summary.json"
        if not summary.exists():
            stages = self._train(cuda)
            curves = [read_curves(stage / LOG_NAME) for stage in stages]
            losses = [row["nll_loss"] for row in curves[-1]["valid"]]
            row = {
                "valid_bleu": in_fresh_process(self._score, stages[-1]),
                "epochs": "+".join(str(len(each["train"])) for each in curves),
                "best_valid_nll": min(losses),
                "last_valid_nll": losses[-1],
                "train_seconds": round(sum(each["train"][-1]["wall"] for each in curves)),
            }
            write_whole(summary, json.dumps(row | provenance).encode())
        return json.loads(summary.read_bytes())

    def _train(self, cuda: bool) -> list[Path]:
        lms = {
            f"{side}_lm": self.work / "lm" / lang / "checkpoint_best.pt"
            for side, lang in (("source", "de"), ("target", "en"))
        }
        stages: list[Path] = []
        for number, flags in enumerate(self.setting.split(" then "), 1):
            folder = self.folder / f"stage{number}"
            folder.mkdir(parents=True, exist_ok=True)
            arguments = [
                *(self.work / "data", "--user-dir", PLUGIN, "--save-dir", folder),
                *(flag.format(**lms) for flag in f"{systems.SHARED} {flags}".split()),
                *("--seed", self.seed, "--keep-last-epochs", systems.AVERAGED_EPOCHS),
                *("--log-format", "json", "--num-workers", 0, "--max-tokens-valid", 16384),
                *(("--fp16", "--fp16-init-scale", 8) if cuda else ("--cpu",)),
                *(("--finetune-from-model", stages[-1] / "checkpoint_last.pt") if stages else ()),
            ]
            if not (folder / "trained").exists():
                in_fresh_process(fairseq_train, list(map(str, arguments)), str(folder / LOG_NAME))
                (folder / "trained").touch()
            stages.append(folder)
        return stages

    def _score(self, stage: Path) -> float:
        """Validation BLEU. The test's results stay unread unless this setting wins."""
        data, model = self.work / "data", [("system", stage / "average.pt")]
        export_fairseq(sorted(stage.glob("checkpoint[0-9]*.pt")), model[0][1])
        noisy = {name: noisy_file(self.work, name) for name in NOISE}
        valid, test = (
            evaluate(data, model, sources, [data / f"{split}.raw.en"], Options(beam=5))
            for split, sources in (
                ("valid", {CLEAN: data / "valid.raw.de"}),
                ("test", {CLEAN: data / "test.raw.de", **noisy}),
            )
        )
        write_whole(self.folder / "test.json", test.to_json().encode())
        return round(valid.runs[0].scores[CLEAN]["tokenized_bleu"], 2)

    def test_rows(self, baseline: "Job") -> list[Row]:
        results, rows = Results.load(self.folder / "test.json"), []
        scorer = Scorer(Record.load(self.work / "data").settings, results.references)
        for name, scores in results.runs[0].scores.items():
            p_value = None
            if baseline != self and (baseline.folder / "test.json").exists():
                other = Results.load(baseline.folder / "test.json").runs[0].hypotheses[name]
                p_value = round(scorer.p_value(other, results.runs[0].hypotheses[name]), 4)
            rows.append(
                {
                    "noise_kind": "typos" if name.startswith("typos") else "word",
                    "noise": NOISE.get(name, 0),
                    "bleu": round(scores["tokenized_bleu"], 2),
                    "sacrebleu": round(scores["bleu"], 2),
                    "chrf": round(scores["chrf"], 2),
                    "p_value": p_value,
                }
            )
        return rows


class Table:
    """A CSV file that is written whole after every change."""

    def __init__(self, path: Path) -> None:
        self.path, self.rows = path, list[Row]()
        if path.exists():
            self.rows = list(csv.DictReader(path.read_text(encoding="utf-8").splitlines()))

    def find(self, **wanted: object) -> list[Row]:
        return [r for r in self.rows if all(str(r[k]) == str(v) for k, v in wanted.items())]

    def put(self, rows: list[Row], **replaced: object) -> None:
        outdated = self.find(**replaced)
        self.rows = [row for row in self.rows if row not in outdated] + rows
        self.rows.sort(key=lambda row: (row["system"], int(row["seed"])))
        text = io.StringIO()
        writer = csv.DictWriter(text, list(self.rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(self.rows)
        write_whole(self.path, text.getvalue().encode())


class Grid:
    def __init__(self, work: Path, results: Path) -> None:
        self.work = work
        self.tuning = Table(results / "multi30k-10k-tuning.csv")
        self.scores = Table(results / "multi30k-10k.csv")

    def chosen(self, system: str) -> str | None:
        """None until all of its settings have been tried."""
        tried = [self.tuning.find(system=system, setting=s) for s in systems.SETTINGS[system]]
        return (
            max(tried, key=lambda r: float(r[0]["valid_bleu"]))[0]["setting"]
            if all(tried)
            else None
        )

    def missing(self, names: list[str]) -> list[tuple[str, Job]]:
        jobs = []
        for system in names:
            for setting in systems.SETTINGS[system]:
                if not self.tuning.find(system=system, setting=setting):
                    jobs.append((system, Job(self.work, setting, 1)))
            if best := self.chosen(system):
                for seed in range(1, systems.SEEDS.get(system, 1) + 1):
                    if not self.scores.find(system=system, setting=best, seed=seed):
                        jobs.append((system, Job(self.work, best, seed)))
        return jobs

    def record(self, system: str, job: Job, summary: Row) -> None:
        key = {"system": system, "seed": job.seed}
        if job.seed == 1:
            self.tuning.put([key | summary | {"setting": job.setting}], **key, setting=job.setting)
        if job.setting == self.chosen(system):
            baseline = Job(self.work, self.chosen("baseline") or "", 1)
            kept = {name: summary[name] for name in ("train_seconds", "commit", "hardware")}
            rows = job.test_rows(job if system == "baseline" else baseline)
            self.scores.put([key | row | kept | {"setting": job.setting} for row in rows], **key)


def describe_hardware(jobs: int) -> tuple[bool, str]:
    cuda = torch.cuda.is_available()
    name = f"{torch.cuda.get_device_name()} fp16" if cuda else f"{platform.machine()} CPU fp32"
    return cuda, name if jobs == 1 else f"{name} shared by up to {jobs} runs"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--corpus", type=Path, required=True, help="train, val and test_2016_flickr, .de and .en")
    add("--work", type=Path, default=Path("runs/grid"), help="default: %(default)s")
    add("--results", type=Path, default=Path(__file__).parent / "results")
    add("--systems", nargs="*", choices=systems.SETTINGS, default=list(systems.SETTINGS))
    add("--jobs", type=int, default=1, help="runs at once; above 1, their times do not compare")
    add("--commit", help="default: git's")
    args = parser.parse_args()
    make_inputs(args.corpus, args.work)
    cuda, hardware = in_fresh_process(describe_hardware, args.jobs)
    git = ["git", "-C", str(PLUGIN), "rev-parse", "--short", "HEAD"]
    commit = args.commit or subprocess.check_output(git, text=True).strip()
    provenance = {"commit": commit, "hardware": hardware}

    grid, started, failed = Grid(args.work, args.results), time.monotonic(), []
    running: dict[Future[Row], tuple[str, Job]] = {}
    with ProcessPoolExecutor(args.jobs, multiprocessing.get_context("fork")) as pool:
        while missing := [each for each in grid.missing(args.systems) if each not in failed]:
            for system, job in missing:
                if len(running) < args.jobs and job not in [j for _, j in running.values()]:
                    running[pool.submit(job.run, cuda, provenance)] = system, job
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                system, job = running.pop(future)
                if error := future.exception():
                    failed.append((system, job))
                else:
                    grid.record(system, job, future.result())
                outcome = repr(error) if error else f"valid {future.result()['valid_bleu']}"
                minutes = (time.monotonic() - started) / 60
                print(
                    f"{minutes:.1f} min: {system} seed {job.seed}, {job.setting}: {outcome}",
                    flush=True,
                )
    if failed:
        raise SystemExit(f"{len(failed)} runs failed; run again to resume them")


if __name__ == "__main__":
    main()
