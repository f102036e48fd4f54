"""Runs, by `compare`, each method and seed of experiments/ that scores.csv lacks, in their order.

It may be stopped at any time. The same command then resumes each run, with the code that began it.
"""

import argparse
import contextlib
import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import yaml
from corpora import CORPORA, OPTIONAL_ENDINGS, text_of
from filelock import FileLock, Timeout
from machine import Slot, slots
from sacrebleu import BLEU
from scores import SCORES, Row, add_scores, key_of, read_scores

ROOT = Path(__file__).resolve().parents[1]
PACKAGE = "fairseq_advaug"
_SINGLE_FILES = ("monolingual", "source-monolingual", "misspellings")
# The stages that no method changes: the LMs, and the noisy test sets. Without its record of the
# defaults, a folder that has an LM would pass for an old one, and get the old defaults.
_SHARED = ("recommended.json", "*lm", "text/noisy-*", "stages/noisy-*.json")


@dataclass(frozen=True)
class Run:
    file: Path  # The experiment, in a folder such as 1-multi30k-4k.
    method: str
    seed: int
    is_try: bool  # It is scored on validation alone.
    metric: str
    text: tuple[str, ...]  # The names of the files that it reads.

    @property
    def corpus(self) -> str:
        return self.file.parent.name.partition("-")[2]

    @property
    def remark(self) -> str:
        """What sets a file's runs apart from others of their method: `2-a+one-round.yaml`."""
        return "".join(f", {each.replace('-', ' ')}" for each in self.file.stem.split("+")[1:])

    @property
    def system(self) -> str:
        """A try is known by all its settings. A table's row has the name of its method."""
        return (self.method if self.is_try else self.method.partition("@")[0]) + self.remark

    @property
    def key(self) -> tuple[str, ...]:
        return self.corpus, self.system, str(self.seed), "valid" if self.is_try else "clean"

    def missing_files(self, corpora: Path) -> list[str]:
        files = (CORPORA[self.corpus][name].file for name in self.text)
        return [file for file in files if not (corpora / file).is_file()]

    def out(self, work: Path) -> Path:
        """A try that goes on into a table finds its model here."""
        digest = hashlib.sha256(f"{self.method}{self.remark}".encode()).hexdigest()
        return work / self.corpus / digest[:10]

    def shared(self, work: Path) -> Path:
        """Holds the stages that runs with the same options have in common."""
        options = yaml.safe_load(self.file.read_text(encoding="utf-8"))
        common = {k: v for k, v in options.items() if k not in ("method", "seeds", "validate-only")}
        digest = hashlib.sha256(json.dumps(common, sort_keys=True).encode()).hexdigest()
        return work / self.corpus / f"shared-{digest[:10]}"

    def __str__(self) -> str:
        return f"{self.corpus} {self.system} seed {self.seed}"


def listed_runs(experiments: Path) -> Iterator[Run]:
    for file in sorted(experiments.glob("[0-9]*/*.yaml")):
        options = yaml.safe_load(file.read_text(encoding="utf-8"))
        is_try, metric = options.get("validate-only", False), options["metric"]
        stems = [options[key] for key in ("trainpref", "validpref", "testpref") if key in options]
        text = [f"{x}.{options[side]}" for x in stems for side in ("source-lang", "target-lang")]
        text += [name for _, *names in options.get("test", []) for name in names]
        text += [options[key] for key in _SINGLE_FILES if key in options]
        for seed, method in product(range(1, options.get("seeds", 1) + 1), options["method"]):
            yield Run(file, method, seed, is_try, metric, tuple(text))


def lacking_runs(args: argparse.Namespace) -> list[Run]:
    scored = set(map(key_of, read_scores(args.scores)))
    runs = [run for run in listed_runs(args.experiments) if run.key not in scored]
    return [run for run in runs if re.search(args.only, str(run))]


def short_hash(revision: str) -> str:
    words = ["git", "rev-parse", "--short=7", revision]
    return subprocess.check_output(words, cwd=ROOT, text=True).strip()


