"""Tells a model whether it is being built for a checkpoint, which fairseq knows but keeps back."""

import functools
from contextvars import ContextVar
from typing import Any

from fairseq import models

_stock_build = models.build_model
_for_checkpoint = ContextVar("for_checkpoint", default=False)


def is_for_checkpoint() -> bool:
    return _for_checkpoint.get()


@functools.wraps(_stock_build)
def _build_model(cfg: Any, task: Any, from_checkpoint: bool = False) -> Any:
    token = _for_checkpoint.set(from_checkpoint)
    try:
        return _stock_build(cfg, task, from_checkpoint)
    finally:
        _for_checkpoint.reset(token)


models.build_model = _build_model
