"""A method, such as `sca+advaug@adv.share=0.5@dropout=0.2`, and its one parser."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields

from fairseq_advaug.augment.base import AUGMENTATIONS
from fairseq_advaug.augment.choices import options_of, parse_augmentations
from fairseq_advaug.common.flags import AdvAugCriterionConfig, AugmentedTranslationConfig
from fairseq_advaug.common.options import Entries, join_entries, split_entries
from fairseq_advaug.errors import UsageError
from fairseq_advaug.experiments.flags import canonical, same_values
from fairseq_advaug.experiments.presets import (
    DEFAULT_VIEW,
    FOR_FEW_PAIRS,
    PRESETS,
    RECOMMENDED,
)
from fairseq_advaug.model.pretrained.architecture import PretrainedConfig
from fairseq_advaug.terms.base import TERMS, parse_terms, split_terms

# Flags of fairseq-train, where None switches one off. The settings that are no flags, since they
# shape a run's stages, stand among them with their @: {"dropout": ("0.3",), "@pretrain": ("30",)}.
Layer = Mapping[str, tuple[str, ...] | None]

_COUNTS = ("pretrain", "warm", "both-ways", "finish", "average", "pieces", "epochs", "rounds")
_SWITCHES = ("inline-casing", "noisy-pretrain", "anneal", "unswapped-finish")
_PLUGIN_FLAGS = {
    entry.name.replace("_", "-")
    for schema in (AdvAugCriterionConfig, AugmentedTranslationConfig, PretrainedConfig)
    for entry in fields(schema)
    if "range" in entry.metadata  # The others only mirror a flag of fairseq's, such as --seed.
}


class IdleSetting(UsageError):
    """A setting that exists, and that would do nothing for this method."""


@dataclass(frozen=True)
class Method:
    name: str = "baseline"  # As the user wrote it.
    terms: str = "clean"  # As --advaug-terms takes them, and --augment.
    augment: str = "none"
    # Its settings, by their strength. resolve.py puts the experiment's between them.
    fallback: Layer = field(default_factory=dict)
    preset: Layer = field(default_factory=dict)
    own: Layer = field(default_factory=dict)
    shares_settings: bool = True


def method_names() -> list[str]:
    names = [*PRESETS, RECOMMENDED, *TERMS.names(), *AUGMENTATIONS.names()]
    return [name for name in dict.fromkeys(names) if name not in ("clean", "none")]


def parse_method(text: str, recommended: str = FOR_FEW_PAIRS.preset) -> Method:
    """Names joined by +, each a preset, a term or an augmentation. Then @SETTING=VALUE, ..."""
    joined, *settings = text.split("@")
    names = [recommended if name == RECOMMENDED else name for name in joined.split("+")]
    presets = [PRESETS[name] for name in names if name in PRESETS]
    try:
        parts = _parts_named(names)
        fallback = parts.take("".join(each.fallback for each in presets).split("@")[1:])
        preset = parts.take("".join(each.settings for each in presets).split("@")[1:])
        own = parts.take(settings)
        terms, augment = join_entries(parts.terms), join_entries(parts.augments) or "none"
        augment = "".join(own.get("augment", [augment]) or ())  # @augment replaces those named.
        if augment == "none" and any(each.reads_augmented for each in parse_terms(terms).values()):
            raise UsageError("a noisy view needs an augmentation; add one, as in simcut+typos")
        parse_augmentations(augment)
    except UsageError as error:
        raise type(error)(f"--method {text}: {error}") from None
    if any(parts.augments.values()):  # Then an --augment after -- would drop their options.
        own["augment"] = (augment,)
    shares = all(each.shares_settings for each in presets)
    return Method(text, terms, augment, fallback, preset, own, shares)


def parse_shared(settings: Iterable[str]) -> Layer:
    try:
        return _Parts({}, {}).take(each.lstrip("@") for each in settings)
    except UsageError as error:
        raise UsageError(f"--shared-settings: {error}") from None


def flag_named(setting: str) -> str:
    """The plugin's flags go without their prefix. Any other is fairseq's, which checks it."""
    prefixed = (f"{prefix}-{setting}" for prefix in ("augment", "advaug"))
    return next((each for each in prefixed if each in _PLUGIN_FLAGS), canonical(setting))


@dataclass
class _Parts:
    """A method's terms and augmentations, while they collect their options."""

    terms: Entries
    augments: Entries

    def take(self, settings: Iterable[str]) -> dict[str, tuple[str, ...] | None]:
        """Hands each option to its terms or augmentations. The other settings become a layer."""
        layer: dict[str, tuple[str, ...] | None] = {}
        # A setting for one term, such as adv.weight, goes over one for all of them.
        for key, value in sorted(_assignments(settings).items(), key=lambda each: "." in each[0]):
            owner, _, option = key.rpartition(".")
            if key in (*_COUNTS, *_SWITCHES, "lenpen"):
                layer[f"@{key}"] = (_checked(key, value),)
            elif names := self._owners(owner, option):
                for name in names:
                    (self.terms if name in self.terms else self.augments)[name][option] = value
                if names[0] in self.terms:
                    layer["advaug-terms"] = (join_entries(self.terms),)
            else:
                layer[flag_named(option)] = {"true": (), "false": None}.get(value, (value,))
        return layer

    def _owners(self, owner: str, option: str) -> list[str]:
        """The terms, or else the augmentations, whose option this is. None, if it is a flag."""
        is_flag = f"augment-{option}" in _PLUGIN_FLAGS
        terms = [name for name in self.terms if name != "clean" and option in _options(name)]
        augments = [x for x in self.augments if is_flag or option in options_of(AUGMENTATIONS[x])]
        if owner in self.terms:
            return [owner]
        if owner in augments:
            return [] if is_flag and self.augments == {owner: {}} else [owner]
        if owner in self.augments:
            raise UsageError(f"{owner} has no option '{option}'")
        if owner:
            kind = IdleSetting if owner in method_names() else UsageError
            raise kind(f"@{owner}.{option} has no effect, as {owner} is no part of this method")
        readers = [name for name in augments if option in options_of(AUGMENTATIONS[name])]
        if terms and readers:
            choices = f"@{terms[0]}.{option} or @{readers[0]}.{option}"
            raise UsageError(f"@{option} is ambiguous; write {choices}")
        if not terms and not augments and any(option in _options(x) for x in TERMS.names()):
            raise IdleSetting(f"@{option} has no effect, as the method has no term to set it for")
        return terms or (self._deaf_to_flag(option) if is_flag else augments)

    def _deaf_to_flag(self, option: str) -> list[str]:
        """The augmentations with this option, if a preset has set it for each of them."""
        kinds = {name: AUGMENTATIONS[name] for name in self.augments}
        readers = [
            name
            for name, kind in kinds.items()
            if option in options_of(kind) and (option != "side" or len(kind.sides) > 1)
        ]
        return readers if all(option in self.augments[name] for name in readers) else []


