"""Turn raw parallel text into a binarised folder: check, tokenise, learn BPE, binarise."""

import argparse
import dataclasses
from pathlib import Path
from typing import Any

from fairseq_advaug.cli.monolingual_option import add_monolingual, monolingual_files
from fairseq_advaug.corpus.findings import CHECKS, Screening
from fairseq_advaug.corpus.record import FALLBACKS, Settings
from fairseq_advaug.errors import UsageError
from fairseq_advaug.readers import FORMATS, prefixes
from fairseq_advaug.readers.base import QUOTINGS, FileOptions
from fairseq_advaug.text.words import TOKENIZERS


def _delimiter(text: str) -> str:
    return "\t" if text in ("tab", r"\t") else text


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("as in fairseq-preprocess").add_argument
    add("-s", "--source-lang", metavar="LANG", help="such as en, yor or pt_BR")
    add("-t", "--target-lang", metavar="LANG")
    add(
        "--trainpref",
        required=True,
        metavar="PREFIX",
        help="the text is in PREFIX.LANG, or PREFIX is a TSV, CSV, Excel, JSON Lines or TMX "
        "file; text may be gzip, xz or bz2",
    )
    for flag in ("--validpref", "--testpref"):
        add(
            flag,
            type=prefixes,
            action="extend",
            default=[],
            metavar="PREFIX",
            help="or several, with commas",
        )
    add("--destdir", type=Path, required=True, metavar="DIR", help="a new or empty folder")
    add = parser.add_argument
    add(
        "--leave-out",
        type=Path,
        nargs="+",
        action="extend",
        metavar="FILE",
        help="further test sentences, one a line, that training must not have",
    )
    add_monolingual(
        parser, "text without translations, from which the subwords are learnt too; may be repeated"
    )
    # For compare, which checks the user's files before it shuffles them and holds pairs out.
    add("--findings", type=Path, help=argparse.SUPPRESS)
    add_text_options(parser)
    parser.set_defaults(workers=1, min_length=Settings.min_length, max_length=Settings.max_length)


def add_text_options(parser: argparse.ArgumentParser) -> None:
    """Those that `compare` and `tune` have too. None has a default."""
    add = parser.add_argument_group("for files that do not say it themselves").add_argument
    add("--format", choices=FORMATS, help="default: by the file's ending")
    add(
        "--columns",
        nargs=2,
        metavar=("SOURCE", "TARGET"),
        help="a table's titles or numbers from 1, JSON's keys, or TMX's language tags",
    )
    add("--header", action=argparse.BooleanOptionalAction, help="whether a table has titles")
    add("--delimiter", type=_delimiter, metavar="CHARACTER", help="of a table, or the word tab")
    add("--quoting", choices=QUOTINGS, help="none if a table's quotation marks are all text")
    add("--sheet", metavar="NAME", help="of a workbook that has several")
    add("--encoding", metavar="NAME", help="such as utf-16 or cp1252 (default: utf-8)")

    add = parser.add_argument_group("text").add_argument
    add("--joined-dictionary", action="store_const", const=True, help="one for both sides")
    add("--workers", type=int, metavar="N", help="processes (default: 1)")
    add(
        "--like",
        type=Path,
        metavar="FOLDER",
        help="take the tokeniser, subwords and dictionaries of this prepared folder or bundle, "
        "to fine-tune its model; -s and -t then default to its languages",
    )
    add(
        "--tokenizer",
        choices=TOKENIZERS,
        help="moses cannot restore every line; none splits at spaces only "
        "(default: reversible, or none with --sentencepiece)",
    )
    add("--lowercase", action="store_const", const=True, help="lower-case both sides")
    add(
        "--inline-casing",
        action="store_const",
        const=True,
        help="pieces in small letters, with marks that restore the capitals",
    )
    add(
        "--fallback",
        choices=FALLBACKS,
        help="how far to split a piece that training lacked; with none it is <unk> "
        "(default: bytes)",
    )
    add = parser.add_mutually_exclusive_group().add_argument
    add(
        "--sentencepiece",
        type=int,
        metavar="N",
        help="up to N unigram pieces in place of BPE, for text without spaces such as Chinese",
    )
    add(
        "--bpe-merges",
        type=int,
        metavar="N",
        help=f"0 keeps words whole (default: {Settings.bpe_merges}, or the --pieces of compare)",
    )

    add = parser.add_argument_group("for a model from transformers").add_argument
    add(
        "--pretrained",
        metavar="NAME_OR_FOLDER",
        help="take this model's tokeniser and language tags, to fine-tune it",
    )
    add("--source-prefix", metavar="TEXT", help="such as 'translate English to German: ' for T5")
    for side in ("source", "target"):
        add(
            f"--{side}-related",
            metavar="LANG",
            help=f"if the model lacks the {side} language, the one of its own to start from",
        )
    add(
        "--trim-vocabulary",
        action="store_const",
        const=True,
        help="train on the pieces that the training text needs; an export has all again",
    )
    add("--trim-keep", metavar="FILE", help="raw text in either language, whose pieces stay too")

    add = parser.add_argument_group("leaks and damage").add_argument
    add(
        "--keep-split",
        action="store_const",
        const=True,
        help="keep a published split as it is: only count the training pairs that are damaged, "
        "or share a sentence with validation or test text",
    )
    add(
        "--accept",
        nargs="+",
        action="extend",
        choices=CHECKS,
        metavar="CHECK",
        help=f"drop and refuse nothing for these checks: {', '.join(CHECKS)}",
    )

    add = parser.add_argument_group("filters on training pairs, in words before BPE").add_argument
    for flag, words in (
        ("--min-length", Settings.min_length),
        ("--max-length", Settings.max_length),
    ):
        add(flag, type=int, metavar="N", help=f"of either side (default: {words})")
    add("--max-ratio", type=float, metavar="R", help="longer over shorter side (default: no limit)")


def _given(args: argparse.Namespace, schema: Any) -> dict[str, Any]:
    values = {field.name: getattr(args, field.name, None) for field in dataclasses.fields(schema)}
    return {name: value for name, value in values.items() if value is not None}


def _settings(args: argparse.Namespace) -> Settings:
    from fairseq_advaug.corpus.inheritance import inherited_settings
    from fairseq_advaug.corpus.with_pretrained import pretrained_settings

    given = _given(args, Settings)
    if args.like:
        return dataclasses.replace(inherited_settings(args.like), **given)
    if not (args.source_lang and args.target_lang):
        raise UsageError("name the two languages with -s and -t, such as -s en -t yor")
    if args.pretrained:
        return pretrained_settings(given)
    return Settings(**{"tokenizer": "none"} | given if args.sentencepiece else given)


def run(args: argparse.Namespace) -> None:
    from fairseq_advaug.corpus.prepare import prepare

    files = args.trainpref, args.validpref, args.testpref
    options = FileOptions(**_given(args, FileOptions))
    screening = Screening(**_given(args, Screening))
    texts = monolingual_files(args, (settings := _settings(args)).langs)
    prepare(settings, args.destdir, *files, args.workers, options, args.like, screening, texts)
