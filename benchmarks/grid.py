"""Train and score the systems of experiments/ on the first 10,000 pairs of Multi30k, de-en.

Every setting is trained with seed 1. Each system's best on validation then gets its other seeds.
Runs that the results have already are skipped, and an interrupted one resumes.
"""

import argparse
import json
import logging
import subprocess
from dataclasses import dataclass, replace
from pathlib import Path

import runs
import systems
import torch
from significance import block_counts
from standings import Standings

from fairseq_advaug.common.lines import read_lines, write_lines
from fairseq_advaug.common.stock_training import PLUGIN
from fairseq_advaug.errors import UsageError
from fairseq_advaug.evaluation.evaluate import Evaluation
from fairseq_advaug.evaluation.inputs import Entry
from fairseq_advaug.evaluation.training_log import read_curves
from fairseq_advaug.experiments.experiment import Experiment
from fairseq_advaug.experiments.flags import as_words, parse_flags
from fairseq_advaug.experiments.methods import parse_method
from fairseq_advaug.experiments.scoring import Translation, Validation
from fairseq_advaug.experiments.training import Length, Training
from fairseq_advaug.experiments.workshop import Workshop
from fairseq_advaug.model.execution import has_bf16
from fairseq_advaug.runner.commands import Command
from fairseq_advaug.runner.scheduler import attempt, in_order, run_stages
from fairseq_advaug.runner.store import key_of, load_json

PAIRS = 10_000
_SPLITS = {"train": "train", "valid": "val", "test": "test_2016_flickr"}
_METRICS = {"bleu": "tokenized_bleu", "sacrebleu": "bleu", "chrf": "chrf"}  # By the stored name.


def read_corpus(folder: Path) -> dict[str, list[str]]:
    text = {}
    for split, name in _SPLITS.items():
        for lang in ("de", "en"):
            lines = list(read_lines(folder / f"{name}.{lang}"))
            text[f"{split}.{lang}"] = lines[:PAIRS] if split == "train" else lines
    return text


def shared_options(experiments: list[Experiment]) -> str:
    """A digest of all that the files set, apart from their methods and seeds."""
    plain = vars(Experiment())
    first, *others = (
        {k: v for k, v in vars(each).items() if v != plain[k] and k not in ("method", "seeds")}
        for each in experiments
    )
    if any(other != first for other in others):
        raise UsageError(f"the files in {systems.FOLDER} may differ in `method` and `seeds` alone")
    return key_of(json.loads(json.dumps(first, default=str)))[:16]


def machine(jobs: int) -> tuple[str, list[str]]:
    """Its name, and the flags of its fastest precision."""
    beside = f", {jobs} runs at once" if jobs > 1 else ""
    if torch.cuda.is_available():
        return f"{torch.cuda.get_device_name()}, fp16{beside}", ["--fp16-init-scale", "8"]
    bf16 = has_bf16(torch.device("cpu"))
    name = (
        f"{torch.cpu.get_capabilities()['cpu_name']} with "
        f"{torch.backends.cpu.get_cpu_capability()}, {'bf16' if bf16 else 'fp32'}, "
        f"threads: {max(1, torch.get_num_threads() // jobs)}{beside}"
    )
    return name, ["--advaug-bf16"] if bf16 else []


