"""Which value each of a method's settings gets, and the refusal of those that clash or are idle."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import NamedTuple

from fairseq_advaug.augment.choices import parse_augmentations
from fairseq_advaug.checkpoints.fingerprints import SIDES
from fairseq_advaug.common.evaluated import refuse_code_in_flag
from fairseq_advaug.common.options import join_entries, split_entries
from fairseq_advaug.corpus.record import Record
from fairseq_advaug.corpus.synthetic_pairs import FIRST_SYNTHETIC_PART
from fairseq_advaug.errors import UsageError
from fairseq_advaug.experiments.experiment import NONE, Experiment
from fairseq_advaug.experiments.flags import PRECISIONS, Flags, parse_flags, same_values
from fairseq_advaug.experiments.methods import IdleSetting, Layer, Method, parse_shared
from fairseq_advaug.experiments.origin import Origin, origin_of
from fairseq_advaug.experiments.presets import USUAL_FLAGS
from fairseq_advaug.terms.base import parse_terms
from fairseq_advaug.terms.effects import Reasons, idle_for_augmentation, idle_for_terms

logger = logging.getLogger(__name__)

_HIGHEST_LORA_RATE = 1e-3  # LoRA needs about ten times the rate of all weights.
_ON_BOTH_DIRECTIONS = ("pretrain", "both-ways", "finish")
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


class Vocabulary(NamedTuple):
    """How a method's subwords differ from the experiment's."""

    pieces: int = 0
    inline_casing: bool | None = None

    @property
    def suffix(self) -> str:
        """Of the folders that belong to this vocabulary alone."""
        casing = {None: "", True: "-inline-casing", False: "-plain-casing"}[self.inline_casing]
        return f"-pieces{self.pieces}" * bool(self.pieces) + casing


@dataclass(frozen=True)
class Resolved:
    """A method as one experiment trains it."""

    flags: Flags  # Without the idle ones.
    idle: Reasons
    settings: dict[str, str]  # Those that are no flags, such as {"pretrain": "30"}.
    notes: list[str]  # On the settings that it must go without.

    def count(self, setting: str) -> int:
        return int(self.settings.get(setting, 0))

    def value(self, flag: str) -> str:
        return "".join(self.flags.get(flag, ()))

    def is_on(self, setting: str) -> bool:
        return self.settings.get(setting) == "true"

    @property
    def learns_both_directions(self) -> bool:
        return any(map(self.count, _ON_BOTH_DIRECTIONS))

    @property
    def has_pointers(self) -> bool:
        return "pointers" in self.value("augment")

    @property
    def can_end_unswapped(self) -> bool:
        """After @both-ways, the last stage is the long one."""
        swaps = "phrases" in split_entries(self.value("augment"), "--augment")
        return swaps and not self.count("both-ways")

    @property
    def ends_unswapped(self) -> bool:
        return self.is_on("unswapped-finish") and self.can_end_unswapped

    def for_finishing(self) -> "Resolved":
        """As it trains in a run's last stage."""
        if not self.ends_unswapped:
            return self
        entries = split_entries(self.value("augment"), "--augment")
        entries["phrases"]["prob"] = "0"  # It stays named, as a term may ask for an augmentation.
        return replace(self, flags=self.flags | {"augment": (join_entries(entries),)})

    @property
    def vocabulary(self) -> Vocabulary:
        casing = self.settings.get("inline-casing")
        return Vocabulary(self.count("pieces"), None if casing is None else casing == "true")

    @property
    def missing_lms(self) -> list[str]:
        """The sides whose LM something reads, and for which none is named."""
        return [side for side in SIDES if f"augment-{side}-lm" not in {*self.idle, *self.flags}]


def resolve(method: Method, experiment: Experiment, is_joined: bool = True) -> Resolved:
    """`is_joined` says whether the two languages have one dictionary."""
    origin = origin_of(experiment, is_joined)
    augment = method.augment
    if origin.has_pointers and "pointers" not in augment:
        augment = f"{augment},pointers".removeprefix("none,")
    shared = parse_shared(each for each in experiment.shared_settings or () if each != NONE)
    layers: list[Layer] = [  # Each overrides those above it.
        {} if origin.is_pretrained else method.fallback,
        shared if method.shares_settings else {},
        _default_flags(experiment),
        {"advaug-terms": (method.terms,), "augment": (augment,)},
        _preset_for(origin, method),
        experiment.user_flags,
        {name: values for name, values in method.own.items() if name != "augment"},
    ]
    given = {name: values for layer in layers for name, values in layer.items()}
    usual = _usual_flags(origin, given)  # The size's, which all of the above override.
    chosen = {**usual, **given}
    try:
        _refuse_clashes(method, experiment, given, [usual, *layers[:-1]])
        flags = {k: v for k, v in chosen.items() if v is not None and not k.startswith("@")}
        for name, values in flags.items():
            refuse_code_in_flag(name, values)
        settings = {k[1:]: v[0] for k, v in chosen.items() if v and k.startswith("@")}
        if settings.get("both-ways", "0") != "0":
            settings.pop("finish", None)
        notes = _drop_impossible(settings, flags, method, experiment, is_joined)
        flags |= _kept_epochs(flags, int(settings.get("average", 0)))
        idle = _idle_flags(flags)
        read = {name: values for name, values in flags.items() if name not in idle}
        resolved = Resolved(read, idle, settings, notes)
        _refuse_idle(method, resolved, origin)
        if "@rounds" in method.own and not experiment.has_rounds:
            raise IdleSetting("@rounds needs --monolingual, with one model for both directions")
    except UsageError as error:
        raise type(error)(f"--method {method.name}: {error}") from None
    return resolved


