"""The end-of-epoch lines of a fairseq log, in its simple or its JSON format."""

import contextlib
import json
import math
import re
from pathlib import Path

LOG_NAME = "train.log"
_WORSE_THAN_GUESSING = 20  # Bits a token, for any vocabulary of up to a million pieces.

Curves = dict[str, list[dict[str, float]]]


def _entry(line: str) -> tuple[str, dict[str, str]] | None:
    if match := re.search(r'\{"epoch": \d+, "(train|valid)_.*\}$', line):
        with contextlib.suppress(ValueError):  # A killed run leaves half a line.
            fields = json.loads(match[0]).items()
            return match[1], {key.removeprefix(f"{match[1]}_"): value for key, value in fields}
    if match := re.search(r"epoch \d+ \| (valid on 'valid' subset \| )?(loss .*)", line):
        pairs = (field.partition(" ")[::2] for field in match[2].split(" | "))
        return "valid" if match[1] else "train", dict(pairs)
    return None


def read_curves(path: Path) -> Curves:
    """For `train` and `valid`, the finite numbers of each report, in the order of updates."""
    reports: dict[str, dict[float, dict[str, float]]] = {"train": {}, "valid": {}}
    with path.open(encoding="utf-8", errors="replace") as lines:
        for kind, fields in filter(None, map(_entry, map(str.strip, lines))):
            numbers = {}
            for key, value in fields.items():
                with contextlib.suppress(ValueError, TypeError):
                    if math.isfinite(float(value)):
                        numbers[key] = float(value)
            if "num_updates" in numbers:
                reports[kind][numbers["num_updates"]] = numbers  # A resumed run's line wins.
    return {kind: [found[update] for update in sorted(found)] for kind, found in reports.items()}


def has_diverged(curves: Curves) -> bool:
    """Whether the loss ended as NaN, or much further above its lowest than overfitting takes it."""
    for kind, rows in curves.items():
        if kind == "valid" and rows and "loss" not in rows[-1]:  # It was not finite.
            return True
        losses = [row.get("nll_loss", row["loss"]) for row in rows if "loss" in row]
        if losses and losses[-1] > min(2 * min(losses) + 1, _WORSE_THAN_GUESSING):
            return True
    return False