def frozen_code(commit: str, work: Path, is_installed: bool) -> Path:
    """A copy of the package, so that work on the clone cannot change a run."""
    folder = work / "code" / commit
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_name(f"{commit}.lock")):  # Several commands may share the list.
        if folder.exists():
            return folder
        partial = folder.with_name(f"{commit}.partial")
        partial.mkdir(exist_ok=True)
        if is_installed:
            shutil.copytree(ROOT / PACKAGE, partial / PACKAGE, dirs_exist_ok=True)
        else:
            archive = subprocess.check_output(["git", "archive", commit, PACKAGE], cwd=ROOT)
            subprocess.run(["tar", "-x", "-C", partial], input=archive, check=True)
        partial.rename(folder)
    return folder


def write_text(run: Run, args: argparse.Namespace) -> Path:
    folder = args.work / run.corpus / "text"
    folder.mkdir(parents=True, exist_ok=True)
    for name in run.text:
        content = text_of(CORPORA[run.corpus][name], args.corpora)
        if not (folder / name).exists() or (folder / name).read_bytes() != content:
            (folder / name).write_bytes(content)
    return folder


def copy_shared_stages(source: Path, target: Path) -> None:
    """Each takes minutes, and all rows of a table must meet the same noise."""
    for path in (path for pattern in _SHARED for path in source.glob(pattern)):
        if not (copy := target / path.relative_to(source)).exists():
            copy.parent.mkdir(parents=True, exist_ok=True)
            (shutil.copytree if path.is_dir() else shutil.copy)(path, copy)


def bleu_with_ending(translations: list[str], references: list[str], ending: str) -> float:
    ours, theirs = ([line + ending for line in each] for each in (translations, references))
    return float(BLEU(tokenize="none", force=True).corpus_score(ours, [theirs]).score)


def rows_of(run: Run, out: Path, facts: Row, is_timed: bool) -> Iterator[Row]:
    def row(test: str, scores: dict[str, Any]) -> Row:
        figures = {
            "bleu": scores.get("tokenized_bleu" if run.metric == "tokenized_bleu" else "bleu"),
            "chrf_plus": scores.get("chrf++"),
            "length_ratio": scores.get("length_ratio"),
            "copied": scores["copied_words"] / 100 if "copied_words" in scores else None,
            "minutes": standing["seconds"] / 60 if is_timed else None,
        }
        shown = {name: f"{value:.3f}" for name, value in figures.items() if value is not None}
        names = {"corpus": run.corpus, "system": run.system, "seed": str(run.seed), "test": test}
        return names | shown | facts

    def is_own(found: dict[str, Any]) -> bool:
        return (found["system"], found["seed"]) == (run.method, run.seed)

    standings = (json.loads(path.read_bytes()) for path in out.glob("*/valid.json"))
    (standing,) = filter(is_own, standings)
    if run.is_try:
        yield row("valid", standing | {run.metric: standing["score"]})
        return
    for report in sorted(out.glob("report-*/results.json")):
        name = report.parent.name.removeprefix("report-")
        results = json.loads(report.read_bytes())
        (found,) = filter(is_own, results["runs"])
        for noise, scores in found["scores"].items():
            parts = [part for part in (name, noise) if part not in ("test", "clean")]
            yield row(" ".join(parts) or "clean", scores)
        if ending := OPTIONAL_ENDINGS.get(run.corpus):
            translations = next(iter(found["hypotheses"].values()))
            bleu = bleu_with_ending(translations, results["references"][0], ending)
            yield row("full stops", {run.metric: bleu})


@dataclass
class Started:
    run: Run
    lock: FileLock
    commit: str
    process: subprocess.Popen[bytes]


