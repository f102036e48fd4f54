"""Turn the results of evaluate into one HTML page, with its figures as PDF and SVG files."""

import argparse
from pathlib import Path

from fairseq_advaug.evaluation.results import RESULTS_NAME, Results


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("results", type=Path, metavar="RESULTS", help="evaluate's --output, or its JSON")
    add("--output", type=Path, metavar="DIR", help="default: the folder of the results")
    add("--title")
    add("--sentences", type=int, default=5, metavar="N", help="of each kind (default: %(default)s)")


def run(args: argparse.Namespace) -> None:
    from fairseq_advaug.evaluation.report import PAGE_NAME
    from fairseq_advaug.evaluation.saving import save_page

    path = args.results / RESULTS_NAME if args.results.is_dir() else args.results
    folder, count = args.output or path.parent, max(args.sentences, 0)
    save_page(folder, Results.load(path), args.title, count)
    print(f"Wrote {folder / PAGE_NAME}")
