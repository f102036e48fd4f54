"""Runs stock fairseq-train for one of our commands."""

import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from fairseq_advaug.errors import UsageError

PLUGIN = Path(__file__).resolve().parents[1]
# An environment variable. If it is 1, training saves checkpoint_last.pt within epochs too.
SAVE_WITHIN_EPOCHS = "ADVAUG_SAVE_WITHIN_EPOCHS"


def fairseq_train(arguments: Sequence[str], purpose: str, quiet: bool = False) -> None:
    """Its log goes to standard output. Of a traceback, only the last line is passed on."""
    # Through our own interpreter, as the fairseq-train on PATH may be another environment's.
    finished = subprocess.run(
        [sys.executable, "-m", "fairseq_cli.train", *arguments],
        stdout=subprocess.DEVNULL if quiet else None,
        stderr=subprocess.PIPE,
        text=True,
        errors="replace",
        check=False,
    )
    if finished.returncode != 0:
        lines = finished.stderr.strip().splitlines() or [f"status {finished.returncode}"]
        # torch reports a full disk as an internal error, after the system's own.
        cause = next((line for line in lines if line.startswith("OSError: ")), lines[-1])
        cause = cause.removeprefix("fairseq_advaug.errors.UsageError: ")
        raise UsageError(f"fairseq-train failed on {purpose}: {cause}")
