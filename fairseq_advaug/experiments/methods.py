"""A method, such as `sca+advaug@adv.share=0.5@dropout=0.2`, and its one parser."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, fields

from fairseq_advaug.augment.base import AUGMENTATIONS
from fairseq_advaug.augment.choices import options_of, parse_augmentations
from fairseq_advaug.common.flags import AdvAugCriterionConfig, AugmentedTranslationConfig
from fairseq_advaug.common.options import Entries, join_entries, split_entries
from fairseq_advaug.errors import UsageError
from fairseq_advaug.experiments.flags import Flags, canonical, same_values
from fairseq_advaug.experiments.presets import DEFAULT_VIEW, DENSE, PRESETS, RECOMMENDED
from fairseq_advaug.model.pretrained.architecture import PretrainedConfig
from fairseq_advaug.terms.base import TERMS, parse_terms, split_terms

_COUNTS = ("pretrain", "warm", "both-ways", "average", "pieces", "epochs")
_SWITCHES = ("inline-casing", "noisy-pretrain")
_PLUGIN_FLAGS = {
    entry.name.replace("_", "-")
    for schema in (AdvAugCriterionConfig, AugmentedTranslationConfig, PretrainedConfig)
    for entry in fields(schema)
    if "range" in entry.metadata  # The others only mirror a flag of fairseq's, such as --seed.
}


class IdleSetting(UsageError):
    """A setting that exists, and that would do nothing for this method."""


@dataclass
class Method:
    name: str  # As the user wrote it.
    terms: Entries = field(default_factory=dict)
    augment: str = "none"  # As --augment takes them.
    preset_flags: Flags = field(default_factory=dict)  # Flags after -- override these.
    own_flags: Flags = field(default_factory=dict)  # These they may not contradict.
    switched_off: set[str] = field(default_factory=set)
    has_term_options: bool = False
    # Numbers of epochs, and of subwords. 0 means none, or the experiment's own.
    pretrain: int = 0
    warm: int = 0
    both_ways: int = 0
    average: int = 0
    pieces: int = 0
    epochs: int = 0
    lenpen: float | None = None
    inline_casing: bool | None = None  # None leaves it to the experiment.
    noisy_pretrain: bool = False
    own_settings: set[str] = field(default_factory=set)  # The names of those that the user wrote.
    recommended: str = DENSE  # The preset that this name stands for.

    @property
    def terms_flag(self) -> str:
        return join_entries(self.terms)

    @property
    def augments(self) -> Entries:
        return {} if self.augment == "none" else split_entries(self.augment, "--augment")

    def add_augments(self, more: Entries) -> None:
        """For those that it has already, the options are added."""
        known = self.augments
        joined = known | {name: known.get(name, {}) | options for name, options in more.items()}
        self.augment = join_entries(joined)


def method_names() -> list[str]:
    names = [*PRESETS, *TERMS.names(), *AUGMENTATIONS.names()]
    return [name for name in dict.fromkeys(names) if name not in ("clean", "none")]


def parse_method(text: str, recommended: str = DENSE) -> Method:
    """Names joined by +, each a preset, a term or an augmentation. Then @SETTING=VALUE, ..."""
    names, *settings = text.split("@")
    method = Method(text, recommended=recommended)
    try:
        for key, value in _assignments(_add_parts(method, names.split("+"))).items():
            _set(method, key, value, is_own=False)
        # A setting for one term, such as adv.weight, goes over one for all of them.
        for key, value in sorted(_assignments(settings).items(), key=lambda each: "." in each[0]):
            _set(method, key, value, is_own=True)
            method.own_settings.add(key)
        terms = parse_terms(method.terms_flag).values()
        if not method.augments and any(term.reads_augmented for term in terms):
            raise UsageError("a noisy view needs an augmentation; add one, as in simcut+typos")
        parse_augmentations(method.augment)
        if "noisy-pretrain" in method.own_settings and not method.pretrain:
            raise IdleSetting("@noisy-pretrain has no effect without @pretrain")
    except UsageError as error:
        raise type(error)(f"--method {text}: {error}") from None
    return method


def _add_parts(method: Method, names: list[str]) -> list[str]:
    """Returns the settings of the presets among them."""
    settings, added = [], {}
    for name in (method.recommended if each == RECOMMENDED else each for each in names):
        if name in PRESETS:
            method.terms |= split_terms(PRESETS[name].terms)
            settings += PRESETS[name].settings.split("@")[1:]
            if augment := PRESETS[name].augment:
                method.add_augments(split_entries(augment, "--augment"))
        elif name in TERMS.names():
            added[name] = dict[str, str]()
        elif name not in AUGMENTATIONS.names():
            raise UsageError(f"'{name}' is unknown; choose from {', '.join(method_names())}")
        elif name != "none":
            method.add_augments({name: {}})
    method.terms = method.terms or {"clean": {}}
    method.terms |= {name: {} for name in added if name not in method.terms}
    # `is True`, since with some terms it depends on their options.
    if not method.augments and any(TERMS[name].reads_augmented is True for name in method.terms):
        method.augment = DEFAULT_VIEW
    return settings


def _assignments(settings: Iterable[str]) -> dict[str, str]:
    values: dict[str, str] = {}
    for setting in settings:
        # The name becomes a folder's, and fairseq splits a path at a colon.
        if not (match := re.fullmatch(r"([a-z][\w.-]*)=([\w.+-]+)", setting)):
            raise UsageError(f"'{setting}' is not SETTING=VALUE, with a number or a word")
        key, value = match.groups()
        if not same_values([values.setdefault(key, value)], [value]):
            raise UsageError(f"@{key} has two different values; give one")
    return values


def _options(term: str) -> list[str]:
    return [entry.name.replace("_", "-") for entry in fields(TERMS[term])]


def _set(method: Method, key: str, value: str, is_own: bool) -> None:
    owner, _, option = key.rpartition(".")
    terms = [name for name in method.terms if name != "clean" and option in _options(name)]
    is_shared = bool(method.augments) and f"augment-{option}" in _PLUGIN_FLAGS
    augments = [x for x in method.augments if is_shared or option in options_of(AUGMENTATIONS[x])]
    if key in (*_COUNTS, "lenpen"):
        _set_number(method, key, value)
    elif key in _SWITCHES:
        if value not in ("true", "false"):
            raise UsageError(f"@{key} takes true or false, not '{value}'")
        setattr(method, key.replace("-", "_"), value == "true")
    elif owner in method.terms or (terms and not owner):
        if augments and not owner:
            raise UsageError(
                f"@{key} is ambiguous; write @{terms[0]}.{key} or @{augments[0]}.{key}"
            )
        for name in [owner] if owner else terms:
            method.terms[name][option] = value
        method.has_term_options |= is_own
    elif owner in method.augments and owner not in augments:
        raise UsageError(f"{owner} has no option '{option}'")
    elif owner and owner not in method.augments:
        kind = IdleSetting if owner in method_names() else UsageError
        raise kind(f"@{key} has no effect, as {owner} is no part of this method")
    elif not augments and any(option in _options(name) for name in TERMS.names()):
        raise IdleSetting(f"@{key} has no effect, as the method has no term to set it for")
    elif augments and (not is_shared or (owner and method.augment != owner)):
        method.add_augments({name: {option: value} for name in ([owner] if owner else augments)})
    else:
        _set_flag(method, option, value, is_own)


def _set_number(method: Method, key: str, value: str) -> None:
    if key == "lenpen":
        try:
            method.lenpen = float(value)
        except ValueError:
            method.lenpen = math.nan
        if not math.isfinite(method.lenpen):
            raise UsageError(f"@lenpen takes a number, not '{value}'")
    elif not value.isdecimal() or (int(value) == 0 and key in ("pieces", "epochs")):
        raise UsageError(f"@{key} takes a whole number above 0, not '{value}'")
    else:
        setattr(method, key.replace("-", "_"), int(value))


def _set_flag(method: Method, key: str, value: str, is_own: bool) -> None:
    """The plugin's flags go without their prefix. Any other is fairseq's, which checks it."""
    prefixed = (f"{prefix}-{key}" for prefix in ("augment", "advaug"))
    name = next((each for each in prefixed if each in _PLUGIN_FLAGS), canonical(key))
    if value == "false":
        method.switched_off.add(name)
    else:
        flags = method.own_flags if is_own else method.preset_flags
        flags[name] = () if value == "true" else (value,)
