"""Flags of fairseq-train as a mapping, so that one layer of them can override another."""

import re
from collections.abc import Sequence

from fairseq_advaug.errors import UsageError

Flags = dict[str, tuple[str, ...]]  # From a flag's name, without dashes, to its values.

_FLAG = re.compile(r"--[a-z][\w-]*(=.*)?|-[st]", re.DOTALL)
_ALIASES = {
    "s": "source-lang",
    "t": "target-lang",
    "learning-rate": "lr",
    "max-sentences": "batch-size",
    "mu": "max-update",
    "me": "max-epoch",
}
PRECISIONS = {"fp16", "memory-efficient-fp16", "amp", "advaug-bf16"}
# These change where and how a run is watched, and not what it learns.
NEUTRAL = {
    *("cpu", "num-workers", "data-buffer-size", "ddp-backend", "empty-cache-freq"),
    "advaug-graphs",  # As the device does, it changes only the draws.
    *("log-format", "log-interval", "no-progress-bar", "tensorboard-logdir", "wandb-project"),
}


def parse_flags(words: Sequence[str], owner: str = "after --") -> Flags:
    """`owner` says in an error where the words were given."""
    groups: list[list[str]] = []
    for word in words:
        if _FLAG.fullmatch(word):
            groups.append(word.lstrip("-").split("=", 1))
        elif groups:
            groups[-1].append(word)
        else:
            raise UsageError(f"'{word}', {owner}, is no flag of fairseq-train; start it with --")
    flags: Flags = {}
    for name, *values in groups:
        name = canonical(name)
        if name in flags and not same_values(flags[name], values):
            raise UsageError(f"--{name} has two different values {owner}; give one")
        flags[name] = tuple(values)
    return flags


def canonical(name: str) -> str:
    return _ALIASES.get(name, name)


def as_words(flags: Flags) -> list[str]:
    words = []
    for name, values in flags.items():
        looks_like_flag = len(values) == 1 and values[0].startswith("-")
        words += [f"--{name}={values[0]}"] if looks_like_flag else [f"--{name}", *values]
    return words


def plain_value(text: str) -> str:
    """One spelling for each number: 3e-3 is 0.003."""
    try:
        return repr(float(text)).removesuffix(".0")
    except ValueError:
        return text


def same_values(first: Sequence[str], second: Sequence[str]) -> bool:
    return list(map(plain_value, first)) == list(map(plain_value, second))
