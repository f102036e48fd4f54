"""Search each method's settings with the same budget, and then compare their best."""

import argparse
from pathlib import Path

from fairseq_advaug.cli.experiment_file import write_back
from fairseq_advaug.cli.experiment_options import add_options, experiment_of
from fairseq_advaug.experiments.comparison import describe
from fairseq_advaug.experiments.space import DEFAULT_SPACE, default_space
from fairseq_advaug.experiments.tuning import DEFAULT_LENPENS, DEFAULT_TRIALS, Study
from fairseq_advaug.experiments.workshop import Workshop, checked_methods

_DEFAULTS = {
    "out": Path("runs/tune"),
    "trials": DEFAULT_TRIALS,
    "trials_at_once": 1,
    "lenpen": DEFAULT_LENPENS,
}


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the search").add_argument
    add(
        "--space",
        nargs="+",
        metavar="SETTING=VALUES",
        help=f"choices as A,B,C, or a range (default: {' '.join(DEFAULT_SPACE)}, "
        "with lower dropout and rates for a pretrained model)",
    )
    add("--trials", type=int, metavar="N", help=f"for each method (default: {DEFAULT_TRIALS})")
    add("--trials-at-once", type=int, metavar="N", help="of each method, for --jobs (default: 1)")
    add_options(parser)


def run(args: argparse.Namespace) -> None:
    configure(parser := argparse.ArgumentParser(allow_abbrev=False))
    experiment = experiment_of(args, parser, _DEFAULTS)
    experiment.space = experiment.space or default_space(experiment)
    if args.check_options:
        checked_methods(experiment)
        return
    study = Study(shop := Workshop(experiment))
    if args.dry_run:
        print(study.describe(), describe(experiment), sep="\n")
        return
    with shop.locked():
        study.get_ready()
        write_back(shop.filled_in(), parser)
        print(*study.run().summary(), sep="\n")