def _usual_flags(origin: Origin, given: Layer) -> Flags:
    size, rate = origin.size, origin.size.lr
    if origin.is_pretrained and not same_values(given.get("advaug-lora-rank") or ["0"], ["0"]):
        rate = min(10 * rate, _HIGHEST_LORA_RATE)
    dropout = "" if size.dropout is None else f"--dropout {size.dropout}"
    usual = f"{USUAL_FLAGS} {dropout} --lr {rate:g} --max-tokens {size.max_tokens}"
    return origin.flags | parse_flags(usual.split())


def _default_flags(experiment: Experiment) -> Flags:
    flags = parse_flags(experiment.default_flags, "in --default-flags")
    if experiment.has_text:
        part = FIRST_SYNTHETIC_PART if experiment.has_rounds else 1
        flags |= {"upsample-primary": (str(experiment.upsample or 1),)}
        flags |= {"advaug-synthetic-part": (str(part),)}
        flags |= {"@rounds": (str(experiment.rounds),)} if experiment.has_rounds else {}
        flags |= {"advaug-protect": (experiment.tag,)} if experiment.tag else {}
    return flags


def _preset_for(origin: Origin, method: Method) -> Layer:
    """A pretrained model goes without what a preset sets for the sake of training from scratch."""
    from_scratch = ("dropout", "@average") if origin.is_pretrained else ()
    return {name: values for name, values in method.preset.items() if name not in from_scratch}


def _refuse_clashes(
    method: Method, experiment: Experiment, given: Layer, weaker: list[Layer]
) -> None:
    for name in _RESERVED.keys() & given.keys():
        raise UsageError(f"--{name} cannot be set for the runs; {_RESERVED[name]}")
    for name in PRECISIONS & given.keys() if experiment.fp32 else ():
        raise UsageError(f"--{name} contradicts --fp32; leave one out")
    for name, values in experiment.user_flags.items():
        if (own := method.own.get(name, values)) is None or not same_values(own, values):
            raise UsageError(
                f"it and the flags after -- give --{name} two different values; leave one out"
            )
    if method.own.get("@anneal") == ("true",) and "lr-scheduler" in given:
        raise UsageError("@anneal is a schedule of its own; leave out it or --lr-scheduler")
    if all(method.own.get(name, ("0",)) != ("0",) for name in ("@both-ways", "@finish")):
        raise UsageError("@both-ways and @finish both divide the run in two; give one")
    for name, own in method.own.items():
        if own is None and all(layer.get(name) is None for layer in weaker):
            raise IdleSetting(f"--{name} is off already")


def _drop_impossible(
    settings: dict[str, str], given: Flags, method: Method, experiment: Experiment, joined: bool
) -> list[str]:
    """Refuses one of the method's own, and returns a note on each other one."""
    origin = origin_of(experiment, joined)
    folder, options = experiment.data or experiment.like, experiment.prepare
    casing = Record.load(folder).settings.inline_casing if folder else "inline_casing" in options
    if settings.get("inline-casing") == str(casing).lower():
        del settings["inline-casing"]
    subwords, directions = ("pieces", "inline-casing"), _ON_BOTH_DIRECTIONS
    named = {given.get(f"augment-{side}-lm") for side in SIDES}
    read = {f"augment-{side}-lm" for side in SIDES} - _idle_flags(given).keys()
    names_own_lms = len(named) > 1 and not read.isdisjoint(given)
    if experiment.has_rounds and (names_own_lms or "pointers" in given["augment"][0]):
        cause = "LMs of one language each" if names_own_lms else "pointers"
        raise UsageError(f"the rounds cannot work with {cause}; give --reverse-epochs 30")
    obstacles = [
        (origin.is_pretrained, "a pretrained model", (*subwords, *directions)),
        (experiment.start, "--from", subwords),
        (experiment.data, "--data", subwords),
        (experiment.like, "--like", subwords),
        (options.get("lowercase"), "--lowercase", ("inline-casing",)),
        (options.get("fallback") == "none", "--fallback none", ("inline-casing",)),
        (experiment.has_reverse_model, "a reverse model", (*subwords, "finish")),
        (experiment.has_further_parts, "the split train1 of --data", ("finish",)),
        (names_own_lms, "its LMs of one language each", ("finish", "both-ways")),
        (not joined, "separate dictionaries (see --joined-dictionary)", directions),
    ]
    notes = []
    for is_there, obstacle, names in obstacles:
        for name in names if is_there else ():
            if settings.pop(name, "0") == "0":
                continue
            if f"@{name}" in method.own:
                raise UsageError(f"it can have no @{name}, because of {obstacle}; leave it out")
            notes.append(f"{method.name} goes without @{name}, because of {obstacle}")
    return notes


