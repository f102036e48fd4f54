"""The stages that follow a run's training: its score on validation, and its translations."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import NamedTuple

from fairseq_advaug.common.lines import write_lines
from fairseq_advaug.corpus.record import Record
from fairseq_advaug.errors import UsageError
from fairseq_advaug.evaluation import results
from fairseq_advaug.evaluation.inputs import EvaluationSet, Texts, in_direction
from fairseq_advaug.evaluation.metrics import METRICS, Metric
from fairseq_advaug.evaluation.results import CLEAN
from fairseq_advaug.evaluation.scores import metrics_for, score
from fairseq_advaug.evaluation.training_log import has_diverged, read_curves
from fairseq_advaug.evaluation.translation import translate_set
from fairseq_advaug.evaluation.verdict import Standing, is_still_improving
from fairseq_advaug.experiments.data import Data
from fairseq_advaug.experiments.own_code import own_code
from fairseq_advaug.experiments.runs import Run, RunPlanner
from fairseq_advaug.experiments.testing_text import TestSet
from fairseq_advaug.experiments.training import LAST, LanguageModels, Position, Training
from fairseq_advaug.inference.loading import load_checkpoint
from fairseq_advaug.inference.search import Search
from fairseq_advaug.runner.commands import Command
from fairseq_advaug.runner.stage import Stage
from fairseq_advaug.runner.store import load_json, save_json


def default_lenpens(out: Path) -> list[float]:
    """A folder that was scored at 1 alone stays so, or a rerun would replace its bundle."""
    paths = (path for path in out.glob("stages/*/valid.json") if "@lenpen" not in path.parent.name)
    used = [load_json(path)["identity"]["settings"]["lenpens"] for path in paths]
    return [1.0] if used and all(each == [1] for each in used) else [0.6, 1.0, 1.5, 2.0, 3.0]


def metrics_of(data: Data, texts: Texts, names: list[str], cpu: bool) -> dict[str, Metric]:
    settings = in_direction(Record.load(data.path).settings, *data.corpus.langs)
    return metrics_for(settings, [texts], names, cpu=cpu)


class _Tried(NamedTuple):
    """With one length penalty."""

    score: float
    length_ratio: float
    lines: list[str]


@dataclass(kw_only=True, eq=False)
class Validation(Stage):
    """Translates the validation set with each length penalty, and keeps the best."""

    scored: Run
    cpu: bool
    is_heavy: bool = True

    summary = "translate and score the validation set"

    @classmethod
    def of(cls, run: Run, planner: RunPlanner, is_final: bool = True) -> "Validation":
        """One that is not final is a quick look, to tell whether the run is worth going on with."""
        experiment, own = planner.experiment, run.method.lenpen
        name = "valid" if is_final else "valid-so-far"
        lenpens = [own] if own is not None else experiment.lenpen if is_final else [1.0]
        source, reference = run.data.raw("valid")
        return cls(
            out=experiment.out,
            name=f"{run.name}/{name}",
            outputs=[run.training.folder / f"{name}.json"],
            settings={"metric": experiment.metric, "beam": experiment.beam, "lenpens": lenpens},
            inputs={
                "model": run.model,
                "last checkpoint": run.training.folder / LAST,
                "source": source,
                "reference": reference,
                **run.data.files(),
                **own_code([METRICS[experiment.metric]], experiment.user_dir),
            },
            needs=[run.last_stage],
            scored=run,
            cpu=not planner.gpus,
        )

    def run(self) -> None:
        run, found = self.scored, {}
        valid = EvaluationSet(CLEAN, self.inputs["source"], [self.inputs["reference"]]).read()
        metric, search = self.settings["metric"], Search(self.settings["beam"])
        metrics = metrics_of(run.data, valid, [metric], self.cpu)
        translator = load_checkpoint(run.model, run.data.corpus, self.cpu)
        tried = translator.best_by_lenpen(valid.sources[CLEAN], search, self.settings["lenpens"])
        for lenpen, translations in tried.items():
            lines = [each.text for each in translations]
            own = results.Run(run.method.name, run.name, run.seed, hypotheses={CLEAN: lines})
            own.words[CLEAN] = list(map(translator.scored_words, translations))
            scores = score([own], [valid], metrics).runs[0].scores[CLEAN]
            found[lenpen] = _Tried(scores[metric], scores["length_ratio"], lines)
        best = max(found, key=lambda lenpen: (found[lenpen].score, -abs(lenpen - 1)))
        write_lines(self.outputs[0].with_suffix(".txt"), found[best].lines)
        standing = Standing(
            system=run.method.name,
            seed=run.seed,
            score=found[best].score,
            lenpen=best,
            length_ratio=found[best].length_ratio,
            seconds=_seconds(run.training),
            is_still_improving=is_still_improving(read_curves(run.training.log_path)),
            has_diverged=has_diverged(read_curves(run.training.log_path)),
            changed_schedule=run.training.changed_schedule(),
        )
        save_json(self.outputs[0], asdict(standing))

    def standing(self) -> Standing:
        return Standing(**load_json(self.outputs[0]))


def _seconds(training: Training) -> float:
    """Of all its stages of training, with those that it shares with other runs."""
    lms = sum(need.seconds() for need in training.needs if isinstance(need, LanguageModels))
    return Position.of(training.folder / LAST).seconds + lms


@dataclass(kw_only=True, eq=False)
class Translation(Stage):
    """One run's translations of one test set and of its noisy versions."""

    validation: Validation
    test: TestSet
    is_heavy: bool = True

    summary = "translate the test set, with the length penalty that validation chose"

    @classmethod
    def of(cls, validation: Validation, test: TestSet) -> "Translation":
        run = validation.scored
        return cls(
            out=validation.out,
            name=f"{run.name}/translate-{test.name}",
            outputs=[run.training.folder / f"translations-{test.name}.json"],
            settings={"beam": validation.settings["beam"]},
            inputs={
                "model": run.model,
                "validation": validation.outputs[0],
                **test.sources,
                **run.data.files(),
            },
            needs=[validation, *test.noise],
            validation=validation,
            test=test,
        )

    def run(self) -> None:
        run = self.validation.scored
        search = Search(self.settings["beam"], self.validation.standing().lenpen)
        translator = load_checkpoint(run.model, run.data.corpus, self.validation.cpu)
        done = translate_set(translator, self.test.files.read(), search)
        save_json(self.outputs[0], asdict(done))


