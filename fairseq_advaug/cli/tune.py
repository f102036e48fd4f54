"""Search each method's settings with the same budget, and then compare their best."""

import argparse
from functools import partial
from pathlib import Path

from fairseq_advaug.cli.experiment_file import write_down
from fairseq_advaug.cli.experiment_options import add_options, experiment_of
from fairseq_advaug.experiments.experiment import Experiment
from fairseq_advaug.experiments.presets import DEFAULT_SPACE


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the search").add_argument
    add(
        "--space",
        nargs="+",
        metavar="SETTING=VALUES",
        help=f"choices as A,B,C, or a range (default: {' '.join(DEFAULT_SPACE)}, "
        "with lower dropout and rates for a pretrained model)",
    )
    add("--trials", type=int, metavar="N", help=f"for each method (default: {Experiment.trials})")
    add("--trials-at-once", type=int, metavar="N", help="of each method, for --jobs (default: 1)")
    add_options(parser)


def run(args: argparse.Namespace) -> None:
    configure(parser := argparse.ArgumentParser(allow_abbrev=False))
    experiment = experiment_of(args, parser, out=Path("runs/tune"), lenpen=(0.6, 1.0, 1.5, 2.0))

    from fairseq_advaug.experiments.checking import check, check_options
    from fairseq_advaug.experiments.space import space_of
    from fairseq_advaug.experiments.tune import dry_run, tune

    if args.check_options:
        experiment, _, recommendation = check_options(experiment)
        space_of(experiment, recommendation.preset)
    elif args.dry_run:
        print(*dry_run(check(experiment)), sep="\n")
    else:
        print(*tune(check(experiment), partial(write_down, parser)), sep="\n")
