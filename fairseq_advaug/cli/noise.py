"""Add seeded noise to raw text, line for line, and report the share that changed."""

import argparse
import logging
import re
from collections.abc import Iterable
from pathlib import Path

from fairseq_advaug.cli.streams import input_lines, print_lines
from fairseq_advaug.common.lines import progress
from fairseq_advaug.common.outputs import STDIN, OutputFile
from fairseq_advaug.errors import UsageError
from fairseq_advaug.noise import edits, keyboards, typos

logger = logging.getLogger(__name__)

KINDS = {
    "word": "a similar word, as in the AdvAug paper",
    "keyboard": "a neighbouring key",
    "swap-letters": "two adjacent letters swapped",
    "drop-letters": "a letter dropped",
    "typos": "one of those three, or of --edits",
    "lowercase": "capitals lost",
    "uppercase": "all in capitals",
    "diacritics": "accents and tone marks lost",
    "spacing": "a word split, or joined to the next",
    "punctuation": "a mark lost",
    "misspell": "a misspelling from a list",
}
_READ_BY_ONE_KIND = {"edits": "typos", "misspellings": "misspell", "data": "word", "lm": "word"}


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    kinds = "; ".join(f"{name}: {meaning}" for name, meaning in KINDS.items())
    add("kind", choices=KINDS, metavar="KIND", help=kinds)
    add("--rate", type=float, required=True, help="share of the words that this kind can alter")
    add("--input", type=Path, metavar="FILE", help="default: standard input")
    add("--output", type=Path, metavar="FILE", help="default: standard output")
    add("--seed", type=int, default=1, help="default: %(default)s")
    add("--min-letters", type=int, default=1, metavar="N", help="no typo in a shorter word")
    layouts = ", ".join(keyboards.KEYBOARDS)
    add("--keyboard", default="qwerty", help=f"{layouts}, or a file: a key, then its neighbours")
    add(
        "--edits",
        type=lambda text: re.split("[,+]", text),
        metavar="NAME,...",
        help=f"for typos, of {', '.join(typos.EDITS)} (default: {','.join(typos.FIRST_EDITS)})",
    )
    add("--misspellings", type=Path, metavar="FILE", help="on each line a word, then its errors")
    add = parser.add_argument_group("for word").add_argument
    add("--data", type=Path, help="a folder written by prepare")
    add("--lm", type=Path, metavar="CHECKPOINT", help="from train-lm --bidirectional")
    add(
        "--versions", type=int, default=100, metavar="N", help="to pick from (default: %(default)s)"
    )
    add("--cpu", action="store_true", help="leave the GPU alone")


def run(args: argparse.Namespace) -> None:
    if not 0 <= args.rate <= 1:
        raise UsageError(f"--rate is {args.rate}; it must be from 0 to 1")
    for name, kind in _READ_BY_ONE_KIND.items():
        if getattr(args, name) and args.kind != kind:
            raise UsageError(
                f"--{name} has no effect on {args.kind}; leave it out, or choose {kind}"
            )
    output = args.output and OutputFile(args.output, "noise", [args.input or STDIN])
    tally = typos.Tally()
    lines = _noisy(args, list(input_lines(args)), tally)
    if output:
        output.write("".join(f"{line}\n" for line in lines).encode())
    else:
        print_lines(lines)
    logger.info(
        f"changed {tally.changed:,} of {tally.units:,} "
        f"{'marks' if args.kind == 'punctuation' else 'words'} "
        f"({tally.changed / max(tally.units, 1):.1%}); this noise can alter {tally.eligible:,}"
    )


def _noisy(args: argparse.Namespace, lines: list[str], tally: typos.Tally) -> Iterable[str]:
    if args.kind == "word":
        if not (args.data and args.lm and args.versions > 0):
            raise UsageError("word noise needs --data, --lm, and --versions of 1 or more")
        from fairseq_advaug.corpus.binary import BinaryFolder
        from fairseq_advaug.corpus.record import Record
        from fairseq_advaug.inference.fairseq_engine import best_device
        from fairseq_advaug.noise.words import WordNoise

        corpus = BinaryFolder(args.data, *Record.load(args.data).settings.langs)
        noise = WordNoise(corpus, args.lm, best_device(args.cpu))
        return noise.alter(progress(lines, "noise"), args.rate, args.seed, tally, args.versions)
    shortest = 1 if args.kind == "punctuation" else args.min_letters
    return _kind(args, lines).alter(lines, args.rate, args.seed, tally, shortest)


def _kind(args: argparse.Namespace, lines: list[str]) -> typos.Kind:
    if args.kind == "misspell":
        if not args.misspellings:
            raise UsageError("misspell needs --misspellings, a file of words and their errors")
        return typos.Kind(edits.WORD, [edits.misspellings(keyboards.read_table(args.misspellings))])
    if args.kind in typos.KINDS:
        return typos.KINDS[args.kind]
    names = args.edits or (typos.FIRST_EDITS if args.kind == "typos" else ["key"])
    return typos.typos(names, args.keyboard, lines, "--edits")
