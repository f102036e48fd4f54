"""The mean of several checkpoints of one run."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor

from fairseq_advaug.checkpoints import fingerprints
from fairseq_advaug.checkpoints.fingerprints import SIDES
from fairseq_advaug.checkpoints.reading import State, read_checkpoint
from fairseq_advaug.errors import UsageError


def average(paths: Sequence[Path], ema: bool = False) -> tuple[State, dict[str, Tensor]]:
    """The last checkpoint, and the mean of all their weights in fp32."""
    sums: dict[str, Tensor] = {}
    dictionaries = None  # Their fingerprints, from the first checkpoint that has them.
    for path in paths:
        state = read_checkpoint(path)
        weights = state["extra_state"].get("ema") if ema else state["model"]
        if weights is None:
            raise UsageError(f"{path} holds no EMA; train with --store-ema, or leave out --ema")
        # An EMA's version marks say "old model", for which fairseq would drop the last norm.
        weights = {
            k: state["model"][k] if k.endswith(".version") else v for k, v in weights.items()
        }
        if sums and _shapes(sums) != _shapes(weights):
            raise UsageError(f"{path} is another model than {paths[0]}; average one run")
        own = fingerprints.stored_in(state, str(path))
        dictionaries = dictionaries or own
        if own and dictionaries and any(own.get(s) != dictionaries.get(s) for s in SIDES):
            raise UsageError(
                f"{path} was trained with other dictionaries than {paths[0]}; average one run"
            )
        for key, value in weights.items():
            sums[key] = sums.get(key, 0) + value.double() if value.is_floating_point() else value
    if dictionaries:
        state["extra_state"][fingerprints.KEY] = dictionaries
    means = {k: (v / len(paths)).float() if v.is_floating_point() else v for k, v in sums.items()}
    # Tied tables stay one tensor, which the file then holds once.
    endings = "embed_tokens.weight", "projection.weight", ".rows"
    tables = [key for key in means if key.endswith(endings)]
    for key in tables:
        means[key] = next(means[other] for other in tables if means[other].equal(means[key]))
    return state, means


def _shapes(weights: dict[str, Tensor]) -> dict[str, torch.Size]:
    return {key: value.shape for key, value in weights.items()}
