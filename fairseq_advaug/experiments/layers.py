"""Which value each flag gets, and the refusal of settings that clash or would do nothing.

From the weakest to the strongest: the size, --default-flags, a preset, the flags after --.
A method's own settings are as strong as the last, so the two must agree.
"""

import logging
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace

from fairseq_advaug.augment.choices import parse_augmentations
from fairseq_advaug.errors import UsageError
from fairseq_advaug.experiments.experiment import Experiment
from fairseq_advaug.experiments.fine_tuning import learning_rate, size_of
from fairseq_advaug.experiments.flags import Flags, parse_flags, same_values
from fairseq_advaug.experiments.methods import IdleSetting, Method
from fairseq_advaug.experiments.presets import SHARED_FLAGS
from fairseq_advaug.model.pretrained.architecture import ARCH
from fairseq_advaug.terms.base import parse_terms
from fairseq_advaug.terms.effects import Reasons, idle_for_augmentation, idle_for_terms

logger = logging.getLogger(__name__)

_SIDES = ("source", "target")
_RESERVED = {  # Each with what to do instead.
    "seed": "give --seeds N, which runs the seeds from 1 to N",
    "save-dir": "give --out",
    "source-lang": "give -s before the --",
    "target-lang": "give -t before the --",
    "max-epoch": "give --epochs, or @epochs",
    "user-dir": "give it as an option",
    **dict.fromkeys(
        ("no-save", "no-last-checkpoints", "disable-validation", "checkpoint-suffix"),
        "leave it out, as a run needs its last and its best checkpoint",
    ),
}


@dataclass(frozen=True)
class Chosen:
    flags: Flags  # Without the idle ones.
    idle: Reasons
    terms: list[str]
    augment: str
    missing_lms: list[str]  # The sides that need an LM, and for which none is named.

    def count(self, flag: str, default: int = 1) -> int:
        value = "".join(self.flags.get(flag, [str(default)])[:1]).partition(",")[0]
        if not value.isdecimal() or int(value) == 0:
            raise UsageError(f"--{flag} takes a whole number above 0, not '{value}'")
        return int(value)


def choose_flags(experiment: Experiment, method: Method, is_joined: bool) -> Chosen:
    users, defaults = experiment.user_flags, experiment.weak_flags
    for name in _RESERVED.keys() & {*users, *defaults, *method.own_flags}:
        raise UsageError(f"--{name} cannot be set for the runs; {_RESERVED[name]}")
    _refuse_clashes(method, users)
    size = size_of(experiment)
    tied = "--share-all-embeddings" if is_joined else "--share-decoder-input-output-embed"
    model = f"--arch advaug_transformer_{experiment.size} {tied}"
    rates = f"--dropout {size.dropout} --lr {size.lr}"
    if experiment.fine_tunes:
        model = f"--arch {ARCH}"
        rates = f"--lr {learning_rate(experiment, defaults | users | method.own_flags):g}"
    usual = f"{model} {SHARED_FLAGS} {rates} --max-tokens {size.max_tokens}"
    flags = parse_flags(shlex.split(usual))
    flags |= defaults | {"advaug-terms": (method.terms_flag,), "augment": (method.augment,)}
    flags |= method.preset_flags | users | method.own_flags
    for name in method.switched_off:
        if flags.pop(name, None) is None:
            raise IdleSetting(f"--method {method.name}: --{name} is off already")
    chosen = _without_idle(flags | _kept_epochs(method, flags))
    for name in method.own_flags.keys() & chosen.idle.keys():
        raise IdleSetting(f"--method {method.name}: --{name} has no effect, as {chosen.idle[name]}")
    if method.both_ways and any(f"augment-{side}-lm" not in chosen.idle for side in _SIDES):
        raise UsageError(
            f"--method {method.name}: @both-ways mixes the languages, which its LMs cannot read; "
            "use @pretrain"
        )
    return chosen


def _refuse_clashes(method: Method, users: Flags) -> None:
    own = dict(method.own_flags)
    if method.has_term_options:
        own["advaug-terms"] = (method.terms_flag,)
    if any(method.augments.values()):
        own["augment"] = (method.augment,)
    for name, values in users.items():
        if name in method.switched_off or not same_values(own.get(name, values), values):
            raise UsageError(
                f"--method {method.name} and the flags after -- give --{name} two different "
                "values; leave one out"
            )


def _kept_epochs(method: Method, flags: Flags) -> Flags:
    if not method.average:
        return {} if "keep-last-epochs" in flags else {"no-epoch-checkpoints": ()}
    kept = {"keep-last-epochs": (str(method.average),), "save-interval": ("1",)}
    if "no-epoch-checkpoints" in flags or any(flags.get(k, v) != v for k, v in kept.items()):
        raise UsageError(
            f"--method {method.name} averages its last {method.average} epochs; leave out "
            "--keep-last-epochs, --no-epoch-checkpoints and --save-interval, or set @average=0"
        )
    return {"keep-last-epochs": kept["keep-last-epochs"]}


def _without_idle(flags: Flags) -> Chosen:
    def value(name: str, default: str = "") -> str:
        return "".join(flags.get(name, [default]))

    terms, augment = parse_terms(value("advaug-terms")), value("augment")
    proposal = value("advaug-proposal", "bilm")
    idle = idle_for_terms(terms, proposal, "advaug-synthetic-part" in flags)
    idle |= idle_for_augmentation(augment)
    readers = [each for each in parse_augmentations(augment) if each.kind.needs_lm]
    sides = [side for each in readers for side in each.sides(value("augment-side", "both"))]
    if proposal == "frozen-lm" and "advaug-proposal" not in idle:
        sides += _SIDES[: 1 if same_values([value("advaug-tgt-lm-share", "0")], ["0"]) else 2]
    idle |= {f"augment-{side}-lm": "nothing reads that LM" for side in _SIDES if side not in sides}
    missing = [side for side in _SIDES if side in sides and f"augment-{side}-lm" not in flags]
    kept = {name: values for name, values in flags.items() if name not in idle}
    return Chosen(kept, idle, list(terms), augment, missing)


def check_methods(experiment: Experiment, methods: Sequence[Method]) -> None:
    """All that needs no data."""
    chosen = [choose_flags(experiment, method, True) for method in methods]
    for name in experiment.user_flags:
        if all(name in each.idle for each in chosen):
            message = f"--{name} has no effect on any of the methods, as {chosen[-1].idle[name]}"
            if experiment.idle_flags == "refuse":
                raise UsageError(f"{message}; leave it out")
            logger.warning(f"warning: {message}")
    plain = [choose_flags(replace(experiment, flags=[]), each, True).flags for each in methods]
    for index, second in enumerate(methods):
        for first, earlier, before in zip(methods[:index], chosen, plain, strict=False):
            if first.name == second.name:
                raise UsageError(f"--method names {first.name} twice; for more runs, give --seeds")
            if (
                earlier.flags == chosen[index].flags
                and before != plain[index]
                and _stages(first) == _stages(second)
            ):
                raise UsageError(
                    f"the flags after -- override all that {first.name} and {second.name} "
                    "differ in; leave those flags out"
                )


def _stages(method: Method) -> tuple[object, ...]:
    return (
        method.pretrain,
        method.warm,
        method.both_ways,
        method.pieces,
        method.epochs,
        method.lenpen,
        method.inline_casing,
        method.noisy_pretrain,
    )
