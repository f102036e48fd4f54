"""The `fairseq-advaug` command. Each subcommand is a module with `configure` and `run`.

Such a module imports torch, fairseq and other slow libraries only within `run`, so that `--help`
and usage errors answer at once.
"""

import argparse
import importlib
import sys
from collections.abc import Sequence
from types import ModuleType

from fairseq_advaug import __version__
from fairseq_advaug.cli.running import run_command

PROGRAM = "fairseq-advaug"
COMMANDS = (
    *("compare", "tune", "prepare", "adopt", "encode", "decode", "train-lm", "add-synthetic"),
    *("preview", "noise", "evaluate", "report", "export", "translate", "doctor"),
)


def main(argv: Sequence[str] | None = None) -> int:
    args = _parse(argv)
    return run_command(f"{PROGRAM} {args.command}", _module(args.command).run, args)


def _module(command: str) -> ModuleType:
    return importlib.import_module(f"{__name__}.{command.replace('-', '_')}")


def _parse(argv: Sequence[str] | None) -> argparse.Namespace:
    words, flags = list(sys.argv[1:] if argv is None else argv), None
    parser = argparse.ArgumentParser(
        prog=PROGRAM, description="What augmented training in fairseq needs, before and after."
    )
    parser.add_argument("--version", action="version", version=f"{PROGRAM} {__version__}")
    subparsers = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name in words[:1] if words and words[0] in COMMANDS else COMMANDS:
        command = _module(name)
        # No abbreviations: they would capture flags that are meant for fairseq.
        subparser = subparsers.add_parser(
            name, help=command.__doc__, description=command.__doc__, allow_abbrev=False
        )
        command.configure(subparser)
    if words[:1] in (["compare"], ["tune"]) and "--" in words:
        words, flags = words[: words.index("--")], words[words.index("--") + 1 :]
    args, unknown = parser.parse_known_args(words)
    if flags is not None:
        args.flags = flags
    if "fairseq_flags" in args:
        args.fairseq_flags = [flag for flag in unknown if flag != "--"]
    elif unknown:
        subparsers.choices[args.command].error(f"unrecognized arguments: {' '.join(unknown)}")
    return args
