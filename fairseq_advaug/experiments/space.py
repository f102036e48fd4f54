"""The settings that `tune` may vary, such as dropout=0.1..0.4 or pieces=500,1000,4000."""

import re
from dataclasses import dataclass
from typing import Any

from fairseq_advaug.augment.choices import parse_augmentations
from fairseq_advaug.errors import UsageError
from fairseq_advaug.experiments.experiment import Experiment
from fairseq_advaug.experiments.flags import plain_value
from fairseq_advaug.experiments.methods import IdleSetting, Method, flag_named, parse_method
from fairseq_advaug.experiments.origin import origin_of
from fairseq_advaug.experiments.presets import DEFAULT_SPACE
from fairseq_advaug.experiments.resolve import Resolved, resolve
from fairseq_advaug.terms.base import parse_terms

_NUMBER = r"\d+(?:\.\d+)?(?:e-?\d+)?"
_RANGE = re.compile(rf"({_NUMBER})\.\.({_NUMBER})(:log)?")


@dataclass(frozen=True)
class Dimension:
    name: str  # As it would follow @ in a method.
    values: tuple[str, ...]  # The choices, or the two ends of a range.
    is_range: bool = False
    is_log: bool = False

    @classmethod
    def parse(cls, text: str) -> "Dimension":
        name, _, values = text.partition("=")
        if (match := _RANGE.fullmatch(values)) and float(match[1]) < float(match[2]):
            if float(match[1]) > 0 or not match[3]:
                return cls(name, (match[1], match[2]), True, bool(match[3]))
        elif ".." not in values and len(choices := tuple(dict.fromkeys(values.split(",")))) > 1:
            return cls(name, choices)
        raise UsageError(
            f"--space '{text}' is none of NAME=A,B,C, NAME=LOW..HIGH and NAME=LOW..HIGH:log, "
            "where a logarithmic range starts above 0"
        )

    @property
    def is_whole(self) -> bool:
        """A range between whole numbers has only those."""
        return self.is_range and all(map(str.isdecimal, self.values))

    def distribution(self, optuna: Any) -> Any:
        kinds = optuna.distributions
        if not self.is_range:
            return kinds.CategoricalDistribution(self.values)
        if self.is_whole:
            return kinds.IntDistribution(*map(int, self.values), log=self.is_log)
        return kinds.FloatDistribution(*map(float, self.values), log=self.is_log)

    def written(self, drawn: Any) -> str:
        """As it follows @ in a method. Two digits make a short name."""
        if self.is_whole or not self.is_range:
            return str(drawn)
        low, high = map(float, self.values)
        return plain_value(str(min(max(float(f"{drawn:.2g}"), low), high)))

    def value_in(self, resolved: Resolved) -> Any:
        """A method's own value, as Optuna would draw it. None if it is unknown or lies outside."""
        owner, _, option = self.name.rpartition(".")
        terms = parse_terms(resolved.value("advaug-terms"))
        owners = [
            term for name, term in terms.items() if name == owner or (name != "clean" and not owner)
        ]
        found = {getattr(term, option.replace("-", "_"), None) for term in owners} - {None}
        for choice in parse_augmentations(resolved.value("augment")):
            if option in choice.given and owner in (choice.name, ""):
                found.add(choice.given[option])
        own = resolved.settings.get(option) or resolved.value(flag_named(option))
        own = plain_value(str(found.pop()).lower() if len(found) == 1 else own)
        if not self.is_range:
            return next((each for each in self.values if plain_value(each) == own), None)
        if not re.fullmatch(r"\d+" if self.is_whole else _NUMBER, own):
            return None
        low, high = map(float, self.values)
        return (int if self.is_whole else float)(own) if low <= float(own) <= high else None


def default_space(experiment: Experiment) -> tuple[str, ...]:
    if not (experiment.start or origin_of(experiment).is_pretrained):
        return DEFAULT_SPACE
    rate = float(resolve(Method(), experiment).value("lr"))
    return "dropout=0.0..0.3", f"lr={rate / 5:g}..{rate * 4:g}:log", *DEFAULT_SPACE[2:]


def space_of(experiment: Experiment, preset: str) -> dict[str, list[Dimension]]:
    """For each system, the dimensions that would change it, and that it has not set itself.

    `preset` is what `recommended` stands for.
    """
    default = default_space(experiment)
    # A folder's experiment.yaml spells out the default, which may have grown since.
    is_default = "space" not in experiment.typed and {*experiment.space} <= {*default}
    dimensions = list(map(Dimension.parse, experiment.space or default))
    if len({each.name for each in dimensions}) < len(dimensions):
        raise UsageError("--space names a setting twice; give each one range")

    def applies(dimension: Dimension, method: str) -> bool:
        name = dimension.name
        is_set_for_all = name in experiment.user_flags or f"@{name.split('.')[-1]}=" in method
        if f"@{name}=" in method or (is_default and is_set_for_all):
            return False
        try:
            for value in dimension.values:
                resolve(parse_method(f"{method}@{name}={value}", preset), experiment)
        except IdleSetting:
            return False
        return True

    space = {name: [x for x in dimensions if applies(x, name)] for name in experiment.method}
    for each in () if is_default else dimensions:
        if not any(each in found for found in space.values()):
            raise UsageError(f"--space {each.name} would change none of the methods; leave it out")
    for name, found in space.items():
        if not found:
            raise UsageError(
                f"--space has nothing for {name}, which would then be tuned less than the others; "
                "add a setting such as dropout=0.1..0.5"
            )
    return space