@dataclass(frozen=True)
class Grid:
    shop: Workshop
    provenance: runs.Row

    def run(self, jobs: list[runs.Job]) -> dict[runs.Job, runs.Row]:
        """Returns those that went well."""
        shop, (test,) = self.shop, self.shop.test_sets()
        goals = {
            (method, seed): Translation.of(
                Validation.of(shop.run(parse_method(method), seed), shop.planner), test
            )
            for method, seed in jobs
        }
        shop.check(goals.values())
        unit = self.stock_epoch_seconds()
        failures = attempt(goals.values(), shop.executor)
        for cause in failures.values():
            print(cause, flush=True)
        return {
            job: self._row(goal) | {"stock_epoch_seconds": unit}
            for job, goal in goals.items()
            if not any(stage.name in failures for stage in in_order([goal]))
        }

    def stock_epoch_seconds(self) -> float:
        """The unit of cost, which carries times from one machine to another.

        It is the baseline's training, with fairseq's own task and criterion in place of ours.
        """
        shop, name = self.shop, f"stock-{key_of(self.provenance['hardware'])[:8]}"
        method = parse_method("baseline@dropout=0.3")
        training = shop.planner.training(name, method, 1, shop.data(), Length(3))
        program, data, *words = training.commands[0].words
        flags = {k: v for k, v in parse_flags(words).items() if not k.startswith(("advaug", "aug"))}
        flags |= {"task": ("translation",), "criterion": ("label_smoothed_cross_entropy",)}
        training.commands = [Command.of(program, data, *as_words(flags))]
        run_stages([training], shop.executor)
        first, *others = (row["wall"] for row in read_curves(training.log_path)["train"])
        return round((others[-1] - first) / len(others), 1)

    def _row(self, translation: Translation) -> runs.Row:
        validation = translation.validation
        run, standing = validation.scored, validation.standing()
        options = replace(validation.options, metrics=list(_METRICS.values()))
        entries = [Entry(run.method.name, run.model)]
        evaluation = Evaluation(run.data.path, entries, [translation.test.files], options)
        evaluation.take_translations(1, load_json(translation.outputs[0]))
        results = evaluation.score()
        stages = [each for each in in_order([run.training]) if isinstance(each, Training)]
        curves = [read_curves(each.log_path)["valid"] for each in stages]
        return {
            "setting": run.method.name,
            "seed": run.seed,
            **self.provenance,
            "train_seconds": round(standing.seconds),
            "valid_nll": [[row["nll_loss"] for row in each] for each in curves],
            "valid_bleu": round(standing.score, 2),
            "test": {
                name: {key: round(scores[metric], 2) for key, metric in _METRICS.items()}
                | {"blocks": block_counts(results.runs[0].hypotheses[name], results.references[0])}
                for name, scores in results.runs[0].scores.items()
            },
        }


def train(grid: Grid, standings: Standings, names: list[str]) -> int:
    """Returns the number of runs that failed."""
    failed: set[runs.Job] = set()
    while missing := [job for job in standings.missing(names) if job not in failed]:
        rows = grid.run(missing)
        failed |= set(missing) - rows.keys()
        for (method, seed), row in rows.items():
            standings.add(row)
            print(f"seed {seed}, {method}: valid {row['valid_bleu']}", flush=True)
        standings.write()
    return len(failed)


def run(args: argparse.Namespace, standings: Standings) -> None:
    experiments, text = list(standings.experiments.values()), read_corpus(args.corpus)
    origin = {"corpus": key_of(text)[:16], "options": shared_options(experiments)}
    standings.refuse_others(origin)
    git = ["git", "-C", str(PLUGIN), "rev-parse", "--short", "HEAD"]
    commit = args.commit or subprocess.check_output(git, text=True).strip()
    experiment, folder = replace(experiments[0], jobs=args.jobs), args.work / "text"
    hardware, precision = machine(args.jobs)
    folder.mkdir(parents=True, exist_ok=True)
    for name, lines in text.items():
        if not (folder / name).exists():
            write_lines(folder / f"{name}.part", lines)
            (folder / f"{name}.part").replace(folder / name)
        elif list(read_lines(folder / name)) != lines:
            raise UsageError(f"{folder} holds another corpus or other pairs; name another --work")
    experiment = replace(
        experiment,
        out=args.work,
        trainpref=str(folder / "train"),
        validpref=[str(folder / "valid")],
        testpref=[str(folder / "test")],
        default_flags=[*experiment.default_flags, *precision],
    )
    shop = Workshop(experiment)
    with shop.locked():
        grid = Grid(shop, {"commit": commit, "hardware": hardware, **origin})
        failures = train(grid, standings, args.systems)
    standings.write()
    if failures:
        raise UsageError(f"{failures} runs failed; run again to resume them")


def main(argv: list[str] | None = None) -> None:
    experiments = systems.read()
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--corpus", type=Path, required=True, help="train, val and test_2016_flickr, .de and .en")
    add("--work", type=Path, default=Path("runs/grid"), help="default: %(default)s")
    add("--results", type=Path, default=Path(__file__).parent / "results")
    add("--systems", nargs="*", choices=experiments, default=list(experiments))
    add("--jobs", type=int, default=1, help="runs at once, which share the CPU's threads")
    add("--commit", help="default: git's")
    args = parser.parse_args(argv)
    try:
        run(args, Standings(args.results, experiments))
    except (UsageError, OSError) as error:
        raise SystemExit(f"error: {error}") from None


if __name__ == "__main__":
    logging.basicConfig(format="%(message)s", level=logging.INFO, force=True)
    main()
