"""Translate raw text with a bundle or a CTranslate2 export, one line out for each line in."""

import argparse
import contextlib
import sys
from collections.abc import Iterable
from pathlib import Path

from fairseq_advaug.cli.running import run_command
from fairseq_advaug.cli.streams import input_name, print_lines, refuse_own_output
from fairseq_advaug.common.lines import text_lines
from fairseq_advaug.common.outputs import STDIN, OutputFile
from fairseq_advaug.inference.search import Search


def configure(parser: argparse.ArgumentParser) -> None:
    about = "from export --format bundle or ctranslate2"
    parser.add_argument("folder", type=Path, metavar="FOLDER", help=about)
    _add_options(parser)


def _add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--input", type=Path, metavar="FILE", help="default: standard input")
    add("--output", type=Path, metavar="FILE", help="default: standard output")
    add(
        "--glossary",
        type=Path,
        metavar="FILE",
        help="terms and their translations, in a format of prepare. Terms are not inflected",
    )
    add(
        "--nbest",
        type=int,
        metavar="N",
        help="write up to N candidates for each line, as its number, a score and the text",
    )
    add("--beam", type=int, help=f"default: {Search.beam}, or --nbest if that is more")
    add("--lenpen", type=float, help="more gives longer lines (default: the bundle's, or 1)")
    add(
        "--whole-lines",
        action="store_true",
        help="cut a line into sentences only if the model has too few positions for it",
    )
    add("--cpu", action="store_true", help="leave the GPU alone")


def run_as_script(folder: Path) -> int:
    """The `translate.py` of an export."""
    parser = argparse.ArgumentParser(description="Translate text, one line out for each line in.")
    _add_options(parser)
    return run_command(
        parser.prog, run, parser.parse_args(namespace=argparse.Namespace(folder=folder))
    )


def run(args: argparse.Namespace) -> None:
    nbest = 1 if args.nbest is None else args.nbest
    search = Search.for_nbest(nbest, args.beam, args.lenpen, args.whole_lines)
    inputs = [args.input or STDIN, *([args.glossary] if args.glossary else [])]
    output = OutputFile(args.output, "translate", inputs) if args.output else None
    if not output:
        refuse_own_output(args)
    total = _count_lines(args.input) if args.input and args.input.is_file() else None

    from fairseq_advaug.inference.bundle import open_bundle
    from fairseq_advaug.inference.loading import load_bundle
    from fairseq_advaug.inference.translator import LINES_AT_ONCE, read_glossary

    langs = open_bundle(args.folder).langs
    glossary = read_glossary(args.glossary, langs) if args.glossary else None
    with (
        args.input.open("rb") if args.input else contextlib.nullcontext(sys.stdin.buffer) as source
    ):
        translator = load_bundle(args.folder, args.cpu)
        if is_typed := source.isatty():
            print(f"Type lines in {langs[0]}; Ctrl-D ends.", file=sys.stderr)
        found = translator.stream(
            text_lines(source, input_name(args)),
            search,
            input_name(args),
            glossary=glossary,
            shows_bar=not is_typed,
            total_lines=total,
            lines_at_once=1 if is_typed else LINES_AT_ONCE,
        )
        lines = (
            f"{number}\t{each.score:.4f}\t{each.text}" if args.nbest else each.text
            for number, candidates in enumerate(found, start=1)
            for each in candidates
        )
        _write(lines, output)


def _count_lines(path: Path) -> int:
    """Reading a file once more also finds a bad line before any slow work."""
    with path.open("rb") as stream:
        return sum(1 for _ in text_lines(stream, str(path)))


def _write(lines: Iterable[str], output: OutputFile | None) -> None:
    if output is None:
        print_lines(lines)
        return
    with output.open() as stream:
        stream.writelines(f"{line}\n".encode() for line in lines)
