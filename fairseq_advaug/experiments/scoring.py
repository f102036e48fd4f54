"""The stages that follow a run's training: its score on validation, and its translations."""

import re
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from fairseq_advaug.errors import UsageError
from fairseq_advaug.evaluation.evaluate import Evaluation, Options
from fairseq_advaug.evaluation.inputs import Entry, EvaluationSet
from fairseq_advaug.evaluation.results import CLEAN
from fairseq_advaug.evaluation.training_log import read_curves
from fairseq_advaug.evaluation.verdict import Standing, is_still_improving
from fairseq_advaug.experiments.commands import Command
from fairseq_advaug.experiments.data import Data
from fairseq_advaug.experiments.experiment import Experiment
from fairseq_advaug.experiments.presets import KEYBOARDS
from fairseq_advaug.experiments.runs import Run, RunPlanner
from fairseq_advaug.experiments.stage import Stage
from fairseq_advaug.experiments.store import load_json, save_json
from fairseq_advaug.experiments.training import LAST, LanguageModels, Position, Training

_WITHOUT_TYPOS = {"word", "punctuation"}


@dataclass(frozen=True)
class TestSet:
    name: str
    files: EvaluationSet
    noise: list[Stage]  # They write its noisy sources.

    @property
    def sources(self) -> dict[str, Path]:
        return {f"source {name}": path for name, path in self.files.sources.items() if path}


def options_for(planner: RunPlanner, data: Data) -> Options:
    experiment, (source, target) = planner.experiment, data.corpus.langs
    return Options(
        experiment.beam,
        cpu=not planner.gpus,
        metrics=[experiment.metric],
        source_lang=source,
        target_lang=target,
    )


def test_sets(planner: RunPlanner, data: Data) -> list[TestSet]:
    """Those of --test, or else the prepared folder's."""
    experiment = planner.experiment
    given = {name: list(map(Path, files)) for name, *files in experiment.test}
    for name, files in given.items():
        if (
            len(files) < 2
            or not re.fullmatch(r"\w[\w.-]*", name)
            or len(given) < len(experiment.test)
        ):
            raise UsageError("each --test takes a short name of its own, a source, and references")
    own = sorted(path.name.partition(".")[0] for path in data.path.glob("test*.raw.*"))
    sets = given or {name: data.raw(name) for name in own}
    if not sets:
        raise UsageError(f"{data.path} has no test set; give --test NAME SOURCE REFERENCE")
    found = []
    for name, (source, *references) in sets.items():
        noise = {each: _noise(planner, data, name, source, each) for each in experiment.noise}
        noisy = {each: stage.outputs[0] for each, stage in noise.items()}
        test = EvaluationSet(CLEAN, source, references, noisy)
        found.append(TestSet(name, test, list(noise.values())))
    return found


def _noise(planner: RunPlanner, data: Data, test: str, source: Path, noise: str) -> Stage:
    experiment, (kind, _, rate) = planner.experiment, noise.partition(":")
    name = f"noisy-{test}.{kind}-{rate}"
    output, inputs, needs = experiment.out / "text" / name, {"source": source}, []
    keyboard = KEYBOARDS.get(data.corpus.source_lang, "qwerty")
    words: list[object] = ["--keyboard", keyboard]
    if kind == "word":
        needs.append(lm := planner.language_models(data, for_noise=True))
        inputs["LM"] = lm.outputs[0]
        words = ["--data", data.path, "--lm", lm.outputs[0], *["--cpu"] * (not planner.gpus)]
    elif kind == "misspell" and experiment.misspellings:
        inputs["misspellings"] = experiment.misspellings
        words = ["--misspellings", experiment.misspellings]
    settings: dict[str, object] = {"noise": noise, "keyboard": keyboard}
    if experiment.min_letters and kind not in _WITHOUT_TYPOS:
        settings["--min-letters"] = experiment.min_letters
        words += ["--min-letters", experiment.min_letters]
    words += ["--rate", rate, "--input", source, "--output", output]
    return Stage(
        out=experiment.out,
        name=name,
        outputs=[output],
        settings=settings,
        inputs=inputs,
        needs=needs,
        commands=[Command.of("fairseq-advaug", "noise", kind, *words)],
        is_heavy=kind == "word",
    )


def check_noise(experiment: Experiment) -> None:
    for noise in experiment.noise:
        match = re.fullmatch(r"([a-z-]+):(\d+\.?\d*|\.\d+)", noise)
        if not match or float(match[2]) > 1:
            raise UsageError(f"--noise takes KIND:RATE,..., with rates up to 1, not '{noise}'")
    kinds = {each.partition(":")[0] for each in experiment.noise}
    if experiment.min_letters and kinds <= _WITHOUT_TYPOS:
        raise UsageError("--min-letters has no effect without typos in --noise; leave it out")
    if any(each.startswith("misspell:") for each in experiment.noise) != bool(
        experiment.misspellings
    ):
        raise UsageError("--noise misspell:RATE and --misspellings FILE need each other; give both")


@dataclass(kw_only=True, eq=False)
class Validation(Stage):
    """Translates the validation set with each length penalty, and keeps the best."""

    scored: Run
    options: Options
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
            },
            needs=[run.last_stage],
            scored=run,
            options=options_for(planner, run.data),
        )

    def run(self) -> None:
        run, found = self.scored, {}
        valid = EvaluationSet(CLEAN, self.inputs["source"], [self.inputs["reference"]])
        for lenpen in self.settings["lenpens"]:
            entries, options = (
                [Entry(run.method.name, run.model)],
                replace(self.options, lenpen=lenpen),
            )
            evaluation = Evaluation(run.data.path, entries, [valid], options)
            evaluation.translate()
            results = evaluation.score()
            lengths = [
                sum(map(len, x)) for x in (results.runs[0].hypotheses[CLEAN], *results.references)
            ]
            found[lenpen] = (
                results.runs[0].scores[CLEAN][results.main_metric],
                lengths[0] / lengths[1],
            )
        best = max(found, key=lambda lenpen: (found[lenpen][0], -abs(lenpen - 1)))
        standing = Standing(
            system=run.method.name,
            seed=run.seed,
            score=found[best][0],
            lenpen=best,
            length_ratio=found[best][1],
            seconds=_seconds(run.training),
            is_still_improving=is_still_improving(read_curves(run.training.log_path)),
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
            settings={"beam": validation.options.beam},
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
        options = replace(self.validation.options, lenpen=self.validation.standing().lenpen)
        entries = [Entry(run.method.name, run.model)]
        evaluation = Evaluation(run.data.path, entries, [self.test.files], options)
        evaluation.translate()
        save_json(self.outputs[0], evaluation.translations_of(1))


def stock_bleu(run: Run, planner: RunPlanner) -> Stage:
    """The papers' tokenised BLEU of the prepared test set, by stock commands alone."""
    folder, data, (source, target) = run.training.folder, run.data.path, run.data.corpus.langs
    generated, words, score = (folder / f"test.{kind}" for kind in ("generated", "hyp", "bleu"))
    reference = data / f"test.tok.{target}"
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
