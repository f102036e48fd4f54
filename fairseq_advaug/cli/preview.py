"""Show the adversarial versions and the soft words that training makes of some sentences."""

import argparse
import logging
from pathlib import Path

import torch

from fairseq_advaug.cli.streams import print_lines
from fairseq_advaug.corpus.binary import BinaryFolder
from fairseq_advaug.corpus.record import Record
from fairseq_advaug.errors import UsageError
from fairseq_advaug.evaluation.inputs import in_direction, read_aligned
from fairseq_advaug.evaluation.preview import Preview


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("data", type=Path, metavar="DATA", help="a folder written by prepare")
    add("checkpoint", type=Path, metavar="CHECKPOINT", help="not exported, which drops its LM")
    add("--source", type=Path, metavar="FILE", help="raw text (default: DATA's validation set)")
    add("--reference", type=Path, metavar="FILE", help="its translation")
    add("--count", type=int, default=3, help="sentences (default: %(default)s)")
    add("--source-lm", type=Path, metavar="CHECKPOINT", help="default: the one of training")
    add("--target-lm", type=Path, metavar="CHECKPOINT")
    add("-s", "--source-lang", metavar="LANG", help="the direction, if it is not DATA's")
    add("-t", "--target-lang", metavar="LANG")
    add("--beam", type=int, default=5, help="default: %(default)s")
    add("--seed", type=int, default=1, help="default: %(default)s")


def run(args: argparse.Namespace) -> None:
    if (args.source is None) != (args.reference is None):
        raise UsageError("give both --source and --reference: an attack raises the latter's loss")
    if min(args.count, args.beam) < 1:
        raise UsageError("--count and --beam must be 1 or more")
    settings = in_direction(Record.load(args.data).settings, args.source_lang, args.target_lang)
    corpus = BinaryFolder(args.data, *settings.langs)
    defaults = [args.data / f"valid.raw.{lang}" for lang in corpus.langs]
    texts = read_aligned([args.source, args.reference] if args.source else defaults)
    logging.getLogger("fairseq_advaug").setLevel(logging.WARNING)  # The rest is training's log.
    preview = Preview(args.checkpoint, corpus, {"source": args.source_lm, "target": args.target_lm})
    print_lines(f"note: {note}" for note in preview.notes)
    torch.manual_seed(args.seed)
    for source, reference in [pair for pair in zip(*texts, strict=True) if all(pair)][: args.count]:
        rows = preview.rows(source, reference, args.beam)
        print_lines([*(f"{label:<17}{text}" for label, text in rows), ""])
