"""Tokenise and segment new text as prepare did, one line out for each line in."""

import argparse

from fairseq_advaug.cli.streams import add_filter_arguments, input_lines, print_lines


def configure(parser: argparse.ArgumentParser) -> None:
    add_filter_arguments(parser, "source")


def run(args: argparse.Namespace) -> None:
    from fairseq_advaug.corpus.codec import Codec
    from fairseq_advaug.corpus.record import Record

    codec = Codec(args.data, args.lang or Record.load(args.data).settings.source_lang)
    print_lines(map(codec.encode, input_lines(args)))
