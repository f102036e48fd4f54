"""Translate raw text with a bundle or a CTranslate2 export, one line out for each line in."""

import argparse
import contextlib
import sys
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from fairseq_advaug.cli.streams import input_name, print_lines
from fairseq_advaug.common.files import new_file
from fairseq_advaug.common.lines import clean_lines, read_lines
from fairseq_advaug.errors import UsageError
from fairseq_advaug.inference.engines import check_search
from fairseq_advaug.inference.translator import Job, TextTranslator

STAND_INS_HELP = "if a URL or a long number is lost, try again with a short number in its place"


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", type=Path, metavar="FOLDER", help="from export --format bundle or ctranslate2")
    add("--input", type=Path, metavar="FILE", help="default: standard input")
    add("--output", type=Path, metavar="FILE", help="default: standard output")
    add("--beam", type=int, default=Job.beam, help="default: %(default)s")
    add("--lenpen", type=float, help="more gives longer lines (default: the bundle's, or 1)")
    add(
        "--whole-lines",
        action="store_true",
        help="do not split a line for being longer than the sentences of training",
    )
    add("--stand-ins", action="store_true", help=STAND_INS_HELP)
    add("--cpu", action="store_true", help="leave the GPU alone")


def run(args: argparse.Namespace) -> None:
    check_search(args.beam, args.lenpen or 0)
    _check_output(args.output, args.input)
    # Reading a file once more gives the total, and finds a bad line before any slow work.
    total = sum(1 for _ in read_lines(args.input)) if args.input and args.input.is_file() else None
    with (
        args.input.open("rb") if args.input else contextlib.nullcontext(sys.stdin.buffer) as source
    ):
        translator = TextTranslator.of_bundle(args.folder, args.cpu)
        lenpen = translator.lenpen if args.lenpen is None else args.lenpen
        job = Job(
            input_name(args),
            args.beam,
            lenpen,
            whole_lines=args.whole_lines,
            stand_ins=args.stand_ins,
        )
        if source.isatty():
            print(f"Type lines in {translator.source_lang}; Ctrl-D ends.", file=sys.stderr)
            job = replace(job, lines_at_once=1)
        else:
            job = replace(job, shows_progress=True, total_lines=total)
        _write(translator.stream(clean_lines(source, job.name), job), args.output)


def _write(translations: Iterable[str], output: Path | None) -> None:
    if output is None:
        print_lines(translations)
        return
    with new_file(output) as stream:
        stream.writelines(f"{line}\n".encode() for line in translations)


def _check_output(output: Path | None, source: Path | None) -> None:
    if output and output.is_dir():
        raise UsageError(f"--output {output} is a folder; name a file")
    if output and source and output.is_file() and source.is_file() and output.samefile(source):
        raise UsageError(f"--output {output} is the input, which would be lost; name a new file")
