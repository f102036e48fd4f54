"""Tells a model whether it is being built for a checkpoint, which fairseq knows but keeps back."""

from contextvars import ContextVar
from typing import Any

from fairseq import models

from fairseq_advaug.fairseq_patches.repairs import around

_for_checkpoint = ContextVar("for_checkpoint", default=False)


def is_for_checkpoint() -> bool:
    return _for_checkpoint.get()


@around(models, "build_model")
def _build_model(stock: Any, cfg: Any, task: Any, from_checkpoint: bool = False) -> Any:
    token = _for_checkpoint.set(from_checkpoint)
    try:
        return stock(cfg, task, from_checkpoint)
    finally:
        _for_checkpoint.reset(token)
