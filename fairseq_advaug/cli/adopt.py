"""Let every command use a folder of fairseq-preprocess, by recording how its text was split."""

import argparse
from pathlib import Path

from fairseq_advaug.cli.prepare import prefixes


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
            type=prefixes,
            action="extend",
            default=[],
            metavar="PREFIX",
            help="the split's raw text, as for prepare (default: decode the binarised text)",
        )


def run(args: argparse.Namespace) -> None:
    from fairseq_advaug.corpus.adoption import adopt, pair_to_adopt

    corpus = pair_to_adopt(args.data, args.source_lang, args.target_lang)
    raw = {"valid": args.validpref, "test": args.testpref}
    adopt(corpus, args.bpe_codes, args.sentencepiece_model, args.tokenizer, args.lowercase, raw)
