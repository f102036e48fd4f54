"""The settings that `tune` may vary, such as dropout=0.1..0.4 or pieces=500,1000,4000."""

import re
from dataclasses import dataclass
from typing import Any

from fairseq_advaug.errors import UsageError
from fairseq_advaug.experiments.experiment import Experiment
from fairseq_advaug.experiments.fine_tuning import learning_rate
from fairseq_advaug.experiments.flags import plain_value
from fairseq_advaug.experiments.layers import choose_flags
from fairseq_advaug.experiments.methods import IdleSetting, Method, parse_method

DEFAULT_SPACE = ["dropout=0.1..0.5", "lr=3e-4..5e-3:log", "weight=0.25..4.0:log"]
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

    def suggest(self, trial: Any) -> str:
        """From one of Optuna's trials. A range between whole numbers has only those."""
        if not self.is_range:
            return trial.suggest_categorical(self.name, self.values)
        if all(map(str.isdecimal, self.values)):
            return str(trial.suggest_int(self.name, *map(int, self.values), log=self.is_log))
        low, high = map(float, self.values)
        value = float(f"{trial.suggest_float(self.name, low, high, log=self.is_log):.2g}")
        return plain_value(str(min(max(value, low), high)))  # Two digits make a short name.


def default_space(experiment: Experiment) -> list[str]:
    if not experiment.fine_tunes:
        return DEFAULT_SPACE
    rate = learning_rate(experiment, experiment.weak_flags | experiment.user_flags)
    return ["dropout=0.0..0.3", f"lr={rate / 5:g}..{rate * 4:g}:log", *DEFAULT_SPACE[2:]]


def space_of(experiment: Experiment, methods: list[Method]) -> dict[str, list[Dimension]]:
    """For each system, the dimensions that would change it, and that it has not set itself."""
    dimensions = list(map(Dimension.parse, experiment.space))
    if len({each.name for each in dimensions}) < len(dimensions):
        raise UsageError("--space names a setting twice; give each one range")
    space = {
        method.name: [each for each in dimensions if _applies(experiment, method, each)]
        for method in methods
    }
    for each in dimensions if experiment.space != default_space(experiment) else ():
        if not any(each in found for found in space.values()):
            raise UsageError(f"--space {each.name} would change none of the methods; leave it out")
    for name, found in space.items():
        if not found:
            raise UsageError(
                f"--space has nothing for {name}, which would then be tuned less than the others; "
                "add a setting such as dropout=0.1..0.5"
            )
    return space


def _applies(experiment: Experiment, method: Method, dimension: Dimension) -> bool:
    is_default = experiment.space == default_space(experiment)
    is_given = is_default and dimension.name in experiment.user_flags
    if is_given or f"@{dimension.name}=" in method.name:
        return False
    try:
        for value in dimension.values:
            text = f"{method.name}@{dimension.name}={value}"
            choose_flags(experiment, parse_method(text, method.recommended), True)
    except IdleSetting:
        return False
    return True
