"""Turn a model's BPE pieces back into text, one line for each sentence."""

import argparse
from collections.abc import Iterable

from fairseq_advaug.cli.streams import add_filter_arguments, input_name, input_pieces, print_lines


def configure(parser: argparse.ArgumentParser) -> None:
    add_filter_arguments(parser, "target")
    parser.add_argument(
        "--generated",
        action="store_true",
        help="the input is the output of fairseq-generate or fairseq-interactive: "
        "take each sentence's best hypothesis, in the order of the corpus",
    )
    parser.add_argument(
        "--tokenized", action="store_true", help="give words as in *.tok.*, for tokenised BLEU"
    )


def run(args: argparse.Namespace) -> None:
    from fairseq_advaug.corpus.codec import Codec
    from fairseq_advaug.corpus.record import Record
    from fairseq_advaug.readers.generated import hypotheses_in_order

    codec = Codec(args.data, args.lang or Record.load(args.data).settings.target_lang)
    lines: Iterable[str] = input_pieces(args)
    if args.generated:
        lines = hypotheses_in_order(lines, input_name(args))
    print_lines(codec.decode(line, detokenize=not args.tokenized) for line in lines)
