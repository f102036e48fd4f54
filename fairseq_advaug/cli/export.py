"""Write a model for use elsewhere: a bundle, a checkpoint, or the average of several."""

import argparse
from pathlib import Path

from fairseq_advaug.errors import UsageError
from fairseq_advaug.inference.search import Search

FORMATS = ("fairseq", "bundle", "ctranslate2", "transformers")


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "models",
        type=Path,
        nargs="+",
        metavar="CHECKPOINT",
        help="or a bundle; several are averaged",
    )
    add("--output", type=Path, required=True, help="a file for fairseq, and else a new folder")
    add(
        "--format",
        choices=FORMATS,
        default="fairseq",
        help="fairseq (the default) is a stock checkpoint; "
        "bundle and ctranslate2 are folders that also hold the tokeniser, for translate; "
        "transformers is for from_pretrained",
    )
    add("--quantization", choices=["int8"], help="for ctranslate2: smaller, and faster on a CPU")
    add("--ema", action="store_true", help="take the weights that --store-ema kept")
    add("--lenpen", type=float, help="the length penalty that translate takes by default")
    add("--data", type=Path, help="the model's data folder, if it has moved")
    add("-s", "--source-lang", metavar="LANG", help="the pair to export of a multilingual model")
    add("-t", "--target-lang", metavar="LANG")


def run(args: argparse.Namespace) -> None:
    langs = args.source_lang, args.target_lang
    Search(lenpen=args.lenpen)
    if args.format == "fairseq" and args.lenpen is not None:
        raise UsageError("a stock checkpoint has no place for --lenpen; give --format bundle")
    if args.format == "fairseq" and any(langs) and not args.data:
        raise UsageError("-s and -t have no effect on --format fairseq without --data; omit them")
    if args.quantization and args.format != "ctranslate2":
        raise UsageError("--quantization needs --format ctranslate2")

    from fairseq_advaug.inference.export import ExportOptions, export

    options = ExportOptions(args.format, args.data, args.ema, langs, args.lenpen, args.quantization)
    export(args.models, args.output, options)
    print(f"Wrote {args.output}")
