"""From a method and a seed to the stages that train it, with their flags of fairseq-train."""

import math
import os
import re
import shlex
from dataclasses import dataclass, replace
from pathlib import Path

from fairseq.data.data_utils import load_indexed_dataset

from fairseq_advaug.augment.base import InLoader
from fairseq_advaug.augment.choices import parse_augmentations
from fairseq_advaug.common.options import split_entries
from fairseq_advaug.common.stock_training import PLUGIN
from fairseq_advaug.errors import UsageError
from fairseq_advaug.experiments.data import BothWays, Data
from fairseq_advaug.experiments.experiment import Experiment
from fairseq_advaug.experiments.fine_tuning import size_of
from fairseq_advaug.experiments.flags import NEUTRAL, Flags, as_words, parse_flags, plain_value
from fairseq_advaug.experiments.layers import Chosen, choose_flags
from fairseq_advaug.experiments.methods import Method, parse_method
from fairseq_advaug.experiments.own_code import own_code
from fairseq_advaug.experiments.presets import PRETRAINING_FLAGS, PRETRAINING_NOISE, SIZES
from fairseq_advaug.experiments.training import (
    BEST,
    LAST,
    Average,
    LanguageModels,
    Length,
    Training,
)
from fairseq_advaug.model.pretrained.architecture import ARCH
from fairseq_advaug.runner.commands import Command
from fairseq_advaug.runner.stage import Stage
from fairseq_advaug.runner.store import key_of
from fairseq_advaug.terms.base import TERMS

_PRECISIONS = {"fp16", "memory-efficient-fp16", "amp", "advaug-bf16"}
_WITH_WARM_UP = {
    *("inverse_sqrt", "fixed", "cosine", "polynomial_decay", "reduce_lr_on_plateau", "step"),
}
# Flags that shape the model, which its earlier stages must then have too.
_SHAPE = re.compile(
    r"(en|de)coder-.*|share-.*|.*-positions|.*-embeddings?|arch|activation-fn|adaptive-.*"
    r"|(no-)?cross-.*attention|advaug-lora-.*"
)
_LONGEST_NAME = 160  # In characters. A file system allows 255 bytes.
Start = tuple[Training, str]  # An earlier stage, and the name of its checkpoint.


@dataclass(frozen=True)
class Run:
    """One method with one seed."""

    method: Method
    seed: int
    data: Data
    training: Training  # The last of its stages of training.
    model: Path  # The checkpoint that is scored.
    last_stage: Stage  # It writes that checkpoint.

    @property
    def name(self) -> str:
        return self.training.name


