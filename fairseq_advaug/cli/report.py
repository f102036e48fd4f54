"""Turn the results of evaluate into one HTML page, with its figures as PDF and SVG files."""

import argparse
from pathlib import Path

from fairseq_advaug.evaluation.report import write_report
from fairseq_advaug.evaluation.results import Results


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("results", type=Path, metavar="RESULTS", help="evaluate's --output, or its JSON")
    add("--output", type=Path, metavar="DIR", help="default: the folder of the results")
    add("--title")
    add("--sentences", type=int, default=5, metavar="N", help="of each kind (default: %(default)s)")


def run(args: argparse.Namespace) -> None:
    path = args.results / "results.json" if args.results.is_dir() else args.results
    folder, count = args.output or path.parent, max(args.sentences, 0)
    print(f"Wrote {write_report(Results.load(path), folder, args.title, count)}")
