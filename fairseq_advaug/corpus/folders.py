"""Output folders that appear whole or not at all."""

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path

from fairseq_advaug.errors import UsageError


def require_unused(destdir: Path) -> None:
    if destdir.exists() and (not destdir.is_dir() or any(destdir.iterdir())):
        raise UsageError(
            f"--destdir {destdir} exists and is not an empty folder; name another, or remove it"
        )


@contextlib.contextmanager
def new_folder(destdir: Path) -> Iterator[tuple[Path, Path]]:
    """Yield a folder that becomes `destdir` on success, and one for scratch files."""
    require_unused(destdir)
    destdir = destdir.resolve()
    destdir.parent.mkdir(parents=True, exist_ok=True)
    # Beside the destination, because a rename is atomic only within one file system.
    with tempfile.TemporaryDirectory(prefix=f".{destdir.name}.", dir=destdir.parent) as scratch:
        # A subfolder gets the user's umask; the temporary folder itself is private.
        folder = Path(scratch, "folder")
        folder.mkdir()
        yield folder, Path(scratch)
        folder.rename(destdir)  # Fails, and destroys nothing, if it was filled meanwhile.
