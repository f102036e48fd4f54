"""The stages that follow a run's training: its score on validation, and its translations."""

from dataclasses import asdict, dataclass
from pathlib import Path

from fairseq_advaug.common.lines import write_lines
from fairseq_advaug.common.outputs import OutputFolder
from fairseq_advaug.common.versioned import Format
from fairseq_advaug.corpus.record import Record
from fairseq_advaug.errors import UsageError
from fairseq_advaug.evaluation.entries import translate_set
from fairseq_advaug.evaluation.inputs import Texts, in_direction
from fairseq_advaug.evaluation.metrics import METRICS, Metric
from fairseq_advaug.evaluation.results import CLEAN, Run
from fairseq_advaug.evaluation.scores import metrics_for
from fairseq_advaug.evaluation.training_log import has_diverged, read_curves
from fairseq_advaug.evaluation.verdict import Standing, is_still_improving
from fairseq_advaug.experiments.data import Data
from fairseq_advaug.experiments.runs import Planner, Trained
from fairseq_advaug.experiments.stages.noise import TestSet
from fairseq_advaug.experiments.stages.own_code import own_code
from fairseq_advaug.experiments.stages.rounds import Round
from fairseq_advaug.experiments.stages.training import LAST, LanguageModels, Position, Training
from fairseq_advaug.experiments.stages.validating import Validator
from fairseq_advaug.inference.bundle import MANIFEST_NAME, MODEL_NAMES, open_bundle
from fairseq_advaug.inference.loading import load_bundle, load_checkpoint
from fairseq_advaug.inference.search import Search
from fairseq_advaug.runner.commands import Command
from fairseq_advaug.runner.stage import Stage

OLD_BUNDLE = "old bundle"  # As a system's name, which no method can have.
_FORMAT = Format(1)  # Of valid.json and translations-NAME.json.


def metrics_of(planner: Planner, data: Data, texts: Texts, *more: str) -> dict[str, Metric]:
    """The experiment's own comes first. It fails if one could not score these texts."""
    settings = in_direction(Record.load(data.corpus.path).settings, *data.corpus.langs)
    names = list(dict.fromkeys([planner.experiment.metric, *more]))
    return metrics_for(settings, [texts], names, cpu=not planner.gpus)


def read_standing(path: Path) -> Standing:
    return _FORMAT.read(path, lambda stored, _: Standing(**stored))


@dataclass(kw_only=True, eq=False)
class Validation(Stage):
    """Translates the validation set with each length penalty, and keeps the best."""

    trained: Trained
    planner: Planner
    is_heavy: bool = True

    summary = "translate and score the validation set"

    @classmethod
    def of(cls, trained: Trained, planner: Planner, is_final: bool = True) -> "Validation":
        """One that is not final is a quick look, to tell whether the run is worth going on with."""
        experiment, own = planner.experiment, trained.resolved.settings.get("lenpen")
        name = "valid" if is_final else "valid-so-far"
        lenpens = [float(own)] if own else list(experiment.lenpen) if is_final else [1.0]
        source, reference = trained.data.raw("valid")
        return cls(
            out=experiment.out,
            name=f"{trained.name}/{name}",
            outputs=[trained.training.folder / f"{name}.json"],
            settings={"metric": experiment.metric, "beam": experiment.beam, "lenpens": lenpens},
            inputs={
                "model": trained.model,
                "last checkpoint": trained.training.folder / LAST,
                "source": source,
                "reference": reference,
                **trained.data.files(),
                **own_code([METRICS[experiment.metric]], experiment.user_dir),
            },
            needs=[trained.last_stage],
            trained=trained,
            planner=planner,
        )

    @property
    def _text(self) -> OutputFolder:
        """For the translations, beside the scores."""
        folder, name = self.outputs[0].parent, self.outputs[0].stem
        return OutputFolder(folder, name, [f"{name}.txt"], "--out", f"{name}.json")

    def is_finished(self) -> bool:
        # A score without this key is from before lines were split and their numbers carried over,
        # and would lose to a new run's for that alone. The run's test sets are then redone too.
        return super().is_finished() and "has_diverged" in _FORMAT.load(self.outputs[0])

    def check_outputs(self) -> None:
        super().check_outputs()
        if not self.is_finished():
            self._text.check()

    def run(self) -> None:
        trained, metric = self.trained, self.settings["metric"]
        best = Validator(trained.data.corpus, cpu=not self.planner.gpus, **self.settings).best_run(
            trained.model
        )
        assert best.lenpen is not None
        with self._text.update() as new:
            write_lines(new / self._text.patterns[0], best.hypotheses[CLEAN])
        curves = read_curves(trained.main.log_path)
        standing = Standing(
            system=trained.system,
            seed=trained.seed,
            score=best.scores[CLEAN][metric],
            lenpen=best.lenpen,
            length_ratio=best.scores[CLEAN]["length_ratio"],
            seconds=_seconds(trained.training),
            is_still_improving=is_still_improving(curves),
            changed_schedule=trained.main.changed_schedule(),
            has_diverged=any(map(has_diverged, [curves, read_curves(trained.training.log_path)])),
        )
        _FORMAT.save(self.outputs[0], asdict(standing))

    def standing(self) -> Standing:
        return read_standing(self.outputs[0])