def _kept_epochs(flags: Flags, average: int) -> Flags:
    if not average:
        return {} if "keep-last-epochs" in flags else {"no-epoch-checkpoints": ()}
    kept = {"keep-last-epochs": (str(average),), "save-interval": ("1",)}
    if "no-epoch-checkpoints" in flags or any(flags.get(k, v) != v for k, v in kept.items()):
        raise UsageError(
            f"it averages its last {average} epochs; leave out --keep-last-epochs, "
            "--no-epoch-checkpoints and --save-interval, or set @average=0"
        )
    return {"keep-last-epochs": kept["keep-last-epochs"]}


def _idle_flags(flags: Flags) -> Reasons:
    def value(name: str, default: str = "") -> str:
        return "".join(flags.get(name, [default]))

    terms, augment = parse_terms(value("advaug-terms")), value("augment")
    proposal = value("advaug-proposal", "bilm")
    idle = idle_for_terms(terms, proposal, "advaug-synthetic-part" in flags)
    idle |= idle_for_augmentation(augment)
    readers = [each for each in parse_augmentations(augment) if each.kind.needs_lm]
    sides = [side for each in readers for side in each.sides(value("augment-side", "both"))]
    if proposal == "frozen-lm" and "advaug-proposal" not in idle:
        sides += SIDES[: 1 if same_values([value("advaug-tgt-lm-share", "0")], ["0"]) else 2]
    return idle | {f"augment-{x}-lm": "nothing reads that LM" for x in SIDES if x not in sides}


def _refuse_idle(method: Method, resolved: Resolved, origin: Origin) -> None:
    for name in method.own.keys() & resolved.idle.keys():
        raise IdleSetting(f"--{name} has no effect, as {resolved.idle[name]}")
    if "@noisy-pretrain" in method.own and not resolved.count("pretrain"):
        raise IdleSetting("@noisy-pretrain has no effect without @pretrain")
    if "@unswapped-finish" in method.own and not resolved.can_end_unswapped:
        raise IdleSetting("@unswapped-finish has no effect without phrases, or with @both-ways")
    if origin.is_pretrained and resolved.has_pointers:
        raise UsageError("a pretrained model's pieces have no labels for pointers; try gentle")


def check_methods(methods: Sequence[Method], experiment: Experiment) -> None:
    """What shows only when the methods are seen together."""
    resolved = [resolve(method, experiment) for method in methods]
    idle = [
        f"--{name} has no effect on any of the methods, as {resolved[-1].idle[name]}"
        for name in experiment.user_flags
        if all(name in each.idle for each in resolved)
    ]
    has_lm = any(x.missing_lms for x in resolved) or any("word:" in x for x in experiment.noise)
    if "lm_epochs" in experiment.typed and not has_lm:
        idle.append("--lm-epochs has no effect, as none of the methods trains a separate LM")
    sets_half_life = any("advaug-curriculum-half-life" not in {*x.idle, *x.flags} for x in resolved)
    if "half_life_runs" in experiment.typed and not sets_half_life:
        idle.append("--half-life-runs has no effect, as it sets no method's curriculum")
    for message in idle:
        if experiment.idle_flags == "refuse":
            raise UsageError(f"{message}; leave it out")
        logger.warning(f"warning: {message}")

    for method, each in zip(methods, resolved, strict=True):
        if method.fallback and each.count("pretrain") and not resolved[0].count("pretrain"):
            logger.warning(
                f"warning: {method.name} has a first stage that {methods[0].name} lacks, so not "
                "all of its gain is the method's; --shared-settings gives every method the same"
            )
    for first, second in combinations(methods, 2):
        if first.name == second.name:
            raise UsageError(f"--method names {first.name} twice; for more runs, give --seeds")
        if not _train_alike(first, second, experiment):
            continue
        if not _train_alike(first, second, replace(experiment, flags=())):
            raise UsageError(
                f"the flags after -- override all that {first.name} and {second.name} differ in; "
                "leave those flags out"
            )
        logger.warning(f"warning: {first.name} and {second.name} train the same model")


def _train_alike(first: Method, second: Method, experiment: Experiment) -> bool:
    one, other = resolve(first, experiment), resolve(second, experiment)
    return (one.flags, one.settings) == (other.flags, other.settings)
