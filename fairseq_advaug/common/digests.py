"""SHA-256 of a file or of a value, by which we tell whether something has changed."""

import hashlib
import json
from pathlib import Path
from typing import Any

_known: dict[tuple[str, str], str] = {}  # By a file's path and state.


def state_of(path: Path) -> str:
    """Any write to a file changes this, even one that puts its time of modification back."""
    status = path.stat()
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def remember_digest(path: Path, state: str, digest: str) -> None:
    """Spares reading the file for as long as it is in this state."""
    _known[str(path.absolute()), state] = digest


def digest_of(path: Path) -> str:
    if known := _known.get((str(path.absolute()), state := state_of(path))):
        return known
    digest = hashlib.sha256()
    with path.open("rb") as stream:
        while block := stream.read(2**20):
            digest.update(block)
    # A small file is read again: two quick writes of it can fall within one tick of the clock.
    if path.stat().st_size > 2**20:
        remember_digest(path, state, digest.hexdigest())
    return digest.hexdigest()


def key_of(content: Any) -> str:
    """Of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
