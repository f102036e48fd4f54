"""What the commands that filter text share: their arguments, input and output."""

import argparse
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from fairseq_advaug.common.lines import clean_lines, piece_lines, read_lines, read_pieces
from fairseq_advaug.common.outputs import STDIN, STDOUT, refuse_inputs


def add_filter_arguments(parser: argparse.ArgumentParser, default_side: str) -> None:
    parser.add_argument("data", type=Path, metavar="DATA", help="a prepared folder, or a bundle")
    parser.add_argument("--lang", help=f"the text's language (default: the {default_side})")
    parser.add_argument("--input", type=Path, metavar="FILE", help="default: standard input")


def input_name(args: argparse.Namespace) -> str:
    return str(args.input or "standard input")


def refuse_own_output(args: argparse.Namespace) -> None:
    """With `< x >> x`, a filter would read what it writes, until the disk is full."""
    refuse_inputs([STDOUT], [args.input or STDIN], "file after >")


def input_lines(args: argparse.Namespace) -> Iterator[str]:
    refuse_own_output(args)
    return read_lines(args.input) if args.input else clean_lines(sys.stdin.buffer, input_name(args))


def input_pieces(args: argparse.Namespace) -> Iterator[str]:
    refuse_own_output(args)
    if args.input:
        return read_pieces(args.input)
    return piece_lines(sys.stdin.buffer, input_name(args))


def print_lines(lines: Iterable[str]) -> None:
    """Write UTF-8 whatever the locale, line by line so that a pipeline answers at once."""
    for line in lines:
        sys.stdout.buffer.write(f"{line}\n".encode())
        sys.stdout.buffer.flush()
