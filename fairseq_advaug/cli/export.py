"""Write a model for use elsewhere: one checkpoint, or the average of several."""

import argparse
from collections.abc import Callable
from pathlib import Path

from fairseq_advaug.errors import UsageError
from fairseq_advaug.inference.engines import check_search
from fairseq_advaug.inference.export import (
    export_bundle,
    export_ctranslate2,
    export_fairseq,
    export_transformers,
)

FORMATS: dict[str, Callable[..., None]] = {
    "fairseq": export_fairseq,
    "bundle": export_bundle,
    "ctranslate2": export_ctranslate2,
    "transformers": export_transformers,
}


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("checkpoints", type=Path, nargs="+", metavar="CHECKPOINT", help="several are averaged")
    add("--output", type=Path, required=True, help="a file for fairseq, and else a new folder")
    add(
        "--format",
        choices=FORMATS,
        default="fairseq",
        help="fairseq (the default) is a stock checkpoint; "
        "bundle and ctranslate2 are folders that also hold the tokeniser, for translate; "
        "transformers is for from_pretrained",
    )
    add("--ema", action="store_true", help="take the weights that --store-ema kept")
    add("--lenpen", type=float, help="the length penalty that translate takes by default")
    add("--data", type=Path, help="the model's data folder, if it has moved")
    add("-s", "--source-lang", metavar="LANG", help="the pair to export of a multilingual model")
    add("-t", "--target-lang", metavar="LANG")


def run(args: argparse.Namespace) -> None:
    options = {"data": args.data, "ema": args.ema, "langs": (args.source_lang, args.target_lang)}
    if args.lenpen is not None:
        if args.format == "fairseq":
            raise UsageError("a stock checkpoint has no place for --lenpen; give --format bundle")
        check_search(1, args.lenpen)
        options["lenpen"] = args.lenpen
    FORMATS[args.format](args.checkpoints, args.output, **options)
    print(f"Wrote {args.output}")
