"""The `fairseq-advaug` command. Each subcommand is a module with `configure` and `run`."""

import argparse
import contextlib
import logging
import os
import signal
import sys
import warnings
from collections.abc import Iterator, Sequence

from fairseq_advaug.cli import (
    add_synthetic,
    adopt,
    compare,
    decode,
    doctor,
    encode,
    evaluate,
    export,
    noise,
    prepare,
    preview,
    report,
    train_lm,
    translate,
    tune,
)
from fairseq_advaug.errors import UsageError

PROGRAM = "fairseq-advaug"
COMMANDS = {
    "compare": compare,
    "tune": tune,
    "prepare": prepare,
    "adopt": adopt,
    "encode": encode,
    "decode": decode,
    "train-lm": train_lm,
    "add-synthetic": add_synthetic,
    "preview": preview,
    "noise": noise,
    "evaluate": evaluate,
    "report": report,
    "export": export,
    "translate": translate,
    "doctor": doctor,
}


def main(argv: Sequence[str] | None = None) -> int:
    args = _parse(argv)
    try:
        with _messages_on_stderr(), _termination_as_interrupt():
            COMMANDS[args.command].run(args)
    except UsageError as error:
        return _fail(args, f"error: {error}", 1)
    except BrokenPipeError:
        # The reader, such as `head`, has left. Python would complain again on flushing at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}" if error.filename else error
        return _fail(args, f"error: {cause}", 1)
    except KeyboardInterrupt:
        return _fail(args, "interrupted", 128 + signal.SIGINT)
    return 0


def _parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog=PROGRAM, description="What augmented training in fairseq needs, before and after."
    )
    subparsers = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, command in COMMANDS.items():
        # No abbreviations: they would capture flags that are meant for fairseq.
        subparser = subparsers.add_parser(
            name, help=command.__doc__, description=command.__doc__, allow_abbrev=False
        )
        command.configure(subparser)
    words, flags = list(sys.argv[1:] if argv is None else argv), None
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


def _fail(args: argparse.Namespace, message: str, status: int) -> int:
    print(f"{PROGRAM} {args.command}: {message}", file=sys.stderr)
    return status


@contextlib.contextmanager
def _messages_on_stderr() -> Iterator[None]:
    """Our log lines and others' warnings, plainly. fairseq's would land among the results."""
    ours = logging.getLogger("fairseq_advaug")
    before = logging.root.handlers, logging.root.level, ours.level
    logging.root.handlers = [logging.StreamHandler(sys.stderr)]
    logging.root.setLevel(logging.WARNING)
    ours.setLevel(logging.INFO)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "'pin_memory' argument")  # fairseq always sets it.
            warnings.filterwarnings(
                "ignore", "Support for mismatched key_padding_mask"
            )  # Likewise.
            yield
    finally:
        logging.root.handlers = before[0]
        logging.root.setLevel(before[1])
        ours.setLevel(before[2])


@contextlib.contextmanager
def _termination_as_interrupt() -> Iterator[None]:
    """Let a scheduler's SIGTERM remove scratch files and stop child processes, as Ctrl-C does."""
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)
