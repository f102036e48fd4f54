"""What a stage leaves on disk about itself, and the digests that it is known by."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from fairseq_advaug.common.files import write_whole
from fairseq_advaug.errors import UsageError

FORMAT_VERSION = 1
_digests: dict[tuple[str, str], str] = {}  # By a file's path and state.


def save_json(path: Path, content: dict[str, Any]) -> None:
    text = json.dumps({"format_version": FORMAT_VERSION, **content}, indent=1, ensure_ascii=False)
    write_whole(path, f"{text}\n".encode(errors="backslashreplace"))


def load_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
        version = content.pop("format_version")
    except (ValueError, KeyError, TypeError, AttributeError):
        raise UsageError(f"{path} is damaged; restore it, or remove it") from None
    if version != FORMAT_VERSION:
        raise UsageError(f"{path} is from a later release; upgrade fairseq-advaug")
    return content


def _state(path: Path) -> str:
    """Any write to a file changes this, even one that puts its time of modification back."""
    status = path.stat()
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def digest_of(path: Path) -> str:
    key = str(path.absolute()), _state(path)
    if key not in _digests:
        digest = hashlib.sha256()
        with path.open("rb") as stream:
            while block := stream.read(2**20):
                digest.update(block)
        _digests[key] = digest.hexdigest()
    return _digests[key]


def key_of(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


@dataclass
class StageRecord:
    identity: dict[str, Any]  # The settings, and the digests of the inputs.
    commands: list[str]  # For people to read.
    finished: bool = False
    outputs: list[str] = field(default_factory=list)  # Their digests.
    # Each file's state and digest, so that a rerun need not read gigabytes of checkpoints.
    seen: dict[str, list[str]] = field(default_factory=dict)
    # Of a training: each length that it was given, with the flags that followed from it.
    lengths: list[dict[str, Any]] = field(default_factory=list)

    def note(self, paths: list[Path]) -> None:
        self.seen = {str(path): [_state(path), digest_of(path)] for path in paths}

    def save(self, path: Path) -> None:
        save_json(path, asdict(self))

    @classmethod
    def load(cls, path: Path) -> "StageRecord | None":
        if not path.is_file():
            return None
        try:
            record = cls(**load_json(path))
        except TypeError:
            raise UsageError(f"{path} is damaged; restore it, or remove it") from None
        for name, (state, digest) in record.seen.items():
            _digests[str(Path(name).absolute()), state] = digest
        return record
