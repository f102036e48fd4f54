"""Search each method's settings with the same budget, and then compare their best."""

import argparse
from functools import partial
from pathlib import Path

from fairseq_advaug.cli.experiment_file import write_down
from fairseq_advaug.cli.experiment_options import add_group, add_options, experiment_of
from fairseq_advaug.experiments.experiment import TuningOptions


def configure(parser: argparse.ArgumentParser) -> None:
    add_group(parser, "the search", TuningOptions)
    add_options(parser)


def run(args: argparse.Namespace) -> None:
    configure(parser := argparse.ArgumentParser(allow_abbrev=False))
    experiment = experiment_of(args, parser, out=Path("runs/tune"), lenpen=(0.6, 1.0, 1.5, 2.0))

    from fairseq_advaug.experiments.checking import check
    from fairseq_advaug.experiments.tune import dry_run, tune

    if args.dry_run:
        print(*dry_run(check(experiment)), sep="\n")
    else:
        print(*tune(check(experiment), partial(write_down, parser)), sep="\n")
