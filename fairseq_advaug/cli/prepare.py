"""Turn raw parallel text into a binarised folder: tokenise, filter, learn BPE, binarise."""

import argparse
import dataclasses
from pathlib import Path

from fairseq_advaug.corpus.prepare import prepare
from fairseq_advaug.corpus.record import Settings
from fairseq_advaug.corpus.words import TOKENIZERS


def _prefixes(text: str) -> list[str]:
    return text.split(",")


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("as in fairseq-preprocess").add_argument
    add("-s", "--source-lang", required=True, metavar="LANG")
    add("-t", "--target-lang", required=True, metavar="LANG")
    add("--trainpref", required=True, metavar="PREFIX", help="the text is in PREFIX.LANG")
    for flag in ("--validpref", "--testpref"):
        add(flag, type=_prefixes, default=[], metavar="PREFIX", help="or several, with commas")
    add("--destdir", type=Path, required=True, metavar="DIR", help="a new or empty folder")
    add("--joined-dictionary", action="store_true", help="one BPE and dictionary for both sides")
    add("--workers", type=int, default=1, metavar="N", help="processes (default: %(default)s)")

    add = parser.add_argument_group("text").add_argument
    add(
        "--tokenizer",
        choices=TOKENIZERS,
        help="none is for tokenised text (default: moses, or none with --sentencepiece)",
    )
    add("--lowercase", action="store_true", help="lower-case both sides")
    add = parser.add_mutually_exclusive_group().add_argument
    add(
        "--sentencepiece",
        type=int,
        default=0,
        metavar="N",
        help="up to N unigram pieces in place of BPE, for text without spaces such as Chinese",
    )
    add(
        "--bpe-merges",
        type=int,
        default=Settings.bpe_merges,
        metavar="N",
        help="0 keeps words whole (default: %(default)s)",
    )

    add = parser.add_argument_group("filters on training pairs, in words before BPE").add_argument
    for flag, words in (
        ("--min-length", Settings.min_length),
        ("--max-length", Settings.max_length),
    ):
        add(
            flag, type=int, default=words, metavar="N", help="of either side (default: %(default)s)"
        )
    add("--max-ratio", type=float, metavar="R", help="longer over shorter side (default: no limit)")


def run(args: argparse.Namespace) -> None:
    args.tokenizer = args.tokenizer or ("none" if args.sentencepiece else Settings.tokenizer)
    names = [field.name for field in dataclasses.fields(Settings)]
    settings = Settings(**{name: getattr(args, name) for name in names})
    prepare(settings, args.destdir, args.trainpref, args.validpref, args.testpref, args.workers)