@dataclass(frozen=True)
class RunPlanner:
    """Makes stages, and runs none. Stages of one name are the same work."""

    experiment: Experiment
    gpus: int  # Of each run.

    def run(self, method: Method, seed: int, data: Data, share: float = 1) -> Run:
        """With a `share`, it stops early, on the schedule of the whole length."""
        experiment, name = self.experiment, f"{_folder_name(method.name)}-seed{seed}"
        if (method.pretrain or method.both_ways) and not data.is_joined:
            raise UsageError(
                f"--method {method.name} trains on both directions, which needs a joined "
                "dictionary; prepare with --joined-dictionary, or set @pretrain=0@both-ways=0"
            )
        start: Start | None = None
        shape = {flag: v for flag, v in method.own_flags.items() if _SHAPE.fullmatch(flag)}
        off = set(filter(_SHAPE.fullmatch, method.switched_off))
        plain = replace(parse_method("baseline"), own_flags=shape, switched_off=off)
        if method.pretrain:
            own = f"-shape{key_of([shape, sorted(off)])[:6]}" if shape or off else ""
            first = replace(plain, preset_flags=parse_flags(PRETRAINING_FLAGS))
            if method.noisy_pretrain:
                first.augment, own = PRETRAINING_NOISE, f"{own}-noisy"
            shared = f"pretrain{method.pretrain}{data.suffix}{own}-seed{seed}"
            length = Length(method.pretrain)
            start = self.training(shared, first, seed, data, length, both_ways=True), LAST
        if method.warm:
            length = Length(method.warm)
            start = self.training(f"{name}/warm", plain, seed, data, length, start), BEST
        if method.both_ways:
            early, length = replace(method, average=0), Length(method.both_ways)
            start = self.training(f"{name}/both-ways", early, seed, data, length, start, True), LAST
        length = Length(experiment.epochs or 0, experiment.updates or 0)
        length = Length(method.epochs) if method.epochs else length
        training = self.training(name, method, seed, data, length, start, share=share)
        if not method.average:
            return Run(method, seed, data, training, training.folder / BEST, training)
        average = Average(
            out=experiment.out,
            name=f"{name}/average",
            outputs=[training.folder / "average.pt"],
            settings={"epochs": method.average},
            inputs={"checkpoint": training.folder / LAST},
            needs=[training],
        )
        return Run(method, seed, data, training, average.outputs[0], average)

    def training(
        self,
        name: str,
        method: Method,
        seed: int,
        data: Data,
        length: Length,
        start: Start | None = None,
        both_ways: bool = False,
        share: float = 1,
    ) -> Training:
        experiment, folder = self.experiment, self.experiment.out / name
        chosen = choose_flags(experiment, method, data.is_joined)
        flags = dict(chosen.flags)
        if cap := int(flags.pop("max-update", ["0"])[0]):
            length = replace(length, updates=min(cap, length.updates or cap))
        flags |= {"seed": (str(seed),), "source-lang": data.corpus.langs[:1]}
        flags |= {"target-lang": data.corpus.langs[1:]}
        if start:
            flags.pop("finetune-from-model", None)
        kinds: list[type] = [TERMS[each] for each in chosen.terms]
        kinds += [each.kind for each in parse_augmentations(chosen.augment)]
        inputs = data.files("train", "valid") | _named_files(flags)
        inputs |= own_code(kinds, experiment.user_dir)
        settings: dict[str, object] = {
            f"--{flag}": "a file"
            if f"file of --{flag}" in inputs
            else list(map(plain_value, values))
            for flag, values in flags.items()
            if flag not in NEUTRAL
        }

        needs: list[Stage] = []
        places: Flags = {"save-dir": (str(folder),), "user-dir": (str(self.user_dir),)}
        path = data.path
        if both_ways:
            needs.append(links := BothWays.of(data, experiment.out))
            path, settings["both directions"] = links.outputs[0].parent, True
        if start:
            needs.append(start[0])
            places["finetune-from-model"] = (str(start[0].folder / start[1]),)
        if chosen.missing_lms:
            needs.append(lms := self.language_models(data))
            checkpoints = dict(zip(("source", "target"), lms.outputs, strict=True))
            places |= {
                f"augment-{side}-lm": (str(checkpoints[side]),) for side in chosen.missing_lms
            }
        if "tensorboard-logdir" in flags:
            places["tensorboard-logdir"] = (os.path.join(*flags["tensorboard-logdir"], name),)

        schedule = self._schedule(chosen, data, length, both_ways)
        if "advaug-curriculum-half-life" in schedule:
            settings["--half-life-runs"] = experiment.half_life_runs
        stop = Length(math.ceil(share * length.epochs), math.ceil(share * length.updates))
        given = experiment.user_flags | experiment.weak_flags | method.own_flags
        if self.gpus and "num-workers" not in given and any(issubclass(x, InLoader) for x in kinds):
            flags["num-workers"] = ("1",)  # Or the GPU would wait for the work on text.
        words = as_words(self._device(flags) | schedule | flags | stop.flags() | places)
        run_name = f"{os.environ.get('WANDB_RUN_NAME') or experiment.out.resolve().name}/{name}"
        return Training(
            out=experiment.out,
            name=name,
            folder=folder,
            outputs=[folder / LAST, folder / BEST],
            settings=settings,
            inputs=inputs,
            needs=needs,
            commands=[Command.of("fairseq-train", path, *words)],
            environment={"WANDB_RUN_NAME": run_name},
            length=stop,
            schedule=schedule,
        )

    @property
    def user_dir(self) -> Path:
        return self.experiment.user_dir or PLUGIN

    def _device(self, flags: Flags) -> Flags:
        if not self.gpus:
            return {"cpu": ()}
        usual = "advaug-bf16" if flags.get("arch") == (ARCH,) else "fp16"  # T5 overflows in fp16.
        return {} if _PRECISIONS & set(flags) else {usual: ()}

    def _schedule(self, chosen: Chosen, data: Data, length: Length, both_ways: bool) -> Flags:
        """What follows from the length and from the number of devices, unless it is given."""
        size, devices, given = size_of(self.experiment), max(self.gpus, 1), chosen.flags
        batches = math.ceil(size.batches_an_update / devices)
        total = length.updates
        if length.epochs:
            langs = data.corpus.langs[0 if both_ways else 1 :]
            parts = [part for lang in langs for part in data.corpus.parts("train", lang)]
            splits = [load_indexed_dataset(str(part)) for part in parts]  # They own their `sizes`.
            tokens = sum(int(split.sizes.sum()) for split in splits)
            batch = chosen.count("max-tokens") * chosen.count("update-freq", batches) * devices
            estimate = length.epochs * (tokens * 5 // 4 // batch + 1)  # A fifth is padding.
            total = min(estimate, total or estimate)
        values = {
            "distributed-world-size": devices,
            "update-freq": batches,
            "warmup-updates": min(size.warmup_updates, total // 2 + 1),
            "advaug-curriculum-half-life": int(total * self.experiment.half_life_runs),
        }
        if "".join(given.get("lr-scheduler", ["fixed"])) not in _WITH_WARM_UP:
            del values["warmup-updates"]
        return {k: (str(v),) for k, v in values.items() if k not in given and k not in chosen.idle}

    def language_models(self, data: Data, for_noise: bool = False) -> LanguageModels:
        """Both causal ones, or the source's bidirectional one, which no system trains with."""
        experiment, name = self.experiment, "noise-lm" if for_noise else f"lm{data.suffix}"
        folder, epochs = experiment.out / name, experiment.lm_epochs
        kind = "--bidirectional" if for_noise else f"--size {SIZES[experiment.size].lm_size}"
        device = [] if for_noise else as_words(self._device({}))
        words = [
            data.path,
            "--save-dir",
            folder,
            *shlex.split(kind),
            "--max-epoch",
            epochs,
            *device,
        ]
        return LanguageModels(
            out=experiment.out,
            name=name,
            folder=folder,
            outputs=[folder / lang / BEST for lang in data.corpus.langs[: 1 if for_noise else 2]],
            settings={"the shape of": kind, "--lm-epochs": epochs},
            inputs=data.files("train", "valid"),
            commands=[Command.of("fairseq-advaug", "train-lm", *words)],
        )


def _folder_name(method: str) -> str:
    if len(method) <= _LONGEST_NAME:
        return method
    return f"{method[:_LONGEST_NAME]}-{key_of(method)[:8]}"


def _named_files(flags: Flags) -> dict[str, Path]:
    options = split_entries("".join(flags["augment"]), "--augment").items()
    of_options = {
        f"file of {name}:{key}": Path(value)
        for name, given in options
        for key, value in given.items()
        if key in ("keyboard", "bpe-codes") and os.path.isfile(value)
    }
    return of_options | {
        f"file of --{flag}": Path(values[0])
        for flag, values in flags.items()
        if flag.endswith(("-lm", "-file", "-model", "-codes", "-path"))
        and values
        and os.path.isfile(values[0])
    }