def _parts_named(names: list[str]) -> _Parts:
    terms: Entries = {}
    augments: Entries = {}
    for name in names:
        if preset := PRESETS.get(name):
            terms |= split_terms(preset.terms)
            augments |= split_entries(preset.augment, "--augment") if preset.augment else {}
        elif name not in (*TERMS.names(), *AUGMENTATIONS.names()):
            raise UsageError(f"'{name}' is unknown; choose from {', '.join(method_names())}")
        elif name not in (*TERMS.names(), "none"):
            augments.setdefault(name, {})
    terms = terms or {"clean": {}}
    terms |= {x: {} for x in names if x in TERMS.names() and x not in (*PRESETS, *terms)}
    # `is True`, since with some terms it depends on their options.
    if not augments and any(TERMS[name].reads_augmented is True for name in terms):
        augments = {DEFAULT_VIEW: {}}
    return _Parts(terms, augments)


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


def _checked(key: str, value: str) -> str:
    if key in _SWITCHES:
        wanted, is_right = "true or false", value in ("true", "false")
    elif key in _COUNTS:
        least = int(key in ("pieces", "epochs"))
        wanted = f"a whole number from {least} up"
        is_right = value.isdecimal() and int(value) >= least
    else:
        wanted, is_right = "a number", bool(re.fullmatch(r"[+-]?(\d+\.?\d*|\.\d+)(e-?\d+)?", value))
    if not is_right:
        raise UsageError(f"@{key} takes {wanted}, not '{value}'")
    return value
