"""From a method and a seed to the stages that train it."""

import math
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from fairseq_advaug.common.digests import key_of
from fairseq_advaug.corpus.binary import BinaryFolder
from fairseq_advaug.experiments.data import Data
from fairseq_advaug.experiments.methods import Layer, Method
from fairseq_advaug.experiments.presets import (
    FINISHING_EPOCHS,
    PRETRAINING_FLAGS,
    PRETRAINING_NOISE,
)
from fairseq_advaug.experiments.resolve import Resolved, resolve
from fairseq_advaug.experiments.stage_maker import Part, StageMaker, Start
from fairseq_advaug.experiments.stages.rounds import (
    GENERATED_NAME,
    KEPT,
    OUTCOME_NAME,
    Round,
)
from fairseq_advaug.experiments.stages.text import BothWays
from fairseq_advaug.experiments.stages.training import (
    BEST,
    LAST,
    Average,
    Finishing,
    Length,
    Training,
)
from fairseq_advaug.experiments.stages.validating import Validator
from fairseq_advaug.runner.stage import Stage

# Flags that shape the model, which its earlier stages must then have too.
_SHAPE = re.compile(
    r"(en|de)coder-.*|share-.*|.*-positions|.*-embeddings?|arch|activation-fn|adaptive-.*"
    r"|(no-)?cross-.*attention|advaug-lora-.*"
)
_LONGEST_NAME = 160  # In characters. A file system allows 255 bytes.
_NO_AVERAGE = {"@average": ("0",)}  # For a stage that another follows.
_ROUNDS = re.compile(r"@rounds=\d+")


@dataclass(frozen=True)
class Trained:
    """One method with one seed."""

    system: str
    seed: int
    resolved: Resolved
    data: Data
    training: Training  # The last of its stages of training.
    main: Training  # The one that has the run's length.
    average: Average | None = None

    @property
    def name(self) -> str:
        return self.training.name

    @property
    def last_stage(self) -> Stage:
        return self.average or self.training

    @property
    def model(self) -> Path:
        """The checkpoint that is scored."""
        return self.average.outputs[0] if self.average else self.training.folder / BEST