def stock_bleu(run: Run, planner: RunPlanner) -> Stage:
    """The papers' tokenised BLEU of the prepared test set, by stock commands alone."""
    folder, data, (source, target) = run.training.folder, run.data.path, run.data.corpus.langs
    generated, words, score = (folder / f"test.{kind}" for kind in ("generated", "hyp", "bleu"))
    reference = data / f"test.tok.{target}"
    if "pointers" in run.method.augments:
        raise UsageError(
            f"--stock-bleu would score {run.method.name} without its pointers, which "
            "fairseq-generate lacks; leave it out"
        )
    if not reference.is_file():
        raise UsageError(f"--stock-bleu needs {reference}; prepare the data with --testpref")
    search = f"--beam {planner.experiment.beam} --max-len-a 2 --max-len-b 50 --max-tokens 4096"
    return Stage(
        out=planner.experiment.out,
        name=f"{run.name}/stock-bleu",
        outputs=[generated, words, score],
        settings={"search": search},
        inputs={"model": run.model, "reference": reference, **run.data.files("test")},
        needs=[run.last_stage],
        commands=[
            Command.of(
                *("fairseq-generate", data, "--user-dir", planner.user_dir, "--path", run.model),
                *("-s", source, "-t", target, *search.split(), "--num-workers", 0),
                *["--cpu"] * (not planner.gpus),
                stdout=generated,
            ),
            Command.of(
                *("fairseq-advaug", "decode", data, "--generated", "--tokenized"),
                *("--lang", target, "--input", generated),
                stdout=words,
            ),
            Command.of(
                *("sacrebleu", reference, "--input", words, "--tokenize", "none", "--force"),
                *("--format", "text"),
                stdout=score,
            ),
        ],
        is_heavy=True,
    )
