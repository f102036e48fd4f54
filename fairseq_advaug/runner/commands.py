"""Runs the commands of a stage inside its worker, which has paid for their imports already."""

import contextlib
import importlib
import os
import shlex
import sys
from dataclasses import dataclass
from pathlib import Path

from fairseq_advaug.common.files import new_file

# What each command's script on the PATH would call.
ENTRY_POINTS = {
    "fairseq-train": ("fairseq_cli.train", "cli_main"),
    "fairseq-generate": ("fairseq_cli.generate", "cli_main"),
    "fairseq-interactive": ("fairseq_cli.interactive", "cli_main"),
    "fairseq-advaug": ("fairseq_advaug.cli", "main"),
    "sacrebleu": ("sacrebleu.sacrebleu", "main"),
}


class CommandFailed(Exception):
    """The command has said why, in the stage's log."""


@dataclass(frozen=True)
class Command:
    words: tuple[str, ...]
    stdout: Path | None = None  # By default, the stage's log.

    @classmethod
    def of(cls, *words: object, stdout: Path | None = None) -> "Command":
        return cls(tuple(map(str, words)), stdout)

    def __str__(self) -> str:
        target = f" > {shlex.quote(str(self.stdout))}" if self.stdout else ""
        return shlex.join(self.words) + target

    def run(self) -> None:
        module, function = ENTRY_POINTS[self.words[0]]
        entry_point = getattr(importlib.import_module(module), function)
        sys.argv = list(self.words)
        with contextlib.ExitStack() as stack:
            if self.stdout:
                # A copy, since sacrebleu closes the one that it finds.
                descriptor = os.dup(stack.enter_context(new_file(self.stdout)).fileno())
                stream = stack.enter_context(open(descriptor, "w", encoding="utf-8", closefd=False))
                stack.enter_context(contextlib.redirect_stdout(stream))
            try:
                status = entry_point()
            except SystemExit as stop:
                status = stop.code
            if status:
                raise CommandFailed(status)
