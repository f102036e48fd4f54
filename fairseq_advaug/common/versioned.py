"""The JSON files that we store. Each says which version of its format it has."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from fairseq_advaug.common.files import write_whole
from fairseq_advaug.errors import UsageError

T = TypeVar("T")

VERSION_KEY = "format_version"


@dataclass(frozen=True)
class Format:
    """It writes `version`, and reads every version from 1 up to that."""

    version: int
    remedy: str = "restore it, or remove it"  # For a damaged file.

    def text(self, content: Mapping[str, Any]) -> str:
        stamped = {VERSION_KEY: self.version, **content}
        return json.dumps(stamped, indent=2, ensure_ascii=False) + "\n"

    def save(self, path: Path, content: Mapping[str, Any]) -> None:
        # A path that is not UTF-8 holds surrogates, which become JSON's own escapes.
        write_whole(path, self.text(content).encode(errors="backslashreplace"))

    def load(self, path: Path) -> dict[str, Any]:
        return self.read(path, lambda stored, _: stored)

    def read(self, path: Path, build: Callable[[dict[str, Any], int], T]) -> T:
        """`build` gets the content and its version. If that fails, the file counts as damaged."""
        try:
            stored = json.loads(path.read_bytes())
            if (version := stored.pop(VERSION_KEY)) in range(1, self.version + 1):
                return build(stored, version)
        except (ValueError, LookupError, TypeError, AttributeError):
            raise UsageError(f"{path} is damaged; {self.remedy}") from None
        raise from_later_release(path)


def from_later_release(what: object) -> UsageError:
    return UsageError(f"{what} is from a later release; upgrade fairseq-advaug")
