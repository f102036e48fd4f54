"""The one rule for users' folders: a command replaces only what it wrote and nobody has changed.

Each folder that we write into has a hidden ledger, with a line for each file written: its digest,
its writer and its name. A line is appended before its file appears, so neither a kill nor a second
process can make us lose track of a file.
"""

import bz2
import contextlib
import gzip
import lzma
import os
import re
import shutil
import stat
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from fairseq_advaug.common.digests import digest_of
from fairseq_advaug.common.files import move_over, scratch_beside, scratch_in
from fairseq_advaug.common.versioned import VERSION_KEY
from fairseq_advaug.errors import UsageError

LEDGER_NAME = ".fairseq-advaug-written"
ANY_WRITER = "*"  # For a file that a stage's record vouches for, whichever command wrote it.
STDIN, STDOUT = Path("/dev/stdin"), Path("/dev/stdout")
_PACKERS: dict[str, Callable[[BinaryIO], Any]] = {
    ".gz": lambda stream: gzip.GzipFile("", "wb", fileobj=stream, mtime=0),
    ".xz": lambda stream: lzma.open(stream, "wb"),  # noqa: SIM115
    ".bz2": lambda stream: bz2.open(stream, "wb"),  # noqa: SIM115
}


def _ledger_paths(folder: Path) -> tuple[Path, Path]:
    """The second serves in a folder such as /tmp, where the first may be another user's."""
    user = os.getuid() if os.name == "posix" else 0
    return folder / LEDGER_NAME, folder / f"{LEDGER_NAME}-{user}"


def _ledger(folder: Path) -> bytes:
    readable = (path for path in _ledger_paths(folder) if os.access(path, os.R_OK))
    return b"".join(path.read_bytes() for path in readable)


def enter_in_ledger(path: Path, writer: str, content: Path | None = None) -> None:
    """`content` is the file that is about to become `path`."""
    line = os.fsencode(f"{digest_of(content or path)} {writer} {path.name}\n")
    if line in _ledger(path.parent):
        return
    shared, private = _ledger_paths(path.parent)
    try:
        stream = shared.open("ab")
    except PermissionError:
        stream = private.open("ab")
    with stream:
        stream.write(line)


def is_written_by(path: Path, writer: str) -> bool:
    """Whether the file is just as that writer left it. ANY_WRITER asks for any of our commands."""
    if path.is_symlink() or not path.is_file() or not (ledger := _ledger(path.parent)):
        return False
    writers = r"\S+" if writer == ANY_WRITER else rf"(\*|{re.escape(writer)})"
    line = f"{digest_of(path)} {writers} {re.escape(path.name)}\n"
    return re.search(os.fsencode(line), ledger) is not None


def in_the_way(path: Path, writer: str, flag: str) -> UsageError:
    return UsageError(
        f"{path} would be lost: {writer} did not write it, or it has been changed since; "
        f"move it away, or name another {flag}"
    )


def refuse_inputs(outputs: Iterable[Path], inputs: Iterable[Path], flag: str) -> None:
    """By inode, which sees through links and through a redirected STDIN or STDOUT."""
    read = set(map(_inode, inputs)) - {None}
    for path in outputs:
        if _inode(path) in read:
            raise UsageError(f"{path} is also an input, which would be lost; name another {flag}")


def _inode(path: Path) -> tuple[int, int] | None:
    """None unless it is a regular file: one terminal may well be both input and output."""
    with contextlib.suppress(OSError):
        if stat.S_ISREG((status := path.stat()).st_mode):
            return status.st_dev, status.st_ino
    return None


def _descriptor(path: Path) -> int | None:
    if match := re.fullmatch(r"/(dev|proc/self)/fd/(\d+)", str(path)):
        return int(match[2])
    return {"/dev/stdout": 1, "/dev/stderr": 2}.get(str(path))


@dataclass(frozen=True)
class OutputFile:
    """A file that the user names. Making this value refuses a bad one, so do it before the work."""

    path: Path
    writer: str  # The command's name.
    inputs: Sequence[Path] = ()  # With STDIN, if the command reads that.
    flag: str = "--output"

    def __post_init__(self) -> None:
        self._check()

    def _check(self) -> None:
        if self.path.is_dir():
            raise UsageError(f"{self.flag} {self.path} is a folder; name a file")
        refuse_inputs([self.path], self.inputs, self.flag)
        # An empty file, as mktemp leaves one, holds nothing to lose.
        has_content = not self._is_stream() and self.path.exists() and self.path.stat().st_size
        if has_content and not is_written_by(self.path.resolve(), self.writer):
            raise in_the_way(self.path, self.writer, self.flag)

    def _is_stream(self) -> bool:
        path = self.path
        return _descriptor(path) is not None or path.is_char_device() or path.is_fifo()

    @contextlib.contextmanager
    def open(self) -> Iterator[BinaryIO]:
        """The file appears whole on success, and is compressed if its name says so."""
        pack = _PACKERS.get(self.path.suffix, contextlib.nullcontext)
        with self._open_plain() as stream, pack(stream) as packed:
            yield packed

    def write(self, content: bytes) -> None:
        with self.open() as stream:
            stream.write(content)

    @contextlib.contextmanager
    def _open_plain(self) -> Iterator[BinaryIO]:
        if self._is_stream():
            # Opening /dev/stdout by its name would empty a file that the shell appends to.
            descriptor = _descriptor(self.path)
            with open(self.path if descriptor is None else os.dup(descriptor), "wb") as stream:
                yield stream
            return
        path = self.path.resolve()
        with scratch_beside(path) as scratch:
            with (scratch / "file").open("wb") as stream:
                yield stream
            self._check()  # The work may have taken hours.
            enter_in_ledger(path, self.writer, scratch / "file")
            move_over(scratch / "file", path)


