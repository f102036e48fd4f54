"""Lets the plugin add to each checkpoint that fairseq writes, and see each that it reads."""

from collections.abc import Callable
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from fairseq import checkpoint_utils
from fairseq.trainer import Trainer

from fairseq_advaug.fairseq_patches.repairs import around


def tie_checkpoints_to_tasks(
    key: str, describe: Callable[[Any], Any], check: Callable[[dict[str, Any], str, Any], None]
) -> None:
    """Store `describe(task)` in every checkpoint's extra_state, whatever the task and criterion.

    `check(state, path, task)` then sees each checkpoint that training or generating reads for a
    task, before its weights are loaded. fairseq has no hook for either.
    """
    loading_for: ContextVar[Any] = ContextVar("loading_for", default=None)

    def for_task(task: Any, load: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        token = loading_for.set(task)
        try:
            return load(*args, **kwargs)
        finally:
            loading_for.reset(token)

    _store_in_checkpoints(key, lambda trainer: describe(trainer.task))

    @around(checkpoint_utils, "load_checkpoint_to_cpu")
    def read(stock: Any, path: str, *args: Any, **kwargs: Any) -> dict[str, Any]:
        state = stock(path, *args, **kwargs)
        if (task := loading_for.get()) is not None:
            check(state, str(path), task)
        return state

    @around(Trainer, "load_checkpoint")
    def load(stock: Any, trainer: Any, *args: Any, **kwargs: Any) -> Any:
        return for_task(trainer.task, stock, trainer, *args, **kwargs)

    @around(checkpoint_utils, "load_model_ensemble_and_task")
    def load_ensemble(
        stock: Any,
        filenames: Any,
        arg_overrides: Any = None,
        task: Any = None,
        *args: Any,
        **kwargs: Any,
    ) -> Any:
        return for_task(task, stock, filenames, arg_overrides, task, *args, **kwargs)


def hand_down(key: str, inherit: Callable[[dict[str, Any], Path, Any], Any]) -> None:
    """Store `inherit(extra_state, path, task)` of the loaded checkpoint in every later one."""
    _store_in_checkpoints(key, lambda trainer: vars(trainer).get(key))

    @around(Trainer, "load_checkpoint")
    def load(stock: Any, trainer: Any, filename: str, *args: Any, **kwargs: Any) -> Any:
        if (extra_state := stock(trainer, filename, *args, **kwargs)) is not None:
            vars(trainer)[key] = inherit(extra_state, Path(filename), trainer.task)
        return extra_state


def _store_in_checkpoints(key: str, value_of: Callable[[Trainer], Any]) -> None:
    @around(Trainer, "state_dict")
    def state_dict(stock: Any, trainer: Trainer) -> dict[str, Any]:
        state = stock(trainer)
        if (value := value_of(trainer)) is not None:
            state["extra_state"][key] = value
        return state
