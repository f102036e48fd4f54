"""Fetch the files of a list that a folder lacks: download.py LIST FOLDER

Each line of the list is a sha256, or - if none is known, and an address. If ADVAUG_MIRROR is set,
the files come from that address instead, by their names.
"""

import hashlib
import http.client
import os
import sys
import urllib.request
from pathlib import Path


def fetch(url: str, checksum: str, path: Path) -> None:
    remedy = f"fetch it by hand and save it as {path}"
    draft, digest = path.with_name(f"{path.name}.part"), hashlib.sha256()
    try:
        with urllib.request.urlopen(url, timeout=60) as response, draft.open("wb") as output:
            while block := response.read(1 << 20):
                digest.update(block)
                output.write(block)
            if response.length:
                raise http.client.IncompleteRead(b"", response.length)
        if checksum not in ("-", digest.hexdigest()):
            sys.exit(f"{url} does not have the checksum {checksum}; {remedy}")
        draft.replace(path)
    except (OSError, http.client.HTTPException) as error:
        sys.exit(f"cannot download {url} ({error}); {remedy}")
    finally:
        draft.unlink(missing_ok=True)


if __name__ == "__main__":
    listing, folder = map(Path, sys.argv[1:])
    folder.mkdir(parents=True, exist_ok=True)
    for line in listing.read_text(encoding="utf-8").splitlines():
        if not line.startswith("#"):
            checksum, url = line.split()
            name, mirror = url.rpartition("/")[2], os.environ.get("ADVAUG_MIRROR")
            if not (folder / name).exists():
                fetch(f"{mirror}/{name}" if mirror else url, checksum, folder / name)
