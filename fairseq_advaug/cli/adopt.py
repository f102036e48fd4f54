"""Let every command use a folder of fairseq-preprocess, by recording how its text was split."""

import argparse
from pathlib import Path

from fairseq_advaug.corpus.adoption import adopt
from fairseq_advaug.corpus.binary import BinaryFolder
from fairseq_advaug.errors import UsageError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "It adds files to DATA-BIN and changes none of yours."
    add = parser.add_argument
    add("data", type=Path, metavar="DATA-BIN", help="the --destdir of fairseq-preprocess")
    add("-s", "--source-lang", metavar="LANG", help="default: as the files are named")
    add("-t", "--target-lang", metavar="LANG")
    subwords = parser.add_mutually_exclusive_group().add_argument
    for names, maker in (
        (["--bpe-codes"], "subword-nmt or fastBPE"),
        (["--sentencepiece-model", "--sentencepiece"], "SentencePiece"),
    ):
        subwords(
            *names,
            type=Path,
            nargs="+",
            default=[],
            metavar="FILE",
            help=f"from {maker}: one for both sides, or the source's and the target's",
        )
    add(
        "--tokenizer",
        choices=("moses", "none"),
        help="what split the words before that (default: as the data shows)",
    )
    add(
        "--lowercase",
        action=argparse.BooleanOptionalAction,
        help="whether the text was lower-cased (default: as the dictionaries show)",
    )
    for split in ("valid", "test"):
        add(
            f"--{split}pref",
            type=lambda text: text.split(","),
            default=[],
            metavar="PREFIX",
            help="the split's raw text, as for prepare (default: decode the binarised text)",
        )


def _corpus(args: argparse.Namespace) -> BinaryFolder:
    source, target = args.source_lang, args.target_lang
    if source and target:  # A published model often comes with its dictionaries alone.
        return BinaryFolder(args.data, source, target)
    if any(args.data.glob("dict.*.txt")) and not any(args.data.glob("*.idx")):
        raise UsageError(f"{args.data} has only dictionaries; name the pair with -s and -t")
    found = BinaryFolder.find(args.data, source, target)
    is_turned = source == found.target_lang or target == found.source_lang
    return BinaryFolder(args.data, found.target_lang, found.source_lang) if is_turned else found


def run(args: argparse.Namespace) -> None:
    prefixes = {"valid": args.validpref, "test": args.testpref}
    subwords = args.bpe_codes, args.sentencepiece_model
    adopt(_corpus(args), *subwords, args.tokenizer, args.lowercase, prefixes)
