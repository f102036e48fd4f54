"""Train several methods on one corpus, and say which helps. It ends in a report and a bundle."""

import argparse

from fairseq_advaug.cli.experiment_file import write_back
from fairseq_advaug.cli.experiment_options import add_options, experiment_of
from fairseq_advaug.experiments.comparison import compare, describe, get_ready
from fairseq_advaug.experiments.scoring import default_lenpens
from fairseq_advaug.experiments.workshop import Workshop, checked_methods


def configure(parser: argparse.ArgumentParser) -> None:
    add_options(parser)


def run(args: argparse.Namespace) -> None:
    configure(parser := argparse.ArgumentParser(allow_abbrev=False))
    out = experiment_of(args, parser, {}).out
    experiment = experiment_of(args, parser, {"lenpen": default_lenpens(out)})
    if args.check_options:
        checked_methods(experiment)
        return
    if args.dry_run:
        print(describe(experiment))
        return
    shop = Workshop(experiment)
    with shop.locked():
        plan = get_ready(shop, shop.methods)
        write_back(shop.filled_in(), parser)
        compare(shop, plan)
        print(*plan.summary(), sep="\n")
