"""Shares in the training log, kept as flat sums so that fairseq can add them over ranks."""

from collections.abc import Iterable
from typing import Any

from fairseq.logging import metrics
from torch import Tensor

Logs = dict[str, Any]


def add(logs: Logs, key: str, value: Tensor | float) -> None:
    value = value.detach() if isinstance(value, Tensor) else value
    logs[key] = logs[key] + value if key in logs else value


def add_share(logs: Logs, name: str, part: Tensor | float, whole: Tensor | float) -> None:
    add(logs, f"{name}_part", part)
    add(logs, f"{name}_whole", whole)


def total(outputs: Iterable[Logs], key: str) -> float:
    return float(sum(logs.get(key, 0) for logs in outputs))


def report_share(outputs: list[Logs], name: str) -> None:
    whole = total(outputs, f"{name}_whole")
    if whole > 0:
        metrics.log_scalar(name, total(outputs, f"{name}_part") / whole, whole, round=3)
