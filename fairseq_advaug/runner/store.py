"""What a stage leaves on disk about itself."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from fairseq_advaug.common.digests import digest_of, remember_digest, state_of
from fairseq_advaug.common.versioned import Format

_FORMAT = Format(1)


@dataclass
class StageRecord:
    identity: dict[str, Any]  # The settings, and the digests of the inputs.
    commands: list[str]  # For people to read.
    finished: bool = False
    # Their digests when the stage ended, well or not. Empty while it runs, and if it was killed.
    outputs: list[str] = field(default_factory=list)
    # Each file's state and digest, so that a rerun need not read gigabytes of checkpoints.
    seen: dict[str, list[str]] = field(default_factory=dict)
    # Of a training: each length that it was given, with the flags that followed from it.
    lengths: list[dict[str, Any]] = field(default_factory=list)

    def note(self, paths: list[Path]) -> None:
        self.seen = {str(path): [state_of(path), digest_of(path)] for path in paths}

    def save(self, path: Path) -> None:
        _FORMAT.save(path, asdict(self))

    @classmethod
    def load(cls, path: Path) -> "StageRecord | None":
        if not path.is_file():
            return None
        record = _FORMAT.read(path, lambda stored, _: cls(**stored))
        for name, (state, digest) in record.seen.items():
            remember_digest(Path(name), state, digest)
        return record
