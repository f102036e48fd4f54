"""The forms in which people get parallel text, one module each."""

import glob
import os
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from fairseq_advaug.common.lines import COMPRESSED_SUFFIXES
from fairseq_advaug.errors import UsageError
from fairseq_advaug.readers.base import FileOptions, Pair, PairFile, ParallelText
from fairseq_advaug.readers.delimited import Csv, Tsv
from fairseq_advaug.readers.excel import Excel
from fairseq_advaug.readers.jsonl import JsonLines
from fairseq_advaug.readers.plain import TwoFiles
from fairseq_advaug.readers.tmx import Tmx

FORMATS: dict[str, type[PairFile]] = {
    "tsv": Tsv,
    "csv": Csv,
    "xlsx": Excel,
    "jsonl": JsonLines,
    "tmx": Tmx,
}


def prefixes(text: str) -> list[str]:
    """Commas part several, unless they belong to the name of files that exist."""
    return (
        [text] if os.path.isfile(text) or glob.glob(f"{glob.escape(text)}.*") else text.split(",")
    )


def find_text(prefix: str, flag: str, langs: Pair, options: FileOptions) -> ParallelText:
    """The files PREFIX.LANG, which may be compressed, or else the one file of that name."""
    sides = [_file_of(prefix, lang) for lang in langs]
    missing = [side for side in sides if not side.is_file()]
    if not missing:
        return TwoFiles(sides, langs, options)
    path = Path(prefix)
    if not path.is_file():
        raise UsageError(
            f"{missing[0]} not found; {flag} is the path of both files without '.{langs[0]}' or "
            f"'.{langs[1]}', or of one TSV, CSV, Excel, JSON Lines or TMX file"
        )
    if options.format:
        return FORMATS[options.format](path, langs, options)
    plain = path.with_suffix("") if path.suffix.lower() in COMPRESSED_SUFFIXES else path
    for kind in FORMATS.values():
        if plain.suffix.lower() in kind.suffixes:
            return kind(path, langs, options)
    if plain.suffix[1:] in langs:
        raise UsageError(f"{path} holds one language; give {flag} {plain.with_suffix('')}")
    raise UsageError(
        f"the name of {path} does not tell its format; give --format with one of "
        f"{', '.join(FORMATS)}, after saving a workbook as .xlsx or unpacking an archive"
    )


def _file_of(prefix: str, lang: str) -> Path:
    names = [Path(f"{prefix}.{lang}{suffix}") for suffix in ("", *COMPRESSED_SUFFIXES)]
    return next((name for name in names if name.is_file()), names[0])


def refuse_idle_flags(texts: Sequence[ParallelText], options: FileOptions) -> None:
    for name, value in asdict(options).items():
        if value is not None and not any(name in text.flags for text in texts):
            raise UsageError(f"--{name} has no effect on files such as these; leave it out")
