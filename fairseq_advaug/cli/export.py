"""Write a model that translates without this plugin: one checkpoint, or the average of several."""

import argparse
from pathlib import Path

from fairseq_advaug.export import export_ctranslate2, export_fairseq


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("checkpoints", type=Path, nargs="+", metavar="CHECKPOINT", help="several are averaged")
    add("--output", type=Path, required=True, help="a file; for ctranslate2, a new folder")
    add("--format", choices=["fairseq", "ctranslate2"], default="fairseq", help="default: fairseq")
    add("--ema", action="store_true", help="take the weights that --store-ema kept")
    add("--data", type=Path, help="the dictionaries' folder, for ctranslate2, if it has moved")


def run(args: argparse.Namespace) -> None:
    if args.format == "fairseq":
        export_fairseq(args.checkpoints, args.output, args.ema)
    else:
        export_ctranslate2(args.checkpoints, args.output, args.data, args.ema)
    print(f"Wrote {args.output}")
