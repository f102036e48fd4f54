"""Show what AdvAug and SCA make of some sentences, and measure how well they work on a corpus."""

import argparse
import logging
from pathlib import Path

from fairseq_advaug.cli.streams import print_lines
from fairseq_advaug.errors import UsageError
from fairseq_advaug.inference.search import Search


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("data", type=Path, metavar="DATA", help="a folder written by prepare")
    add("checkpoint", type=Path, metavar="CHECKPOINT", help="not exported, which drops its LM")
    add("--source", type=Path, metavar="FILE", help="raw text (default: DATA's validation set)")
    add("--reference", type=Path, metavar="FILE", help="its translation")
    add("--count", type=int, default=3, help="sentences to show (default: %(default)s)")
    add(
        "--pairs",
        type=int,
        default=200,
        metavar="N",
        help="of each set to measure on; 0 measures nothing (default: %(default)s)",
    )
    add("--terms", help="whose gradients to measure, as in --advaug-terms (default: training's)")
    add("--source-lm", type=Path, metavar="CHECKPOINT", help="default: the one of training")
    add("--target-lm", type=Path, metavar="CHECKPOINT")
    add("-s", "--source-lang", metavar="LANG", help="the direction, if it is not DATA's")
    add("-t", "--target-lang", metavar="LANG")
    add("--beam", type=int, default=Search.beam, help="default: %(default)s")
    add("--seed", type=int, default=1, help="default: %(default)s")


def run(args: argparse.Namespace) -> None:
    if (args.source is None) != (args.reference is None):
        raise UsageError("give both --source and --reference: an attack raises the latter's loss")
    if min(args.count, args.pairs) < 0 or args.count == args.pairs == 0:
        raise UsageError("--count and --pairs must be 0 or more, and not both 0")
    if args.terms and not args.pairs:
        raise UsageError("--terms has no effect with --pairs 0; leave one out")
    search = Search(args.beam)
    logging.getLogger("fairseq_advaug").setLevel(logging.WARNING)  # The rest is training's log.

    import torch

    from fairseq_advaug.corpus.binary import BinaryFolder
    from fairseq_advaug.corpus.record import Record
    from fairseq_advaug.evaluation import diagnosis, preview
    from fairseq_advaug.evaluation.inputs import in_direction, read_aligned
    from fairseq_advaug.evaluation.replay import Replay
    from fairseq_advaug.inference.loading import load_checkpoint

    settings = in_direction(Record.load(args.data).settings, args.source_lang, args.target_lang)
    corpus = BinaryFolder(args.data, *settings.langs)
    valid = [args.data / f"valid.raw.{lang}" for lang in corpus.langs]
    paths = [args.source, args.reference] if args.source else valid
    lines = read_aligned(paths)
    replay = Replay(args.checkpoint, corpus, {"source": args.source_lm, "target": args.target_lm})
    translator = load_checkpoint(args.checkpoint, corpus, cpu=True)
    pairs = [
        (translator.source.encode(source).split(), translator.target.encode(target).split())
        for source, target in zip(*map(lines.__getitem__, paths), strict=True)
    ]
    if not (pairs := list(filter(replay.fits, pairs))):
        raise UsageError(f"each pair of {paths[0]} is blank, or too long for the model; split them")
    print_lines(f"note: {note}" for note in replay.notes)
    torch.manual_seed(args.seed)
    for pair in pairs[: args.count]:
        rows = preview.example(replay, pair, translator, search)
        print_lines([*(f"{label:<17}{text}" for label, text in rows), ""])
    if args.pairs:
        torch.manual_seed(args.seed)
        sets = {"given" if args.source else "validation": pairs[: args.pairs]}
        print_lines(diagnosis.diagnose(replay, sets, args.pairs, args.terms))
