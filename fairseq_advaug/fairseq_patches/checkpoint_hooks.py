"""Lets the plugin add to each checkpoint that fairseq writes, and see each that it reads."""

import functools
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from fairseq import checkpoint_utils
from fairseq.trainer import Trainer


def tie_checkpoints_to_tasks(
    key: str, describe: Callable[[Any], Any], check: Callable[[dict[str, Any], str, Any], None]
) -> None:
    """Store `describe(task)` in every checkpoint's extra_state, whatever the task and criterion.

    `check(state, path, task)` then sees each checkpoint that training or generating reads for a
    task, before its weights are loaded. fairseq has no hook for either.
    """
    stock_state, stock_load = Trainer.state_dict, Trainer.load_checkpoint
    stock_read = checkpoint_utils.load_checkpoint_to_cpu
    stock_load_ensemble = checkpoint_utils.load_model_ensemble_and_task
    loading_for: ContextVar[Any] = ContextVar("loading_for", default=None)

    def for_task(task: Any, load: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        token = loading_for.set(task)
        try:
            return load(*args, **kwargs)
        finally:
            loading_for.reset(token)

    @functools.wraps(stock_state)
    def state_dict(trainer: Any) -> dict[str, Any]:
        state = stock_state(trainer)
        state["extra_state"][key] = describe(trainer.task)
        return state

    @functools.wraps(stock_read)
    def load_checkpoint_to_cpu(path: str, *args: Any, **kwargs: Any) -> dict[str, Any]:
        state = stock_read(path, *args, **kwargs)
        if (task := loading_for.get()) is not None:
            check(state, str(path), task)
        return state

    @functools.wraps(stock_load)
    def load_checkpoint(trainer: Any, *args: Any, **kwargs: Any) -> Any:
        return for_task(trainer.task, stock_load, trainer, *args, **kwargs)

    @functools.wraps(stock_load_ensemble)
    def load_model_ensemble_and_task(
        filenames: Any, arg_overrides: Any = None, task: Any = None, *args: Any, **kwargs: Any
    ) -> Any:
        return for_task(task, stock_load_ensemble, filenames, arg_overrides, task, *args, **kwargs)

    Trainer.state_dict, Trainer.load_checkpoint = state_dict, load_checkpoint
    checkpoint_utils.load_checkpoint_to_cpu = load_checkpoint_to_cpu
    checkpoint_utils.load_model_ensemble_and_task = load_model_ensemble_and_task
