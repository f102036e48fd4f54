"""Lets a training's checkpoints inherit from the one that it started from."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

from fairseq.trainer import Trainer


def hand_down(key: str, inherit: Callable[[dict[str, Any], Path, Any], Any]) -> None:
    """Store `inherit(extra_state, path, task)` of the loaded checkpoint in every later one."""
    stock_load, stock_state = Trainer.load_checkpoint, Trainer.state_dict

    @functools.wraps(stock_load)
    def load_checkpoint(trainer: Any, filename: str, *args: Any, **kwargs: Any) -> Any:
        if (extra_state := stock_load(trainer, filename, *args, **kwargs)) is not None:
            vars(trainer)[key] = inherit(extra_state, Path(filename), trainer.task)
        return extra_state

    @functools.wraps(stock_state)
    def state_dict(trainer: Any) -> dict[str, Any]:
        state = stock_state(trainer)
        if vars(trainer).get(key) is not None:
            state["extra_state"][key] = vars(trainer)[key]
        return state

    Trainer.load_checkpoint, Trainer.state_dict = load_checkpoint, state_dict
