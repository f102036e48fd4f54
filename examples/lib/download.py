"""Fetch the files of a list that a folder lacks: download.py LIST FOLDER

Each line of the list is a sha256, or - if none is known, and an address. If ADVAUG_MIRROR is set,
the files come from that address instead, by their names.
"""

import os
import sys
from pathlib import Path

try:
    import pooch
except ImportError:
    sys.exit("downloads need `pip install pooch`; or name a copy of the corpus with --corpus")


def fetch(url: str, checksum: str | None, path: Path) -> None:
    remedy = f"fetch it by hand and save it as {path}"
    try:
        pooch.retrieve(url, checksum, path.name, path.parent, downloader=_download)
    except OSError as error:
        sys.exit(f"cannot download {url} ({error}); {remedy}")
    except ValueError:
        sys.exit(f"{url} does not have the checksum {checksum}; {remedy}")


# Without this header, a server may send a .gz as an encoding, which would arrive unpacked.
_download = pooch.HTTPDownloader(timeout=60, headers={"Accept-Encoding": "identity"})

if __name__ == "__main__":
    pooch.get_logger().setLevel("WARNING")
    listing, folder = map(Path, sys.argv[1:])
    for line in listing.read_text(encoding="utf-8").splitlines():
        if not line.startswith("#"):
            checksum, url = line.split()
            name, mirror = url.rpartition("/")[2], os.environ.get("ADVAUG_MIRROR")
            if not (folder / name).exists():
                address = f"{mirror}/{name}" if mirror else url
                fetch(address, None if checksum == "-" else checksum, folder / name)
