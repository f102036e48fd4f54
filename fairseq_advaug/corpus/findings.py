"""What the checks of a corpus found, and the flags that say what is to come of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

CHECKS = (
    *("language", "numbers", "shifted", "copies", "placeholders"),
    *("titles", "mojibake", "entities", "markup"),
)


@dataclass(frozen=True)
class Screening:
    """Each field is the flag of `prepare` with that name."""

    keep_split: bool = False
    accept: Sequence[str] = ()  # Checks that are to drop and refuse nothing.
    leave_out: Sequence[Path] = ()  # Further text that training must not have.
    findings: Path | None = None  # Those of the files from which this text was taken.


@dataclass(frozen=True)
class Finding:
    """It is stored in bundles, so it holds no path and no text of the corpus."""

    check: str
    split: str
    problem: str
    count: int
    total: int
    first: str  # A file's name and a line.
    dropped: bool

    def __str__(self) -> str:
        return (
            f"{self.split} has {self.problem} in {self.count:,} of {self.total:,} pairs "
            f"({'left out' if self.dropped else 'kept'}), first at {self.first}"
        )
