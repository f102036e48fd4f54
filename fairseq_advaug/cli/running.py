"""Runs one command, and turns what can go wrong into a line and an exit status."""

import argparse
import contextlib
import logging
import os
import signal
import sys
import warnings
from collections.abc import Callable, Iterator

from fairseq_advaug.errors import UsageError


def run_command(
    name: str, run: Callable[[argparse.Namespace], None], args: argparse.Namespace
) -> int:
    """`name` starts each error, as in `fairseq-advaug translate`."""
    _share_busy_cores()
    try:
        with _messages_on_stderr(), _termination_as_interrupt():
            run(args)
    except UsageError as error:
        return _fail(name, f"error: {error}", 1)
    except BrokenPipeError:
        # The reader, such as `head`, has left. Python would complain again on flushing at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}" if error.filename else error
        return _fail(name, f"error: {cause}", 1)
    except KeyboardInterrupt:
        return _fail(name, "interrupted", 128 + signal.SIGINT)
    return 0


def _share_busy_cores() -> None:
    """After each operation, torch's threads spin for a long while before they sleep.

    Beside other busy programs, they then hold the cores that the thread with work is waiting for.
    This shorter spin costs nothing on a free machine. For training, `busy_cores` does more.
    OpenMP reads this variable when torch is imported, here and in every child process.
    """
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", "10000")


def _fail(name: str, message: str, status: int) -> int:
    print(f"{name}: {message}", file=sys.stderr)
    return status


class _EachFileOnce(logging.Filter):
    """A reader says how it took a file, and `compare` opens that file several times."""

    def __init__(self) -> None:
        super().__init__()
        self.said: set[str] = set()

    def filter(self, record: logging.LogRecord) -> bool:
        if not record.name.startswith("fairseq_advaug.readers."):
            return True
        is_new = record.getMessage() not in self.said
        self.said.add(record.getMessage())
        return is_new


@contextlib.contextmanager
def _messages_on_stderr() -> Iterator[None]:
    """Our log lines and others' warnings, plainly. fairseq's would land among the results."""
    ours = logging.getLogger("fairseq_advaug")
    before = logging.root.handlers, logging.root.level, ours.level
    logging.root.handlers = [handler := logging.StreamHandler(sys.stderr)]
    handler.addFilter(_EachFileOnce())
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
