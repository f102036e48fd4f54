"""Train both causal language models of a binarised parallel folder, by stock fairseq-train."""

import argparse
from pathlib import Path

from fairseq_advaug.cli.monolingual_option import add_monolingual, monolingual_files
from fairseq_advaug.errors import UsageError
from fairseq_advaug.lm.sizes import BIDIRECTIONAL, JOINT, SIZES


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Other flags, after DATA, go to fairseq-train and override the size's settings."
    parser.set_defaults(fairseq_flags=[])
    add = parser.add_argument
    add("data", type=Path, metavar="DATA", help="a folder from prepare or fairseq-preprocess")
    add(
        "--save-dir",
        type=Path,
        required=True,
        metavar="DIR",
        help="gets LANG/checkpoint_best.pt and LANG/dict.txt for each language",
    )
    add("--size", choices=SIZES, default="tiny", help="default: %(default)s")
    add(
        "--bidirectional",
        action="store_const",
        dest="size",
        const=BIDIRECTIONAL,
        help="train instead the source LM that `noise word` needs",
    )
    add("--joint", action="store_true", help=f"train one LM for both languages, in {JOINT}/")
    add_monolingual(
        parser, "more raw text for one LM; may be repeated; DATA must come from prepare"
    )
    add("-s", "--source-lang", metavar="LANG", help="needed only if DATA holds several pairs")
    add("-t", "--target-lang", metavar="LANG")


def run(args: argparse.Namespace) -> None:
    from fairseq_advaug.corpus.binary import BinaryFolder
    from fairseq_advaug.lm.data import LanguageData
    from fairseq_advaug.lm.training import train_lms

    corpus = BinaryFolder.find(args.data, args.source_lang, args.target_lang)
    langs = corpus.langs[:1] if args.size == BIDIRECTIONAL else corpus.langs
    texts = monolingual_files(args, langs)
    if args.joint and args.size == BIDIRECTIONAL:
        raise UsageError("the LM of --bidirectional reads the source alone; leave out --joint")
    groups = [langs] if args.joint else [[lang] for lang in langs]
    languages = [LanguageData(corpus, group, texts) for group in groups]
    train_lms(languages, args.save_dir, args.size, args.fairseq_flags)
