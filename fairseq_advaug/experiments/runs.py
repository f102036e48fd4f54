"""From a method and a seed to the stages that train it, each with its fairseq-train command."""

import itertools
import math
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from pathlib import Path

from fairseq_advaug.augment.base import InLoader
from fairseq_advaug.augment.choices import parse_augmentations
from fairseq_advaug.checkpoints.fingerprints import SIDES
from fairseq_advaug.common.digests import key_of
from fairseq_advaug.common.options import split_entries
from fairseq_advaug.common.stock_training import PLUGIN
from fairseq_advaug.corpus.binary import BinaryFolder
from fairseq_advaug.experiments.data import Data
from fairseq_advaug.experiments.experiment import Experiment
from fairseq_advaug.experiments.flags import (
    NEUTRAL,
    PRECISIONS,
    Flags,
    as_words,
    parse_flags,
    plain_value,
)
from fairseq_advaug.experiments.methods import Layer, Method
from fairseq_advaug.experiments.origin import origin_of
from fairseq_advaug.experiments.presets import (
    FINISHING_EPOCHS,
    FINISHING_RATE,
    GENERATIONS,
    PRETRAINING_FLAGS,
    PRETRAINING_NOISE,
)
from fairseq_advaug.experiments.resolve import Resolved, resolve
from fairseq_advaug.experiments.schedule import (
    annealed,
    lowered,
    schedule_of,
    spread_over,
    tokens_within,
    whole_number,
)
from fairseq_advaug.experiments.stages.own_code import own_code
from fairseq_advaug.experiments.stages.rounds import (
    DATA_NAME,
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
    LanguageModels,
    Length,
    Training,
)
from fairseq_advaug.experiments.stages.validating import Validator
from fairseq_advaug.lm.sizes import JOINT
from fairseq_advaug.runner.commands import Command
from fairseq_advaug.runner.stage import Stage
from fairseq_advaug.terms.base import TERMS, split_terms

# Flags that shape the model, which its earlier stages must then have too.
_SHAPE = re.compile(
    r"(en|de)coder-.*|share-.*|.*-positions|.*-embeddings?|arch|activation-fn|adaptive-.*"
    r"|(no-)?cross-.*attention|advaug-lora-.*"
)
_LONGEST_NAME = 160  # In characters. A file system allows 255 bytes.
_NO_AVERAGE = {"@average": ("0",)}  # For a stage that another follows.
_ROUNDS = re.compile(r"@rounds=\d+")
_OF_A_SCHEDULE = ("lr-scheduler", "warmup-init-lr")  # With these, the user has one in mind.
_OF_SYNTHETIC_PAIRS = re.compile(r"upsample-primary|advaug-synthetic-.*")
Start = tuple[Training, str]  # An earlier stage, and the name of its checkpoint.


class _Part(Enum):
    """What a stage of training is to its run."""

    ONE_WAY = auto()
    BOTH_WAYS = auto()
    ROUND = auto()  # On both directions, with synthetic pairs.
    FINISH = auto()  # On the real pairs in one direction, after the method itself on both.