@dataclass(frozen=True)
class Planner(StageMaker):
    """Makes stages, and runs none. Stages of one name are the same work."""

    def run(self, method: Method, seed: int, data: Data, share: float = 1) -> Trained:
        """With a `share`, it stops early, on the schedule of the whole length, without rounds."""
        experiment, name = self.experiment, f"{_folder_name(method.name)}-seed{seed}"
        resolved = resolve(method, experiment, data.is_joined)
        plain = Method(preset=_shape(method.preset), own=_shape(method.own) | _NO_AVERAGE)
        start: Start | None = None
        if epochs := resolved.count("pretrain"):
            is_noisy = resolved.is_on("noisy-pretrain")
            start = self._pretraining(plain, epochs, is_noisy, seed, data), LAST
        if epochs := resolved.count("warm"):
            start = self.training(f"{name}/warm", plain, seed, data, Length(epochs), start), BEST
        early = replace(method, own={**method.own, **_NO_AVERAGE})
        length = Length(experiment.epochs or 0, experiment.updates or 0)
        length = Length(resolved.count("epochs")) if resolved.count("epochs") else length
        # The run without rounds, by which the text is judged, has the same first stage.
        first = f"{_folder_name(_ROUNDS.sub('', method.name))}-seed{seed}/both-ways"
        main, rounds = None, resolved.count("rounds") if share == 1 else 0
        if epochs := resolved.count("both-ways"):
            start = (
                self.training(first, early, seed, data, Length(epochs), start, Part.BOTH_WAYS),
                LAST,
            )
        elif resolved.count("finish") or experiment.has_rounds:
            main = self.training(first, early, seed, data, length, start, Part.BOTH_WAYS, share)
        elif resolved.ends_unswapped:
            main = self.training(f"{name}/swapped", early, seed, data, length, start, share=share)
        if main:
            start, share = (main, LAST), 1
            tenth = math.ceil(length.updates / 10)
            length = Length(resolved.count("finish") or FINISHING_EPOCHS, tenth)
        for number in range(1, rounds + 1):
            assert start
            start = self._round(f"{name}/round{number}", early, seed, data, start), KEPT
        part = Part.FINISH if epochs or main else Part.ONE_WAY
        training = self.training(name, method, seed, data, length, start, part, share)
        training = Finishing(**vars(training)) if main else training
        trained = Trained(method.name, seed, resolved, data, training, main or training)
        if not resolved.count("average"):
            return trained
        settings: dict[str, object] = {"epochs": resolved.count("average")}
        if not start and "@average" not in {*method.preset, *method.own}:
            settings["a quarter at most"] = True  # The first epochs from scratch would spoil it.
        average = Average(
            out=experiment.out,
            name=f"{name}/average",
            outputs=[training.folder / "average.pt"],
            settings=settings,
            inputs={"checkpoint": training.folder / LAST},
            needs=[training],
        )
        return replace(trained, average=average)

    def _pretraining(
        self, plain: Method, epochs: int, is_noisy: bool, seed: int, data: Data
    ) -> Training:
        """Its name holds all that tells it from another method's, so equal ones are shared."""
        name, shape = f"pretrain{epochs}{data.suffix}", _shape({**plain.preset, **plain.own})
        if shape:
            given = {flag: values for flag, values in shape.items() if values is not None}
            name += f"-shape{key_of([given, sorted(shape.keys() - given)])[:6]}"
        first = replace(plain, preset={**plain.preset, **PRETRAINING_FLAGS})
        if is_noisy:
            first, name = replace(first, augment=PRETRAINING_NOISE), f"{name}-noisy"
        return self.training(
            f"{name}-seed{seed}", first, seed, data, Length(epochs), None, Part.BOTH_WAYS
        )

    def _round(self, name: str, method: Method, seed: int, data: Data, start: Start) -> Round:
        experiment, length = self.experiment, Length(self.experiment.round_epochs)
        training = self.training(name, method, seed, data, length, start, Part.ROUND)
        model, generated = start[0].folder / start[1], dict[str, list[Path]]()
        commands = []
        for lang in experiment.texts:
            for shard in data.shards(lang):
                output = training.folder / GENERATED_NAME / shard.stem
                generated.setdefault(lang, []).append(output)
                commands.append(
                    self.generation(data, data.corpus.langs, model, shard, output, seed)
                )
        scoring = experiment.metric, experiment.beam, experiment.lenpen
        own = {"--generation": experiment.generation, "--tag": experiment.tag}
        own |= {"--metric": experiment.metric}
        changed: dict[str, Any] = {
            "outputs": [training.folder / KEPT, training.folder / OUTCOME_NAME],
            "settings": training.settings | own,
            "inputs": training.inputs | {f"text in {x}": data.text(x) for x in experiment.texts},
            "commands": [*commands, *training.commands],
        }
        return Round(
            **vars(training) | changed,
            start=start[0],
            start_model=model,
            both_ways=BothWays.of(data, experiment.out).outputs[0].parent,
            generated=generated,
            validator=Validator(
                BinaryFolder(data.path, *data.corpus.langs), *scoring, not self.gpus
            ),
        )

    def reverse_model(self, real: Data) -> Training:
        turned = replace(real, corpus=BinaryFolder(real.corpus.path, *real.corpus.langs[::-1]))
        length, plain = Length(self.experiment.reverse_epochs or 0), Method(own=_NO_AVERAGE)
        on_real_pairs = replace(self, experiment=self.experiment.without_back_translation())
        return on_real_pairs.training("reverse", plain, 1, turned, length)


def _shape(layer: Layer) -> dict[str, tuple[str, ...] | None]:
    return {flag: values for flag, values in layer.items() if _SHAPE.fullmatch(flag)}


def _folder_name(method: str) -> str:
    if len(method) <= _LONGEST_NAME:
        return method
    return f"{method[:_LONGEST_NAME]}-{key_of(method)[:8]}"
