"""Real fairseq commands in processes of their own, without paying for the imports each time."""

import logging
import multiprocessing
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import torch._dynamo  # noqa: F401  Each optimiser would import it.
from fairseq_cli import train


def in_fresh_process(function: Callable[..., Any], *arguments: Any) -> Any:
    # The caller must never touch CUDA, which would forbid a fork.
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        return pool.submit(function, *arguments).result()


def fairseq_train(arguments: list[str], log: str | None = None) -> None:
    logging.root.handlers = [logging.FileHandler(log) if log else logging.NullHandler()]
    logging.root.setLevel(logging.INFO)
    logging.captureWarnings(True)
    sys.argv = ["fairseq-train", *arguments, "--distributed-world-size", "1"]
    train.cli_main()
