"""How `--augment` names several augmentations, and gives each its own options."""

from dataclasses import dataclass
from typing import Any

from fairseq_advaug.augment.base import AUGMENTATIONS, Augmentation
from fairseq_advaug.common.flags import AugmentedTranslationConfig
from fairseq_advaug.common.options import Schema, read_options, schema_of, split_entries
from fairseq_advaug.errors import UsageError

FLAG = "--augment"
_SIDES = ("both", "source", "target")
# The flags --augment-NAME, of which an option overrides one for a single augmentation.
_SHARED: Schema = {
    name.removeprefix("augment-"): (kind if kind in (int, float) else str, entry)
    for name, (kind, entry) in schema_of(AugmentedTranslationConfig).items()
    if name.startswith("augment-")
}


def options_of(kind: type[Augmentation]) -> Schema:
    return {name: _SHARED[name] for name in kind.options if name in _SHARED} | schema_of(kind.Own)


@dataclass(frozen=True)
class Choice:
    name: str
    kind: type[Augmentation]
    given: dict[str, Any]  # The options that follow its name.

    def sides(self, shared_side: str) -> list[str]:
        """`shared_side` is the value of --augment-side, and `shared_prob` of --augment-prob."""
        chosen = self.given.get("side", shared_side)
        return [side for side in self.kind.sides if chosen in ("both", side)]

    def is_on(self, shared_prob: float) -> bool:
        return bool(self.kind.sides) and self.given.get("prob", shared_prob) > 0

    def build(self, task: Any, side: str) -> Any:
        names = (name.replace("-", "_") for name in _SHARED)
        shared = {name: getattr(task.cfg, f"augment_{name}") for name in names}
        return self.kind(task, side, shared | self.given)


def parse_augmentations(text: str) -> list[Choice]:
    """In the order in which they act on tokens: those that give embeddings come last."""
    choices = []
    for name, options in split_entries(text, FLAG).items():
        kind = AUGMENTATIONS[name]
        given = read_options(FLAG, name, options, options_of(kind))
        if given.get("side", "both") not in _SIDES:
            raise UsageError(f"{FLAG}: {name}:side= takes one of {', '.join(_SIDES)}")
        choices.append(Choice(name, kind, given))
    if len(choices) > 1 and "none" in (each.name for each in choices):
        raise UsageError(f"{FLAG} names none beside others; leave it out")
    return sorted(choices, key=lambda choice: len(choice.kind.soft_sides))