@dataclass(frozen=True)
class OutputFolder:
    """A folder in which one writer keeps files of certain names. All others are left alone."""

    path: Path
    writer: str
    patterns: Sequence[str]  # Globs for every name that it may write, as narrow as can be.
    flag: str = "--output"
    # Its file of versioned JSON. That one is moved in last, and it marks a folder from before the
    # ledgers, whose files cannot be told from edited ones: they are set aside, not replaced.
    record_name: str | None = None

    def check(self, inputs: Iterable[Path] = ()) -> None:
        """Refuses what `update` would refuse, and changes nothing."""
        files = self._files()
        refuse_inputs(files, inputs, self.flag)
        for folder in {self.path, *((self.path / each).parent for each in self.patterns)}:
            if folder.exists() and not folder.is_dir():
                raise in_the_way(folder, self.writer, self.flag)
        if not self._predates_ledgers():
            self._refuse_foreign(files)

    @contextlib.contextmanager
    def update(self, prune: bool = True) -> Iterator[Path]:
        """Yield an empty folder, whose files are moved in on success.

        With `prune`, this writer's other files that fit the patterns are removed.
        """
        with scratch_in(self.path, self.path) as scratch:
            (new := scratch / "new").mkdir()
            yield new
            made = [x for x in new.rglob("*") if x.is_file() and x.name != LEDGER_NAME]
            made.sort(key=lambda file: file.name == self.record_name)
            moves = {self.path / file.relative_to(new): file for file in made}
            changed = [path for path, file in moves.items() if _differs(path, file)]
            stale = [path for path in self._files() if prune and path not in moves]
            if self._predates_ledgers():
                self._set_aside([*changed, *stale])
            self._refuse_foreign(changed)
            for path, file in moves.items():
                path.parent.mkdir(parents=True, exist_ok=True)
                enter_in_ledger(path, self.writer, file)
            for path in stale:
                if path.is_symlink() or is_written_by(path, self.writer):
                    path.unlink()
            for path, file in moves.items():
                move_over(file, path)

    def claim(self) -> None:
        """For a folder that has just been made whole in another way, as by `new_folder`."""
        for path in filter(Path.is_file, self._files()):
            enter_in_ledger(path, self.writer)

    def remove(self) -> None:
        """Removes its files, and then the folder if nothing else is in it."""
        self._refuse_foreign(files := self._files())
        for path in files:
            path.unlink()
        if self.path.is_dir() and {each.name for each in self.path.iterdir()} <= {LEDGER_NAME}:
            (self.path / LEDGER_NAME).unlink(missing_ok=True)
            if not self.path.is_symlink():
                self.path.rmdir()

    def _files(self) -> list[Path]:
        found = {path for pattern in self.patterns for path in self.path.glob(pattern)}
        return sorted(path for path in found if not path.name.startswith("."))

    def _refuse_foreign(self, paths: Iterable[Path]) -> None:
        for path in paths:
            if _holds_content(path) and not is_written_by(path, self.writer):
                raise in_the_way(path, self.writer, self.flag)

    def _predates_ledgers(self) -> bool:
        if self.record_name is None or f" {self.writer} ".encode() in _ledger(self.path):
            return False
        record = self.path / self.record_name
        return record.is_file() and f'"{VERSION_KEY}"'.encode() in record.read_bytes()

    def _set_aside(self, paths: Iterable[Path]) -> None:
        files = filter(_holds_content, paths)
        if unknown := [path for path in files if not is_written_by(path, self.writer)]:
            aside = Path(tempfile.mkdtemp(prefix="before-upgrade-", dir=self.path))
            shutil.copymode(self.path, aside)
            for path in unknown:
                kept = aside / path.relative_to(self.path)
                kept.parent.mkdir(parents=True, exist_ok=True)
                path.rename(kept)


def _differs(path: Path, new: Path) -> bool:
    """Whether something is at `path` that `new` would not bring back."""
    return _holds_content(path) and (path.is_dir() or digest_of(path) != digest_of(new))


def _holds_content(path: Path) -> bool:
    """A link does not: what it points to stays when it is replaced."""
    return path.exists() and not path.is_symlink()
