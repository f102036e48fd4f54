"""Files and folders that appear whole or not at all.

`new_file` replaces whatever is there. Where a user may have files, go through `outputs`.
"""

import contextlib
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from fairseq_advaug.errors import UsageError


def require_unused(destdir: Path, flag: str = "--destdir") -> None:
    if destdir.exists() and (not destdir.is_dir() or any(destdir.iterdir())):
        raise UsageError(
            f"{flag} {destdir} exists and is not an empty folder; name another, or remove it"
        )


def scratch_beside(path: Path) -> contextlib.AbstractContextManager[Path]:
    """Beside it, because a rename is atomic only within one file system."""
    return scratch_in(path.parent, path)


@contextlib.contextmanager
def scratch_in(folder: Path, output: Path) -> Iterator[Path]:
    """An error names `output`, since the user has never heard of the scratch folder."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".partial.", dir=folder) as scratch:
            yield Path(scratch)
    except OSError as error:
        raise UsageError(
            f"cannot write {output} ({error.strerror or error}); "
            "make room, or name a place that you can write to"
        ) from None


@contextlib.contextmanager
def new_folder(destdir: Path, flag: str = "--destdir") -> Iterator[tuple[Path, Path]]:
    """Yield a folder that becomes `destdir` on success, and one for scratch files."""
    require_unused(destdir, flag)
    destdir = destdir.resolve()
    with scratch_beside(destdir) as scratch:
        # A subfolder gets the user's umask; the temporary folder itself is private.
        folder = scratch / "folder"
        folder.mkdir()
        yield folder, scratch
        folder.rename(destdir)  # Fails, and destroys nothing, if it was filled meanwhile.


@contextlib.contextmanager
def new_file(path: Path) -> Iterator[BinaryIO]:
    """Yield a stream that becomes `path` on success. An earlier file stays until then."""
    path = path.resolve()
    with scratch_beside(path) as scratch:
        with (scratch / "file").open("wb") as stream:
            yield stream
        move_over(scratch / "file", path)


def move_over(new: Path, path: Path) -> None:
    """A file that its owner has made private stays so."""
    if path.exists() and not path.is_symlink() and not new.is_symlink():
        shutil.copymode(path, new)
    new.replace(path)


def write_whole(path: Path, content: bytes) -> None:
    with new_file(path) as stream:
        stream.write(content)
