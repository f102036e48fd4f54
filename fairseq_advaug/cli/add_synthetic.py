"""Copy a prepared folder, adding back-translated pairs as the split train1."""

import argparse
from pathlib import Path


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("data", type=Path, metavar="DATA", help="a folder written by prepare")
    add(
        "--generated",
        type=Path,
        nargs="+",
        action="extend",
        required=True,
        metavar="FILE",
        help="what fairseq-generate or fairseq-interactive printed for the reverse model, "
        "with BPE left in",
    )
    add("--destdir", type=Path, required=True, metavar="DIR", help="a new or empty folder")
    add("--noise", action="store_true", help="drop, blank and shuffle words of the new sources")
    add("--tag", help="a new symbol, such as '<BT>', to start each new source")
    add("--seed", type=int, default=1, help="of the noise (default: %(default)s)")


def run(args: argparse.Namespace) -> None:
    from fairseq_advaug.corpus.synthetic_pairs import add_synthetic

    add_synthetic(args.data, args.generated, args.destdir, args.noise, args.tag, args.seed)
