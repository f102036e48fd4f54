"""Gather a corpus's files from an archive or a folder: unpack.py SOURCE FOLDER PATTERN...

Files whose names fit a pattern land directly in FOLDER, decompressed. A pattern may begin with the
folders that a file must be in. Only an entry's own name is written, never its path, and links are
skipped, so an archive cannot write anywhere else.
"""

import filecmp
import gzip
import shutil
import sys
import tarfile
import zlib
from pathlib import Path, PurePath, PurePosixPath
from typing import IO

ARCHIVES = (".tgz", ".tar.gz", ".tar")
TEXTS = ("train.tar", "dev.tar", "valid.tar", "test.tar")  # tar is the code of Rarámuri too.


def is_archive(name: str) -> bool:
    return name.endswith(ARCHIVES) and name not in TEXTS


def gather(name: str, stream: IO[bytes], folder: Path, patterns: list[str]) -> None:
    if is_archive(name):
        with tarfile.open(fileobj=stream, mode="r|*") as archive:
            for entry in archive:
                inner = PurePosixPath(entry.name.replace("\\", "/"))
                if entry.isfile() and is_wanted(inner, patterns):
                    gather(inner.name, archive.extractfile(entry), folder, patterns)
        return
    draft, path = folder / ".part", folder / name.removesuffix(".gz")
    source = gzip.GzipFile(fileobj=stream) if name.endswith(".gz") else stream
    with draft.open("wb") as output:
        shutil.copyfileobj(source, output)
    if path.exists() and not filecmp.cmp(draft, path, shallow=False):
        sys.exit(f"two different files are named {path.name}; keep one release of the corpus")
    draft.replace(path)


def is_wanted(path: PurePath, patterns: list[str]) -> bool:
    plain = PurePosixPath(path.as_posix().removesuffix(".gz"))
    return not path.name.startswith(".") and any(map(plain.match, patterns))


def main(source: Path, folder: Path, patterns: list[str]) -> None:
    if not source.exists():
        sys.exit(f"--corpus {source} does not exist; name an archive or a folder")
    if source.resolve().is_relative_to(folder.resolve()):
        sys.exit(f"--corpus {source} lies where the recipe unpacks; name another --out")
    shutil.rmtree(folder, ignore_errors=True)  # What an interrupted run left.
    files = sorted(source.rglob("*")) if source.is_dir() else [source]
    folder.mkdir(parents=True)
    for file in filter(Path.is_file, files):
        is_given_archive = is_archive(file.name) and source in (file, file.parent)
        if is_given_archive or is_wanted(file.absolute(), patterns):
            try:
                with file.open("rb") as stream:
                    gather(file.name, stream, folder, patterns)
            except (tarfile.TarError, EOFError, zlib.error, OSError) as error:
                sys.exit(f"cannot unpack {file} ({error}); make room, or fetch it again")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:])
