"""Packs a folder of wheels into half their size: squeeze.py FOLDER ARCHIVE.tar.xz

Each wheel is stored without its own compression, so that xz can do better.
"""

import sys
import tarfile
import zipfile
from pathlib import Path

UNUSED = ("fairseq/examples/", "fairseq/libnat.", "fairseq/libbase.", "lxml/objectify.")

folder, archive = map(Path, sys.argv[1:])
with tarfile.open(archive, "w:xz") as packed:
    for wheel in sorted(folder.glob("*.whl")):
        stored = wheel.with_suffix(".stored")
        with zipfile.ZipFile(wheel) as old, zipfile.ZipFile(stored, "w") as new:
            for member in old.infolist():
                if not member.filename.startswith(UNUSED):
                    new.writestr(member, old.read(member), zipfile.ZIP_STORED)
        packed.add(stored, wheel.name)
