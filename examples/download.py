"""Fetch the files of a sha256sum list that a folder lacks: download.py URL CHECKSUMS FOLDER"""

import hashlib
import http.client
import sys
import urllib.request
from pathlib import Path


def fetch(url: str, checksum: str, path: Path) -> None:
    remedy = f"fetch it by hand and save it as {path}"
    try:
        with urllib.request.urlopen(url, timeout=60) as response:
            content = response.read()
    except (OSError, http.client.HTTPException) as error:
        sys.exit(f"cannot download {url} ({error}); {remedy}")
    if hashlib.sha256(content).hexdigest() != checksum:
        sys.exit(f"{url} does not have the checksum {checksum}; {remedy}")
    draft = path.with_name(f"{path.name}.part")
    draft.write_bytes(content)
    draft.replace(path)


if __name__ == "__main__":
    base, checksums, folder = sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3])
    folder.mkdir(parents=True, exist_ok=True)
    for checksum, name in map(str.split, checksums.read_text(encoding="utf-8").splitlines()):
        if not (folder / name).exists():
            fetch(f"{base}/{name}", checksum, folder / name)
