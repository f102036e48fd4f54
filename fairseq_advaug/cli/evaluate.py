"""Score models and finished translations, with significance against the first system."""

import argparse
import functools
import re
import sys
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from fairseq_advaug.corpus.record import Record
from fairseq_advaug.errors import UsageError
from fairseq_advaug.evaluation import choices
from fairseq_advaug.evaluation.inputs import Entry, EvaluationSet, in_direction, short_names
from fairseq_advaug.evaluation.results import CLEAN
from fairseq_advaug.inference.search import Search


class _InOrder(argparse.Action):
    """Collects several flags in one list, since their order says what belongs together."""

    def __call__(self, parser: Any, namespace: Any, values: Any, flag: str | None = None) -> None:
        setattr(namespace, self.dest, [*(getattr(namespace, self.dest) or []), (flag, values)])


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("data", type=Path, nargs="?", metavar="DATA", help="the checkpoints' prepared folder")

    group = parser.add_argument_group("systems", "Repeat these. The first is the baseline.")
    add = functools.partial(group.add_argument, action=_InOrder, dest="systems", nargs="+")
    add("--system", metavar=("NAME", "MODEL"), help="a checkpoint or a bundle for each seed")
    add("--hypotheses", metavar=("NAME", "FILE"), help="finished translations of each test set")

    group = parser.add_argument_group("test sets", "Repeat these. The default is DATA's test set.")
    add = functools.partial(group.add_argument, action=_InOrder, dest="files", default=[])
    add("--source", type=Path, metavar="FILE", help="raw text")
    add("--reference", type=Path, nargs="+", metavar="FILE", help="one or more translations of it")
    add(
        "--noisy",
        nargs=2,
        metavar=("NAME", "FILE"),
        help="a noisy version of the source before it; names like word:0.1 become a curve",
    )

    add = parser.add_argument_group("scores").add_argument
    add(
        "--metrics",
        nargs="+",
        metavar="NAME",
        help=f"of {', '.join(choices.BUILT_IN_METRICS)}; gains and figures are in the first "
        f"(default: {' '.join(choices.DEFAULT_METRICS)})",
    )
    add(
        "--tokenize", metavar="NAME", help="sacreBLEU's, for BLEU (default: one that fits the text)"
    )
    add("--lowercase", action="store_true", help="ignore case, as for a model of lower-cased text")
    add("--comet-model", metavar="NAME_OR_FOLDER", help=f"default: {choices.DEFAULT_COMET_MODEL}")
    add(
        "--user-dir",
        type=Path,
        metavar="FOLDER",
        help="a package with metrics of your own",
    )

    add = parser.add_argument
    add("-s", "--source-lang", metavar="LANG", help="default: DATA's, or the first bundle's")
    add("-t", "--target-lang", metavar="LANG")
    add("--beam", type=int, help=f"default: {Search.beam}")
    add("--lenpen", type=float, help="default: each bundle's own, and 1 for a checkpoint")
    add("--cpu", action="store_true", help="leave the GPU alone")
    add(
        "--format",
        choices=choices.FORMATS,
        default="table",
        help="of standard output (default: table)",
    )
    add("--output", type=Path, metavar="DIR", help="gets the translations, results.json and tables")