_ONE, _BOTH = _Part.ONE_WAY, _Part.BOTH_WAYS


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
class Planner:
    """Makes stages, and runs none. Stages of one name are the same work."""

    experiment: Experiment
    gpus: int = 0  # Of each run.
    cpu_has_bf16: bool = False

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
            start = self._training(f"{name}/warm", plain, seed, data, Length(epochs), start), BEST
        early = replace(method, own={**method.own, **_NO_AVERAGE})
        length = Length(experiment.epochs or 0, experiment.updates or 0)
        length = Length(resolved.count("epochs")) if resolved.count("epochs") else length
        # The run without rounds, by which the text is judged, has the same first stage.
        first = f"{_folder_name(_ROUNDS.sub('', method.name))}-seed{seed}/both-ways"
        main, rounds = None, resolved.count("rounds") if share == 1 else 0
        if epochs := resolved.count("both-ways"):
            start = self._training(first, early, seed, data, Length(epochs), start, _BOTH), LAST
        elif resolved.count("finish") or experiment.has_rounds:
            main = self._training(first, early, seed, data, length, start, _BOTH, share)
            start, share = (main, LAST), 1
            tenth = math.ceil(length.updates / 10)
            length = Length(resolved.count("finish") or FINISHING_EPOCHS, tenth)
        for number in range(1, rounds + 1):
            assert start
            start = self._round(f"{name}/round{number}", early, seed, data, start), KEPT
        part = _Part.FINISH if epochs or main else _ONE
        training = self._training(name, method, seed, data, length, start, part, share)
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
        return self._training(f"{name}-seed{seed}", first, seed, data, Length(epochs), None, _BOTH)

    def _round(self, name: str, method: Method, seed: int, data: Data, start: Start) -> Round:
        experiment, length = self.experiment, Length(self.experiment.round_epochs)
        training = self._training(name, method, seed, data, length, start, _Part.ROUND)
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
        changed = {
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

    def generation(
        self, data: Data, langs: Sequence[str], model: Path, shard: Path, output: Path, seed: int
    ) -> Command:
        return Command.of(
            *("fairseq-interactive", data.path, "--user-dir", self.user_dir),
            *("-s", langs[0], "-t", langs[1], "--path", model, "--input", shard),
            *search_flags(self.experiment).split(),
            *("--seed", seed, "--buffer-size", self.experiment.shard_lines),
            *("--skip-invalid-size-inputs-valid-test", *self.cpu_flag),
            stdout=output,
        )

    def reverse_model(self, real: Data) -> Training:
        turned = replace(real, corpus=BinaryFolder(real.corpus.path, *real.corpus.langs[::-1]))
        length, plain = Length(self.experiment.reverse_epochs or 0), Method(own=_NO_AVERAGE)
        on_real_pairs = replace(self, experiment=self.experiment.without_back_translation())
        return on_real_pairs._training("reverse", plain, 1, turned, length)

    def _training(
        self,
        name: str,
        method: Method,
        seed: int,
        data: Data,
        length: Length,
        start: Start | None = None,
        part: _Part = _ONE,
        share: float = 1,
    ) -> Training:
        experiment, folder, langs = self.experiment, self.experiment.out / name, data.corpus.langs
        resolved = resolve(method, experiment, data.is_joined)
        flags = resolved.flags | {"seed": (str(seed),)}
        flags |= {"source-lang": langs[:1], "target-lang": langs[1:]}
        if flags.pop("max-update", ("0",)) != ("0",):
            cap = whole_number(resolved.flags, "max-update")
            length = replace(length, updates=min(cap, length.updates or cap))
        if start:
            flags.pop("finetune-from-model", None)
        if experiment.has_rounds and part is not _Part.ROUND:
            flags = {k: v for k, v in flags.items() if not _OF_SYNTHETIC_PAIRS.fullmatch(k)}

        # What the model is known by. No path and nothing of the machine is part of it.
        kinds: list[type] = [TERMS[each] for each in split_terms(resolved.value("advaug-terms"))]
        kinds += [each.kind for each in parse_augmentations(resolved.value("augment"))]
        inputs = data.files("train", "valid") | _named_files(flags)
        inputs |= own_code(kinds, experiment.user_dir)
        settings: dict[str, object] = {
            f"--{flag}": "a file" if f"file of --{flag}" in inputs else [*map(plain_value, words)]
            for flag, words in flags.items()
            if flag not in NEUTRAL
        }
        both_ways = part in (_BOTH, _Part.ROUND)
        tokens = sum(map(data.corpus.tokens, langs if both_ways else langs[1:]))
        if part is _Part.ROUND:
            tokens += (experiment.upsample - 1) * data.corpus.tokens(langs[1])
            tokens += (
                2 * sum(map(data.monolingual_tokens, experiment.texts)) // len(experiment.texts)
            )
        schedule = schedule_of(resolved, experiment, tokens, length)
        given = {*experiment.user_flags, *parse_flags(experiment.default_flags), *method.own}
        is_short = part is _Part.FINISH and not resolved.count("both-ways")
        anneals = resolved.is_on("anneal") or part is _Part.ROUND or is_short
        if anneals:
            peak = settings["annealed from"] = FINISHING_RATE if part is _Part.FINISH else 1
            has_own = not given.isdisjoint(_OF_A_SCHEDULE)
            rates = lowered(resolved, peak) if has_own else annealed(resolved, length, peak)
            schedule, flags = schedule | rates, {k: v for k, v in flags.items() if k not in rates}
        if "advaug-curriculum-half-life" in schedule:
            settings["--half-life-runs"] = experiment.half_life_runs

        # Where it reads and writes.
        needs: list[Stage] = []
        path, places = data.path, {"save-dir": folder, "user-dir": self.user_dir}
        if both_ways:
            needs.append(links := BothWays.of(data, experiment.out))
            path, settings["both directions"] = links.outputs[0].parent, True
            path = folder / DATA_NAME if part is _Part.ROUND else path
        if start:
            needs.append(start[0])
            places["finetune-from-model"] = start[0].folder / start[1]
        if sides := resolved.missing_lms:
            needs.append(lms := self.language_models(data, joint=part is not _ONE))
            of_side = dict(zip(SIDES, itertools.cycle(lms.outputs)))
            places |= {f"augment-{side}-lm": of_side[side] for side in sides}
        if logs := resolved.value("tensorboard-logdir"):
            places["tensorboard-logdir"] = Path(logs, name)

        if self.gpus and "num-workers" not in given and any(issubclass(x, InLoader) for x in kinds):
            flags["num-workers"] = ("1",)  # Or the GPU would wait for the work on text.
        stop = Length(math.ceil(share * length.epochs), math.ceil(share * length.updates))
        flags = self._precision(flags) | schedule | flags
        if "distributed-world-size" not in resolved.flags:
            flags |= spread_over(flags, max(self.gpus, 1))
        words = as_words(flags | stop.flags() | {k: (str(v),) for k, v in places.items()})
        # In plain back-translation, only the synthetic pairs bring it.
        lacks_tag = experiment.tag and data.is_to_come and not experiment.has_rounds
        run_name = f"{os.environ.get('WANDB_RUN_NAME') or experiment.out.resolve().name}/{name}"
        return Training(
            out=experiment.out,
            name=name,
            outputs=[folder / LAST, folder / BEST],
            settings=settings,
            inputs=inputs,
            needs=needs,
            commands=[Command.of("fairseq-train", path, *words)],
            environment={"WANDB_RUN_NAME": run_name},
            length=stop,
            schedule=schedule,
            tokens=tokens_within(stop, tokens, schedule | resolved.flags),
            rehearsal=[str(data.corpus.path), *words, *["--advaug-protect="] * bool(lacks_tag)],
        )

    @property
    def user_dir(self) -> Path:
        return self.experiment.user_dir or PLUGIN

    @property
    def cpu_flag(self) -> list[str]:
        return [] if self.gpus else ["--cpu"]

    def _precision(self, flags: Flags) -> Flags:
        """With the device. The weights are stored in a form that any precision can resume."""
        device = parse_flags(self.cpu_flag)
        if self.experiment.fp32 or PRECISIONS & flags.keys():
            return device
        if self.gpus:  # T5 overflows in fp16.
            return {"advaug-bf16" if origin_of(self.experiment).is_pretrained else "fp16": ()}
        takes_bf16 = self.cpu_has_bf16 and flags["criterion"] == ("advaug",)
        return device | ({"advaug-bf16": ()} if takes_bf16 else {})

    def language_models(
        self, data: Data, joint: bool = False, for_noise: bool = False
    ) -> LanguageModels:
        """A causal one for each side, or one for both, or else the source's bidirectional one.

        No system trains with that last one.
        """
        experiment = self.experiment
        name = "noise-lm" if for_noise else f"{'joint-' * joint}lm{data.suffix}"
        owners = [JOINT] if joint else data.corpus.langs[: 1 if for_noise else 2]
        folder, epochs = experiment.out / name, experiment.lm_epochs
        kind = "--bidirectional" if for_noise else f"--size {origin_of(experiment).size.lm_size}"
        kind += " --joint" * joint
        device = [] if for_noise else self.cpu_flag or ["--fp16"] * (not experiment.fp32)
        words = [data.path, "--save-dir", folder, *kind.split(), "--max-epoch", epochs, *device]
        # Without rounds, the data has the target's text already. The noise follows the pairs alone.
        texts = {
            x: data.text(x) for x in experiment.texts if experiment.has_rounds and not for_noise
        }
        words += [word for lang, text in texts.items() for word in ("--monolingual", lang, text)]
        return LanguageModels(
            out=experiment.out,
            name=name,
            outputs=[folder / owner / BEST for owner in owners],
            settings={"the shape of": kind, "--lm-epochs": epochs},
            inputs=data.files("train", "valid") | {f"text in {x}": texts[x] for x in texts},
            commands=[Command.of("fairseq-advaug", "train-lm", *words)],
        )


def search_flags(experiment: Experiment) -> str:
    assert experiment.generation
    return f"{GENERATIONS[experiment.generation]} --max-len-a 2 --max-len-b 10 --max-tokens 4096"


def _shape(layer: Layer) -> dict[str, tuple[str, ...] | None]:
    return {flag: values for flag, values in layer.items() if _SHAPE.fullmatch(flag)}


def _folder_name(method: str) -> str:
    if len(method) <= _LONGEST_NAME:
        return method
    return f"{method[:_LONGEST_NAME]}-{key_of(method)[:8]}"


def _named_files(flags: Flags) -> dict[str, Path]:
    named = {
        f"{name}:{key}": value
        for name, options in split_entries("".join(flags["augment"]), "--augment").items()
        for key, value in options.items()
        if key in ("keyboard", "bpe-codes")
    }
    endings = ("-lm", "-file", "-model", "-codes", "-path")
    named |= {f"--{flag}": v[0] for flag, v in flags.items() if v and flag.endswith(endings)}
    return {f"file of {name}": Path(x) for name, x in named.items() if os.path.isfile(x)}
