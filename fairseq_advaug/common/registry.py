"""Find terms, augmentations and metrics by name, users' own included."""

import re
from collections.abc import Callable
from typing import Generic, TypeVar

from fairseq_advaug.errors import UsageError

Base = TypeVar("Base")
Class = TypeVar("Class", bound=type)


class Registry(Generic[Base]):
    """The classes that one flag can name."""

    def __init__(self, flag: str) -> None:
        self.flag = flag
        self._classes: dict[str, type[Base]] = {}

    def register(self, name: str) -> Callable[[Class], Class]:
        if not re.fullmatch(r"[a-z][a-z0-9_-]*\+*", name):
            raise UsageError(f"'{name}' cannot be a choice of {self.flag}: use a-z, 0-9, _ and -")
        if name in self._classes:
            raise UsageError(f"{self.flag} already has a choice '{name}': pick another name")

        def add(cls: Class) -> Class:
            self._classes[name] = cls
            return cls

        return add

    def names(self) -> list[str]:
        return sorted(self._classes)

    def __getitem__(self, name: str) -> type[Base]:
        if name not in self._classes:
            raise UsageError(
                f"{self.flag}: '{name}' is unknown; choose from {', '.join(self.names())}"
            )
        return self._classes[name]


def is_built_in(kind: type) -> bool:
    """Of a user's own class we cannot tell what it reads or does."""
    return kind.__module__.startswith("fairseq_advaug.")
