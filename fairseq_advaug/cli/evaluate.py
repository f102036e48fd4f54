"""Score checkpoints on clean and noisy raw text, with significance against the first system."""

import argparse
import re
import sys
from pathlib import Path

from sacrebleu import BLEU

from fairseq_advaug.corpus.folders import write_whole
from fairseq_advaug.corpus.record import Record
from fairseq_advaug.errors import UsageError
from fairseq_advaug.evaluation import tables
from fairseq_advaug.evaluation.evaluate import Options, evaluate
from fairseq_advaug.evaluation.results import CLEAN, Results

FORMATS = {"table": tables.as_table, "csv": tables.as_csv, "json": Results.to_json}


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("data", type=Path, metavar="DATA", help="a folder written by prepare")
    add(
        "--system",
        nargs="+",
        action="append",
        required=True,
        metavar=("NAME", "CHECKPOINT"),
        help="a name, then a checkpoint for each seed; repeat it, with the baseline first",
    )
    add("--source", type=Path, metavar="FILE", help="raw text (default: DATA's test set)")
    add("--reference", type=Path, nargs="+", metavar="FILE", help="one or more translations of it")
    add(
        "--noisy",
        nargs=2,
        action="append",
        default=[],
        metavar=("NAME", "FILE"),
        help="a noisy version of the source; names like word:0.1 become a curve in the report",
    )
    add("--beam", type=int, default=Options.beam, help="default: %(default)s")
    add("--lenpen", type=float, default=Options.lenpen, help="default: %(default)s")
    add("--tokenize", choices=BLEU.TOKENIZERS, help="default: sacreBLEU's for the language")
    add("--cpu", action="store_true", help="leave the GPU alone")
    add("--format", choices=FORMATS, default="table", help="of standard output (default: table)")
    add("--output", type=Path, metavar="DIR", help="gets results.json, scores.csv and translations")


def run(args: argparse.Namespace) -> None:
    if (args.source is None) != (args.reference is None):
        raise UsageError("give both --source and --reference, or neither for DATA's test set")
    if any(len(system) < 2 for system in args.system):
        raise UsageError("--system takes a name, then one or more checkpoints")
    source, *references = (
        [args.source, *args.reference]
        if args.source
        else [args.data / f"test.raw.{lang}" for lang in Record.load(args.data).settings.langs]
    )
    sources = {CLEAN: source, **{name: Path(file) for name, file in args.noisy}}
    if len(sources) <= len(args.noisy):
        raise UsageError(f"each --noisy needs a name of its own, other than '{CLEAN}'")
    if args.output:
        args.output.mkdir(parents=True, exist_ok=True)  # Fail before the slow work.
    checkpoints = [(name, Path(path)) for name, *paths in args.system for path in paths]
    options = Options(args.beam, args.lenpen, args.tokenize, args.cpu)
    results = evaluate(args.data, checkpoints, sources, references, options)
    sys.stdout.buffer.write(FORMATS[args.format](results).encode())
    if args.output:
        _save(results, args.output)


def _save(results: Results, folder: Path) -> None:
    for number, each in enumerate(results.runs, 1):
        for index, (test_set, lines) in enumerate(each.hypotheses.items(), 1):
            # The numbers keep names apart that differ only in what a file name cannot hold.
            name = re.sub(
                r"[^\w.=@+-]", "_", f"{number}-{each.system[:40]}.{index}-{test_set[:20]}"
            )
            text = "".join(f"{line}\n" for line in lines)
            write_whole(folder / "translations" / f"{name}.txt", text.encode())
    write_whole(folder / "scores.csv", tables.as_csv(results).encode())
    write_whole(folder / "results.json", results.to_json().encode())