def _seconds(training: Training) -> float:
    """Of all its stages of training, with those that it shares with other runs."""
    lms = sum(need.seconds() for need in training.needs if isinstance(need, LanguageModels))
    rounds = sum(x.outcome().further_seconds for x in training.needs if isinstance(x, Round))
    return Position.of(training.folder / LAST).seconds + lms + rounds


@dataclass(kw_only=True, eq=False)
class Translating(Stage):
    """One model's translations of one test set and of its noisy versions."""

    validation: Validation | None  # None for the bundle of --from.
    test: TestSet
    planner: Planner
    is_heavy: bool = True

    summary = "translate the test set, with the length penalty that validation chose"

    @classmethod
    def of(cls, validation: Validation | None, test: TestSet, planner: Planner) -> "Translating":
        experiment = planner.experiment
        if validation:
            trained = validation.trained
            name, inputs = trained.name, {"model": trained.model, **trained.data.files()}
            inputs["validation"] = validation.outputs[0]
        else:
            assert experiment.start
            name, files = "old-bundle", (MANIFEST_NAME, MODEL_NAMES["fairseq"])
            inputs = {file: experiment.start / file for file in files}
        return cls(
            out=experiment.out,
            name=f"{name}/translate-{test.name}",
            outputs=[experiment.out / name / f"translations-{test.name}.json"],
            settings={"beam": experiment.beam},
            inputs=inputs | test.sources,
            needs=[*filter(None, [validation]), *test.noise],
            validation=validation,
            test=test,
            planner=planner,
        )

    def run(self) -> None:
        cpu, search = not self.planner.gpus, Search(self.settings["beam"], self._lenpen())
        if self.validation:
            trained = self.validation.trained
            translator = load_checkpoint(trained.model, trained.data.corpus, cpu)
        else:
            translator = load_bundle(self.inputs[MANIFEST_NAME].parent, cpu)
        translate_set(run := Run("", "", None), translator, self.test.files.read(), search)
        _FORMAT.save(self.outputs[0], {"hypotheses": run.hypotheses, "words": run.words})

    def _lenpen(self) -> float:
        if self.validation:
            return self.validation.standing().lenpen
        return open_bundle(self.inputs[MANIFEST_NAME].parent).lenpen

    def unscored(self) -> Run:
        run = _FORMAT.read(self.outputs[0], lambda done, _: Run(OLD_BUNDLE, "--from", None, **done))
        run.beam, run.lenpen = self.settings["beam"], self._lenpen()
        if self.validation:
            trained = self.validation.trained
            run.system, run.seed = trained.system, trained.seed
            run.checkpoint = f"{trained.name}/{trained.model.name}"
            run.curves = read_curves(trained.main.log_path)
        return run


def stock_bleu(trained: Trained, planner: Planner) -> Stage:
    """The papers' tokenised BLEU of the prepared test set, by stock commands alone."""
    data, (source, target) = trained.data.path, trained.data.corpus.langs
    files = [trained.training.folder / f"test.{kind}" for kind in ("generated", "hyp", "bleu")]
    (generated, words, bleu), reference = files, data / f"test.tok.{target}"
    if trained.resolved.has_pointers:
        raise UsageError(
            f"--stock-bleu would score {trained.system} without its pointers, which "
            "fairseq-generate lacks; leave it out"
        )
    if not (trained.data.corpus.path / reference.name).is_file():
        raise UsageError(f"--stock-bleu needs {reference}; prepare the data with --testpref")
    search = f"--beam {planner.experiment.beam} --max-len-a 2 --max-len-b 50 --max-tokens 4096"
    generate = [data, "--user-dir", planner.user_dir, "--path", trained.model, "-s", source]
    generate += ["-t", target, *search.split(), "--num-workers", 0, *planner.cpu_flag]
    decode = [data, "--generated", "--tokenized", "--lang", target, "--input", generated]
    count = [reference, "--input", words, "--tokenize", "none", "--force", "--format", "text"]
    return Stage(
        out=planner.experiment.out,
        name=f"{trained.name}/stock-bleu",
        outputs=files,
        settings={"search": search},
        inputs={"model": trained.model, "reference": reference, **trained.data.files("test")},
        needs=[trained.last_stage],
        commands=[
            Command.of("fairseq-generate", *generate, stdout=generated),
            Command.of("fairseq-advaug", "decode", *decode, stdout=words),
            Command.of("sacrebleu", *count, stdout=bleu),
        ],
        is_heavy=True,
    )
