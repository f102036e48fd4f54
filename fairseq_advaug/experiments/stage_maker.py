"""One stage of training or translating, with its stock command."""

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
from fairseq_advaug.common.options import split_entries
from fairseq_advaug.common.stock_training import PLUGIN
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
from fairseq_advaug.experiments.methods import Method
from fairseq_advaug.experiments.origin import origin_of
from fairseq_advaug.experiments.presets import (
    FINISHING_RATE,
    GENERATIONS,
)
from fairseq_advaug.experiments.resolve import resolve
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
)
from fairseq_advaug.experiments.stages.text import BothWays
from fairseq_advaug.experiments.stages.training import (
    BEST,
    LAST,
    LanguageModels,
    Length,
    Training,
)
from fairseq_advaug.lm.sizes import JOINT
from fairseq_advaug.runner.commands import Command
from fairseq_advaug.runner.stage import Stage
from fairseq_advaug.terms.base import TERMS, split_terms

_OF_A_SCHEDULE = ("lr-scheduler", "warmup-init-lr")  # With these, the user has one in mind.
_OF_SYNTHETIC_PAIRS = re.compile(r"upsample-primary|advaug-synthetic-.*")
Start = tuple[Training, str]  # An earlier stage, and the name of its checkpoint.


class Part(Enum):
    """What a stage of training is to its run."""

    ONE_WAY = auto()
    BOTH_WAYS = auto()
    ROUND = auto()  # On both directions, with synthetic pairs.
    FINISH = auto()  # On the real pairs in one direction, after the method itself has trained.


@dataclass(frozen=True)
class StageMaker:
    experiment: Experiment
    gpus: int = 0  # Of each run.
    cpu_has_bf16: bool = False

    def training(
        self,
        name: str,
        method: Method,
        seed: int,
        data: Data,
        length: Length,
        start: Start | None = None,
        part: Part = Part.ONE_WAY,
        share: float = 1,
    ) -> Training:
        experiment, folder, langs = self.experiment, self.experiment.out / name, data.corpus.langs
        resolved = resolve(method, experiment, data.is_joined)
        resolved = resolved.for_finishing() if part is Part.FINISH else resolved
        flags = resolved.flags | {"seed": (str(seed),)}
        flags |= {"source-lang": langs[:1], "target-lang": langs[1:]}
        if flags.pop("max-update", ("0",)) != ("0",):
            cap = whole_number(resolved.flags, "max-update")
            length = replace(length, updates=min(cap, length.updates or cap))
        if start:
            flags.pop("finetune-from-model", None)
        if experiment.has_rounds and part is not Part.ROUND:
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
        both_ways = part in (Part.BOTH_WAYS, Part.ROUND)
        tokens = sum(map(data.corpus.tokens, langs if both_ways else langs[1:]))
        if part is Part.ROUND:
            tokens += ((experiment.upsample or 1) - 1) * data.corpus.tokens(langs[1])
            tokens += (
                2 * sum(map(data.monolingual_tokens, experiment.texts)) // len(experiment.texts)
            )
        schedule = schedule_of(resolved, experiment, tokens, length)
        given = {*experiment.user_flags, *parse_flags(experiment.default_flags), *method.own}
        is_short = part is Part.FINISH and not resolved.count("both-ways")
        anneals = resolved.is_on("anneal") or part is Part.ROUND or is_short
        if anneals:
            peak = settings["annealed from"] = FINISHING_RATE if part is Part.FINISH else 1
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
            path = folder / DATA_NAME if part is Part.ROUND else path
        if start:
            needs.append(start[0])
            places["finetune-from-model"] = start[0].folder / start[1]
        if sides := resolved.missing_lms:
            has_both = resolved.learns_both_directions or experiment.has_rounds
            is_joint = both_ways or (part is Part.FINISH and has_both)
            needs.append(lms := self.language_models(data, joint=is_joint))
            of_side = dict(zip(SIDES, itertools.cycle(lms.outputs)))
            places |= {f"augment-{side}-lm": of_side[side] for side in sides}
        if logs := resolved.value("tensorboard-logdir"):
            places["tensorboard-logdir"] = Path(logs, name)

        if self.gpus and "num-workers" not in given and any(issubclass(x, InLoader) for x in kinds):
            flags["num-workers"] = ("2",)  # Or the GPU would wait for the work on text.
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


def search_flags(experiment: Experiment) -> str:
    assert experiment.generation
    return f"{GENERATIONS[experiment.generation]} --max-len-a 2 --max-len-b 10 --max-tokens 4096"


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