def run(args: argparse.Namespace) -> None:
    given, sets, names = _entries(args), _test_sets(args), _metric_names(args)
    search = Search(Search.beam if args.beam is None else args.beam, args.lenpen)
    if not any(each.model for each in given) and (args.beam, args.lenpen) != (None, None):
        raise UsageError("--beam and --lenpen have no effect on finished translations; omit them")

    from fairseq_advaug.evaluation import entries, saving, scores, tables
    from fairseq_advaug.runner.worker import import_user_dir

    import_user_dir(args.user_dir)
    runs, texts = entries.read_entries(given, sets, args.data)
    settings = entries.shared_settings(args.data, given, args.source_lang, args.target_lang)
    settings = replace(settings, lowercase=settings.lowercase or args.lowercase)
    comet_model = args.comet_model or choices.DEFAULT_COMET_MODEL
    metrics = scores.metrics_for(
        settings, texts, names, tokenize=args.tokenize, comet_model=comet_model, cpu=args.cpu
    )
    if args.output:
        inputs = chain(*(each.paths for each in given), *(each.paths for each in sets))
        saving.scores_folder(args.output).check(inputs)
        args.output.mkdir(parents=True, exist_ok=True)  # Fail before the slow work.
    for entry, own in zip(given, runs, strict=True):
        if entry.model:
            entries.fill_run(own, entry.model, args.data, settings, texts, search, args.cpu)
            if args.output:
                saving.save_translations(args.output, runs)
    results = scores.score(runs, texts, metrics)
    results.background = entries.background_of(given, args.data, texts)
    try:
        sys.stdout.buffer.write(tables.RENDERERS[args.format](results).encode())
    finally:  # Even if the reader of a pipe has left.
        if args.output:
            saving.save_folder(args.output, results)


def _metric_names(args: argparse.Namespace) -> list[str]:
    given = " ".join(args.metrics or choices.DEFAULT_METRICS)
    names = re.split(r"[ ,]+", given.lower().strip(" ,"))
    if args.comet_model and "comet" not in names:
        raise UsageError("--comet-model has no effect unless --metrics names comet; add it there")
    if args.tokenize and not {"bleu", "tokenized_bleu"} & set(names):
        raise UsageError("--tokenize has no effect unless --metrics names bleu; add it there")
    return names


def _entries(args: argparse.Namespace) -> list[Entry]:
    if not args.systems:
        raise UsageError("name what to score with --system or --hypotheses")
    entries = []
    for flag, (name, *files) in args.systems:
        paths, are_models = list(map(Path, files)), flag == "--system"
        if not paths:
            kind = "checkpoints or bundles" if are_models else "files"
            raise UsageError(f"{flag} takes a name, then one or more {kind}")
        entries += [Entry(name, p) for p in paths] if are_models else [Entry(name, None, paths)]
    return entries


def _test_sets(args: argparse.Namespace) -> list[EvaluationSet]:
    sources = [value for flag, value in args.files if flag == "--source"]
    references = [value for flag, value in args.files if flag == "--reference"]
    if not sources and not references:
        source, reference = _own_test_set(args)
        sources, references = [source], [[reference]]
    if len(sources) == 1 and references:
        references = [[path for paths in references for path in paths]]
    if sources and len(sources) != len(references):
        raise UsageError(
            "give both --source and --reference for each test set, or neither for DATA's; "
            "several references of one source follow one --reference"
        )
    names = _names(sources or [each[0] for each in references])
    noisy: list[dict[str, Path]] = [{} for _ in names]
    taken, sets_begun = set(names), 0
    for flag, value in args.files:
        sets_begun += flag == ("--source" if sources else "--reference")
        if flag == "--noisy":
            index = max(sets_begun - 1, 0)
            name = f"{names[index]} {value[0]}" if len(names) > 1 else value[0]
            if name in taken:
                raise UsageError(f"each --noisy needs a name of its own, other than '{CLEAN}'")
            taken.add(name)
            noisy[index][name] = Path(value[1])
    columns = names, sources or [None] * len(names), references, noisy
    return [EvaluationSet(*each) for each in zip(*columns, strict=True)]


def _own_test_set(args: argparse.Namespace) -> list[Path]:
    if args.data is None:
        raise UsageError("give --source and --reference, or a folder DATA that has a test set")
    settings = in_direction(Record.load(args.data).settings, args.source_lang, args.target_lang)
    paths = [args.data / f"test.raw.{lang}" for lang in settings.langs]
    if not paths[0].is_file():
        raise UsageError(f"{paths[0]} not found; name a test set with --source and --reference")
    return paths


def _names(paths: list[Path]) -> list[str]:
    """Several test sets are named after their files, with as much of the path as differs."""
    if len(paths) == 1:
        return [CLEAN]
    short = short_names(paths)
    if len(set(short.values())) == len(paths):
        return list(short.values())
    return [f"{path.name} ({number})" for number, path in enumerate(paths, 1)]
