"""The test sets of an experiment, and the stages that write their noisy versions."""

import re
from dataclasses import dataclass
from pathlib import Path

from fairseq_advaug.common.lines import read_lines
from fairseq_advaug.corpus.record import Record
from fairseq_advaug.errors import UsageError
from fairseq_advaug.evaluation.inputs import EvaluationSet
from fairseq_advaug.evaluation.results import CLEAN
from fairseq_advaug.experiments.data import Data
from fairseq_advaug.experiments.experiment import NONE, ScoringOptions
from fairseq_advaug.experiments.presets import STANDARD_NOISE
from fairseq_advaug.experiments.runs import Planner
from fairseq_advaug.noise import typos
from fairseq_advaug.noise.keyboards import usual_keyboard
from fairseq_advaug.runner.commands import Command
from fairseq_advaug.runner.stage import Stage

_WITHOUT_TYPOS = {"word", "punctuation", "uppercase", "diacritics", "spacing"}


@dataclass(frozen=True)
class TestSet:
    name: str
    files: EvaluationSet
    noise: list[Stage]  # They write its noisy sources.

    @property
    def sources(self) -> dict[str, Path]:
        return {f"source {name}": path for name, path in self.files.sources.items() if path}


def noisy_test_sets(planner: Planner, data: Data) -> list[TestSet]:
    experiment, found = planner.experiment, []
    readable = data.readable().test_files(experiment)
    for name, (source, *references) in data.test_files(experiment).items():
        kinds = experiment.noise or _standard_noise(data, readable[name][0])
        noise = {x: _noise(planner, data, name, source, x) for x in kinds if x != NONE}
        noisy = {each: stage.outputs[0] for each, stage in noise.items()}
        test = EvaluationSet(CLEAN, source, references, noisy)
        found.append(TestSet(name, test, list(noise.values())))
    if not found:
        raise UsageError(f"{data.path} has no test set; give --test NAME SOURCE REFERENCE")
    return found


def _standard_noise(data: Data, source: Path) -> list[str]:
    """Without the kinds that cannot show in this text, such as capitals in Chinese."""
    lines, found = list(read_lines(source)), []
    for noise in STANDARD_NOISE:
        name = noise.partition(":")[0]
        if name == "uppercase" and Record.load(data.corpus.path).settings.lowercase:
            continue
        if name not in typos.KINDS or typos.KINDS[name].can_alter(lines):
            found.append(noise)
    return found


@dataclass(kw_only=True, eq=False)
class Noise(Stage):
    def notes(self) -> list[str]:
        noisy, clean = (list(read_lines(path)) for path in (self.outputs[0], self.inputs["source"]))
        if noisy != clean:
            return []
        remedy = "for typos, name the --keyboard of its script"
        return [f"warning: --noise {self.settings['noise']} changes nothing in this text; {remedy}"]


def _noise(planner: Planner, data: Data, test: str, source: Path, noise: str) -> Stage:
    experiment, (kind, _, rate) = planner.experiment, noise.partition(":")
    name = f"noisy-{test}.{kind}-{rate}"
    output, inputs, needs = experiment.out / "text" / name, {"source": source}, []
    keyboard = experiment.keyboard or usual_keyboard(data.corpus.source_lang)
    if experiment.keyboard and Path(keyboard).is_file():
        inputs["keyboard"] = Path(keyboard)
    words: list[object] = ["--keyboard", keyboard]
    if kind == "word":
        needs.append(lm := planner.language_models(data, for_noise=True))
        inputs["LM"] = lm.outputs[0]
        words = ["--data", data.path, "--lm", lm.outputs[0], *planner.cpu_flag]
    elif kind == "misspell" and experiment.misspellings:
        inputs["misspellings"] = experiment.misspellings
        words = ["--misspellings", experiment.misspellings]
    settings: dict[str, object] = {"noise": noise, "keyboard": keyboard}
    if experiment.min_letters and kind not in _WITHOUT_TYPOS:
        settings["--min-letters"] = experiment.min_letters
        words += ["--min-letters", experiment.min_letters]
    words += ["--rate", rate, "--input", source, "--output", output]
    return Noise(
        out=experiment.out,
        name=name,
        outputs=[output],
        settings=settings,
        inputs=inputs,
        needs=needs,
        commands=[Command.of("fairseq-advaug", "noise", kind, *words)],
        is_heavy=kind == "word",
    )


def check_noise(experiment: ScoringOptions) -> None:
    for noise in experiment.noise if list(experiment.noise) != [NONE] else ():
        match = re.fullmatch(r"([a-z-]+):(\d+\.?\d*|\.\d+)", noise)
        if not match or float(match[2]) > 1:
            raise UsageError(
                f"--noise takes none, or KIND:RATE,... with rates up to 1, not '{noise}'"
            )
    kinds = {each.partition(":")[0] for each in experiment.noise or STANDARD_NOISE} - {NONE}
    if experiment.keyboard and not kinds & {"typos", "keyboard"}:
        raise UsageError("--keyboard has no effect without typos in --noise; leave it out")
    if experiment.min_letters and kinds <= _WITHOUT_TYPOS:
        raise UsageError("--min-letters has no effect without typos in --noise; leave it out")
    if ("misspell" in kinds) != bool(experiment.misspellings):
        raise UsageError("--noise misspell:RATE and --misspellings FILE need each other; give both")
