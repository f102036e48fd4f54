"""The options that `compare` and `tune` share. An experiment file has the same ones as keys."""

import argparse
from dataclasses import fields
from pathlib import Path
from typing import Any

from fairseq_advaug.cli import prepare
from fairseq_advaug.cli.experiment_file import own_folder, read_options
from fairseq_advaug.errors import UsageError
from fairseq_advaug.experiments import presets
from fairseq_advaug.experiments.experiment import DEFAULT_PIECES, Experiment, option
from fairseq_advaug.experiments.flags import as_words, parse_flags, same_values
from fairseq_advaug.runner.resources import EXECUTORS

_OWN = {entry.name for entry in fields(Experiment)}
_OF_THE_COMMAND = ("command", "config", "dry_run", "check_options")
# An option replaces a file's rivals of it too, as --epochs replaces the file's `updates`.
_RIVALS = [
    [{"epochs"}, {"updates"}],
    [{"data"}, {"trainpref"}, {"source_file", "target_file"}],
    [{"pieces"}, {"bpe_merges"}, {"sentencepiece"}, {"pretrained"}, {"start"}],
]
# Flags of fairseq-train that say what an option says.
_AS_OPTIONS = {"max-epoch": ("epochs", int), "user-dir": ("user_dir", Path)}


def _listed(text: str) -> list[str]:
    return [each.strip() for each in text.split(",") if each.strip()]


def _numbers(text: str) -> list[float]:
    return [float(each) for each in text.split(",")]


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Flags after -- go to fairseq-train, for every translation model."
    parser.set_defaults(flags=None)
    add = parser.add_argument
    add("--config", type=Path, metavar="FILE", help="YAML with these options; yours override it")
    add("--out", type=Path, metavar="FOLDER", help="a rerun skips what is finished there")
    add("--dry-run", action="store_true", help="check the plan, and print its stock commands")
    add("--check-options", action="store_true", help="check only what needs no data, and stop")

    add = parser.add_argument_group("data", "A set that you do not give is held out.").add_argument
    add("-s", "--source-lang", metavar="LANG", help="such as en, yor or pt_BR")
    add("-t", "--target-lang", metavar="LANG")
    add("--trainpref", metavar="PREFIX", help="PREFIX.LANG, or a TSV, CSV, JSON Lines or TMX file")
    add("--validpref", type=prepare.prefixes, action="extend", metavar="PREFIX")
    add(
        "--testpref",
        type=prepare.prefixes,
        action="extend",
        metavar="PREFIX",
        help="or several, with commas",
    )
    for flag in ("--source-file", "--target-file"):
        add(flag, type=Path, metavar="FILE", help="in place of --trainpref")
    add("--data", type=Path, metavar="FOLDER", help="a prepared folder, in place of raw text")
    add(
        "--test",
        nargs="+",
        action="append",
        metavar=("NAME", "FILE"),
        help="a test set's name, its source and its references; may be repeated",
    )
    add(
        "--pieces",
        type=int,
        metavar="N",
        help="joint BPE merges, or SentencePiece's pieces if a side has no spaces "
        f"(default: {DEFAULT_PIECES})",
    )
    prepare.add_text_options(parser)

    add = parser.add_argument_group("training").add_argument
    add(
        "--method",
        type=_listed,
        metavar="NAME[@SETTING=VALUE],...",
        help=f"the baseline first, of {', '.join([presets.RECOMMENDED, *presets.PRESETS])}, and "
        "any term or augmentation; + joins them (default: baseline,recommended)",
    )
    small = ",".join(map("=".join, presets.SHARED_ON_SMALL_CORPUS.items()))
    add(
        "--shared-settings",
        type=_listed,
        metavar="SETTING=VALUE,...",
        help=f"what every method starts from, or none (default: {small} from scratch on up to "
        f"{presets.MOST_PAIRS_OF_SMALL_CORPUS:,} pairs, and else one stage without averaging)",
    )
    add("--from", dest="start", type=Path, metavar="BUNDLE", help="train this model further")
    add("--seeds", type=int, metavar="N", help="runs of each method (default: 1)")
    add("--size", choices=presets.SIZES, help=f"default: {Experiment.size}")
    add(
        "--epochs",
        type=int,
        metavar="N",
        help=f"default: {presets.Size.epochs}, or {presets.FINE_TUNING.epochs} for a trained model",
    )
    add("--updates", type=int, metavar="N", help="in place of --epochs")
    add("--lm-epochs", type=int, metavar="N", help=f"at most (default: {Experiment.lm_epochs})")
    add(
        "--half-life-runs",
        type=float,
        metavar="X",
        help=f"the curriculum's half-life, in run lengths (default: {Experiment.half_life_runs})",
    )
    add("--user-dir", type=Path, metavar="FOLDER", help="a package with methods of your own")
    add("--default-flags", type=str.split, metavar="FLAGS", help="as after --, but presets win")
    add("--idle-flags", choices=["refuse", "warn"], help="of flags after -- that change no method")

    add = parser.add_argument_group("back-translation").add_argument
    add(
        "--monolingual",
        type=Path,
        nargs="+",
        action="extend",
        metavar="FILE",
        help="raw text in the target language",
    )
    add("--generation", choices=presets.GENERATIONS, help="default: beam+noise")
    add("--upsample", type=int, metavar="N", help="how often an epoch has a real pair (default: 1)")
    add("--tag", metavar="SYMBOL", help="starts each synthetic source, such as '<BT>'")
    add("--shard-lines", type=int, metavar="N", help="lines of one job (default: 10000)")
    add("--reverse-epochs", type=int, metavar="N", help="of the reverse model (default: 30)")

    add = parser.add_argument_group("scores").add_argument
    add("--metric", metavar="NAME", help=f"picks the winner (default: {Experiment.metric})")
    add("--beam", type=int, metavar="N", help=f"default: {Experiment.beam}")
    add("--lenpen", type=_numbers, metavar="X,...", help="each run takes its best on validation")
    add(
        "--noise",
        type=_listed,
        metavar="KIND:RATE,...",
        help=f"noisy test sets, or none (default: {','.join(presets.STANDARD_NOISE)})",
    )
    add("--keyboard", metavar="NAME_OR_FILE", help="of the typos (default: the source language's)")
    add("--misspellings", type=Path, metavar="FILE", help="for --noise misspell:RATE")
    add("--min-letters", type=int, metavar="N", help="--noise puts no typo in a shorter word")
    add(
        "--stock-bleu",
        action="store_const",
        const=True,
        help="also print each run's tokenised BLEU from fairseq-generate, at length penalty 1",
    )
    add(
        "--validate-only",
        action="store_const",
        const=True,
        help="print the scores on validation, and leave the test set unseen",
    )

    add = parser.add_argument_group("machines").add_argument
    add("--executor", choices=EXECUTORS, help="default: local")
    add("--jobs", type=int, metavar="N", help="stages at once (default: 1, or 16 on Slurm)")
    add("--threads", type=int, metavar="N", help="of each (default: its share, or 1 on Slurm)")
    add("--gpus", type=int, metavar="N", help="of each (default: its share, or 1 on Slurm)")
    add("--slurm", nargs="+", metavar="NAME=VALUE", help="sbatch's options, as partition=gpu")
    add(
        "--fp32",
        action="store_const",
        const=True,
        help="in place of fp16 on a GPU, and of bf16 on a CPU that has it",
    )


