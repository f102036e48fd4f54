"""`--monolingual LANG FILE`, which `prepare` and `train-lm` share."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from fairseq_advaug.errors import UsageError


def add_monolingual(parser: argparse.ArgumentParser, help: str) -> None:
    parser.add_argument(
        "--monolingual", nargs=2, action="append", default=[], metavar=("LANG", "FILE"), help=help
    )


def monolingual_files(args: argparse.Namespace, langs: Sequence[str]) -> dict[str, list[Path]]:
    """By their language."""
    files: dict[str, list[Path]] = {}
    for lang, file in args.monolingual:
        if lang not in langs:
            raise UsageError(f"--monolingual takes {' or '.join(langs)}, then a file; got '{lang}'")
        files.setdefault(lang, []).append(Path(file))
    return files
