"""A method, such as `sca+advaug@adv.share=0.5@dropout=0.2`, and its one parser."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, fields

from fairseq_advaug.augment.base import AUGMENTATIONS
from fairseq_advaug.common.flags import AdvAugCriterionConfig, AugmentedTranslationConfig
from fairseq_advaug.errors import UsageError
from fairseq_advaug.experiments.flags import Flags, canonical, same_values
from fairseq_advaug.experiments.presets import DEFAULT_VIEW, PRESETS
from fairseq_advaug.terms.base import TERMS, parse_terms, split_terms

_COUNTS = ("pretrain", "warm", "both-ways", "average", "pieces", "epochs")
_PLUGIN_FLAGS = {
    entry.name.replace("_", "-")
    for schema in (AdvAugCriterionConfig, AugmentedTranslationConfig)
    for entry in fields(schema)
}


class IdleSetting(UsageError):
    """A setting that exists, and that would do nothing for this method."""


@dataclass
class Method:
    name: str  # As the user wrote it.
    terms: dict[str, dict[str, str]] = field(default_factory=dict)  # Each with its options.
    augment: str = "none"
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

    @property
    def terms_flag(self) -> str:
        return ",".join(
            ":".join([name, *(f"{key}={value}" for key, value in options.items())])
            for name, options in self.terms.items()
        )


def method_names() -> list[str]:
    names = [*PRESETS, *TERMS.names(), *AUGMENTATIONS.names()]
    return [name for name in dict.fromkeys(names) if name not in ("clean", "none")]


def parse_method(text: str) -> Method:
    """Names joined by +, each a preset, a term or an augmentation. Then @SETTING=VALUE, ..."""
    names, *settings = text.split("@")
    method = Method(text)
    try:
        for key, value in _assignments(_add_parts(method, names.split("+"))).items():
            _set(method, key, value, is_own=False)
        # A setting for one term, such as adv.weight, goes over one for all of them.
        for key, value in sorted(_assignments(settings).items(), key=lambda each: "." in each[0]):
            _set(method, key, value, is_own=True)
        parse_terms(method.terms_flag)
    except UsageError as error:
        raise type(error)(f"--method {text}: {error}") from None
    return method


def _add_parts(method: Method, names: list[str]) -> list[str]:
    """Returns the settings of the presets among them."""
    settings, added = [], {}
    for name in names:
        if name in PRESETS:
            method.terms |= split_terms(PRESETS[name].terms)
            settings += PRESETS[name].settings.split("@")[1:]
        elif name in TERMS.names():
            added[name] = dict[str, str]()
        elif name not in AUGMENTATIONS.names():
            raise UsageError(f"'{name}' is unknown; choose from {', '.join(method_names())}")
        elif method.augment != "none":
            raise UsageError(f"{method.augment} and {name} are both augmentations; name one")
        else:
            method.augment = name
    method.terms = method.terms or {"clean": {}}
    method.terms |= {name: {} for name in added if name not in method.terms}
    if method.augment == "none" and any(TERMS[name].reads_augmented for name in method.terms):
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
    augments = method.augment != "none" and f"augment-{option}" in _PLUGIN_FLAGS
    if key in (*_COUNTS, "lenpen"):
        _set_number(method, key, value)
    elif owner in method.terms or (terms and not owner):
        if augments and not owner:
            raise UsageError(
                f"@{key} is ambiguous; write @{terms[0]}.{key} or @{method.augment}.{key}"
            )
        for name in [owner] if owner else terms:
            method.terms[name][option] = value
        method.has_term_options |= is_own
    elif owner == method.augment and not augments:
        raise UsageError(f"{owner} has no option '{option}'")
    elif owner and owner != method.augment:
        kind = IdleSetting if owner in method_names() else UsageError
        raise kind(f"@{key} has no effect, as {owner} is no part of this method")
    elif not augments and any(option in _options(name) for name in TERMS.names()):
        raise IdleSetting(f"@{key} has no effect, as the method has no term to set it for")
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