def _given(args: argparse.Namespace) -> dict[str, Any]:
    given = {k: v for k, v in vars(args).items() if v is not None and k not in _OF_THE_COMMAND}
    if "flags" not in given:
        return given
    flags = parse_flags(given["flags"])
    for flag, (name, kind) in {**_AS_OPTIONS, "max-update": ("updates", int)}.items():
        if flag not in flags:
            continue
        if name in given and not same_values([str(given[name])], flags[flag]):
            raise UsageError(f"{option(name)} and --{flag} have different values; give one")
        try:
            (value,) = map(kind, flags[flag])
        except ValueError:
            raise UsageError(f"--{flag} takes one value, not '{' '.join(flags[flag])}'") from None
        given |= {name: value} if flag in _AS_OPTIONS else {}
    return given | {"flags": as_words({k: v for k, v in flags.items() if k not in _AS_OPTIONS})}


def experiment_of(
    args: argparse.Namespace, parser: argparse.ArgumentParser, **defaults: Any
) -> Experiment:
    """`parser` is the command's own, by which a file's keys are read."""
    typed = _given(args)
    stored = _given(read_options(args.config, parser)) if args.config else {}
    for rivals in _RIVALS:
        if any(names & typed.keys() for names in rivals):
            replaced = set().union(*(names for names in rivals if not names & typed.keys()))
            stored = {name: value for name, value in stored.items() if name not in replaced}
    if args.config and "out" not in typed:
        stored |= own_folder(args.config, stored.get("out"))
    options = defaults | stored | typed
    if (cap := parse_flags(options.get("flags", ())).get("max-update")) and "epochs" not in options:
        options["updates"] = int(cap[0])
    own: dict[str, Any] = {
        k: tuple(v) if isinstance(v, list) else v for k, v in options.items() if k in _OWN
    }
    of_prepare = {name: value for name, value in options.items() if name not in _OWN}
    return Experiment(**own, prepare=of_prepare, typed=frozenset(typed))
