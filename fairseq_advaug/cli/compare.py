"""Train several methods on one corpus, and say which helps. It ends in a report and a bundle."""

import argparse
from functools import partial

from fairseq_advaug.cli.experiment_file import write_down
from fairseq_advaug.cli.experiment_options import add_options, experiment_of


def configure(parser: argparse.ArgumentParser) -> None:
    add_options(parser)
    parser.add_argument("--check-options", action="store_true", help="only what needs no data")


def run(args: argparse.Namespace) -> None:
    configure(parser := argparse.ArgumentParser(allow_abbrev=False))
    experiment = experiment_of(args, parser)

    from fairseq_advaug.experiments.checking import check, check_options
    from fairseq_advaug.experiments.compare import compare, dry_run

    if args.check_options:
        check_options(experiment)
    elif args.dry_run:
        print(*dry_run(check(experiment)), sep="\n")
    else:
        print(*compare(check(experiment), partial(write_down, parser)), sep="\n")
