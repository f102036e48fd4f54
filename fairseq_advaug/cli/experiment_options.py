"""The options that `compare` and `tune` share. An experiment file has the same ones as keys."""

import argparse
from dataclasses import fields
from pathlib import Path
from typing import Any, get_args

from fairseq_advaug.cli import prepare
from fairseq_advaug.cli.experiment_file import options_in_file, own_folder
from fairseq_advaug.errors import UsageError
from fairseq_advaug.experiments import experiment
from fairseq_advaug.experiments.experiment import Experiment, dashed
from fairseq_advaug.experiments.flags import as_words, parse_flags, same_values

_PARSING: dict[Any, dict[str, Any]] = {
    bool: {"action": "store_const", "const": True},
    int: {"type": int, "metavar": "N"},
    float: {"type": float},
    Path: {"type": Path},
}
_SPELLINGS = {
    "source_lang": ["-s", "--source-lang"],
    "target_lang": ["-t", "--target-lang"],
    "start": ["--from"],
}
_OWN = {entry.name for entry in fields(Experiment)}
_OF_THE_COMMAND = ("command", "config", "dry_run", "check_options")
# An option replaces a file's rivals of it too, as --epochs replaces the file's `updates`.
_RIVALS = [
    [{"epochs"}, {"updates"}],
    [{"data"}, {"trainpref"}, {"source_file", "target_file"}],
    [{"pieces"}, {"bpe_merges"}, {"sentencepiece"}, {"pretrained"}, {"start"}],
]
# Dropping one of these would train from scratch in silence, so a clash is left to be refused.
_STARTING_MODELS = {"pretrained", "start"}
# Flags of fairseq-train that say what an option says.
_AS_OPTIONS = {"max-epoch": ("epochs", int), "user-dir": ("user_dir", Path)}


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Flags after -- go to fairseq-train, for every translation model."
    parser.set_defaults(flags=None)
    add = parser.add_argument
    add("--config", type=Path, metavar="FILE", help="YAML with these options; yours override it")
    add("--out", type=Path, metavar="FOLDER", help="a rerun skips what is finished there")
    add("--dry-run", action="store_true", help="check the plan, and print its stock commands")
    add_group(parser, "data", experiment.DataOptions)
    prepare.add_text_options(parser)
    add_group(parser, "training", experiment.TrainingOptions)
    add_group(parser, "back-translation", experiment.BackTranslationOptions)
    add_group(parser, "scores", experiment.ScoringOptions)
    add_group(parser, "machines", experiment.MachineOptions)


def add_group(parser: argparse.ArgumentParser, title: str, options: type) -> None:
    """The parser gets no defaults, so that a file's value counts unless the option is typed."""
    group = parser.add_argument_group(title)
    for entry in (each for each in fields(options) if each.metadata):
        kind = next(iter(get_args(entry.type)), entry.type)  # Of `int | None`, or of a sequence.
        given = {key: value for key, value in entry.metadata.items() if value is not None}
        if isinstance(entry.default, int | float | str) and kind is not bool:
            given["help"] += f" (default: {entry.default})"
        flags = _SPELLINGS.get(entry.name, [dashed(entry.name)])
        group.add_argument(*flags, dest=entry.name, **_PARSING.get(kind, {}) | given)


def _given(args: argparse.Namespace) -> dict[str, Any]:
    given = {k: v for k, v in vars(args).items() if v is not None and k not in _OF_THE_COMMAND}
    if "flags" not in given:
        return given
    flags = parse_flags(given["flags"])
    for flag, (name, kind) in {**_AS_OPTIONS, "max-update": ("updates", int)}.items():
        if flag not in flags:
            continue
        if name in given and not same_values([str(given[name])], flags[flag]):
            raise UsageError(f"{dashed(name)} and --{flag} have different values; give one")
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
    stored = _given(options_in_file(args.config, parser)) if args.config else {}
    for rivals in _RIVALS:
        if any(names & typed.keys() for names in rivals):
            replaced = set().union(*(names for names in rivals if not names & typed.keys()))
            replaced -= _STARTING_MODELS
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