def start(run: Run, slot: Slot, args: argparse.Namespace) -> Started | None:
    """None if another process has this method's folder."""
    out = run.out(args.work)
    out.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(out.with_suffix(".lock"))
    try:
        lock.acquire(timeout=0)
    except Timeout:
        return None
    if not (began_with := out.with_suffix(".commit")).exists():
        began_with.write_text(args.commit if args.without_git else short_hash(args.commit))
    commit = began_with.read_text()
    code = frozen_code(commit, args.work, args.without_git)
    copy_shared_stages(run.shared(args.work), out)
    words = [sys.executable, "-m", f"{PACKAGE}.cli", "compare", "--config", run.file]
    words += ["--method", run.method, "--seeds", str(run.seed), "--out", out]
    words += ["--threads", str(args.threads)]
    print(f"{run}: started; its log is {out.with_suffix('.log')}", flush=True)
    with out.with_suffix(".log").open("ab") as log:
        process = subprocess.Popen(
            words,
            cwd=write_text(run, args),
            env=os.environ | slot.environment | {"PYTHONPATH": str(code)},
            stdout=log,
            stderr=log,
        )
    return Started(run, lock, commit, process)


def finish(started: Started, slot: Slot, args: argparse.Namespace) -> None:
    run = started.run
    if started.process.returncode == 0:
        facts = {"commit": started.commit, "hardware": slot.hardware}
        is_timed = not args.untimed and args.threads == 1  # The tables' minutes are one thread's.
        add_scores(list(rows_of(run, run.out(args.work), facts, is_timed)), args.scores)
        copy_shared_stages(run.out(args.work), run.shared(args.work))
    print(f"{run}: {'FAILED' if started.process.returncode else 'scored'}", flush=True)
    started.lock.release()


def work_through(args: argparse.Namespace) -> list[Run]:
    """Returns the runs that failed. The list is read anew for each run, so it may be edited."""
    places, failed = slots(args.jobs, args.threads), list[Run]()
    running: dict[Slot, Started] = {}
    try:
        while True:
            for slot in (each for each in places if each not in running):
                waiting = (
                    run
                    for run in lacking_runs(args)
                    if run not in failed and not run.missing_files(args.corpora)
                )
                if started := next(filter(None, (start(x, slot, args) for x in waiting)), None):
                    running[slot] = started
            if not running:
                return failed
            while all(each.process.poll() is None for each in running.values()):
                time.sleep(0.2)
            for slot in [slot for slot, x in running.items() if x.process.poll() is not None]:
                finish(ended := running.pop(slot), slot, args)
                failed += [ended.run] * bool(ended.process.returncode)
    finally:
        for each in running.values():
            each.process.terminate()


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--corpora", type=Path, required=True, help="holds the files that corpora.py names")
    add("--work", type=Path, default=ROOT / "runs" / "evidence", help="for models and logs")
    add("--scores", type=Path, default=SCORES)
    add("--experiments", type=Path, default=ROOT / "benchmarks" / "experiments")
    add("--jobs", type=int, help="runs at once; by default, what the cores or the GPUs hold")
    add("--threads", type=int, default=1, help="of each run; with more, it records no minutes")
    add("--only", default="", metavar="REGEX", help="the runs whose line in --list has this")
    add("--list", action="store_true", help="print the runs that are lacking, and run none")
    add("--commit", default="HEAD", help="the code for each new run, as it starts")
    add("--without-git", action="store_true", help="this copy is --commit, and has no history")
    add("--untimed", action="store_true", help="record no minutes, as other work shares the cores")
    args = parser.parse_args(argv)
    args.work, args.experiments = args.work.resolve(), args.experiments.resolve()
    runs = lacking_runs(args)
    for file in dict.fromkeys(x for run in runs for x in run.missing_files(args.corpora)[:1]):
        print(f"{args.corpora} has no {file}, so the runs on it are left out", file=sys.stderr)
    if args.list:
        print(*runs, sep="\n")
        return 0
    with contextlib.suppress(KeyboardInterrupt):
        return int(bool(work_through(args)))
    return 130


if __name__ == "__main__":
    sys.exit(main())
