"""Loading, copying and starting from checkpoints."""

import argparse
import collections
import functools
import inspect
import io
import pickle
from collections.abc import Callable
from typing import Any

import numpy as np
import omegaconf
import torch
from fairseq import checkpoint_utils
from fairseq.distributed.utils import _TensorPlaceholder
from fairseq.file_io import PathManager
from fairseq.trainer import Trainer

from fairseq_advaug.fairseq_patches.repairs import around, raises, repair


def _numpy_value_types() -> list[Any]:
    """What `--eval-bleu` leaves in the saved meters: numeric arrays and scalars."""
    rebuilders: list[Any] = [np.zeros(1).__reduce__()[0], np.float64(0).__reduce__()[0]]
    numeric_codes = "?" + np.typecodes["AllInteger"] + np.typecodes["Float"]
    return [
        np.ndarray,
        np.dtype,
        *{type(np.dtype(code)) for code in numeric_codes},
        # numpy 2 renamed the module, and a checkpoint may come from either side of that.
        *[
            (rebuild, f"numpy.{core}.multiarray.{rebuild.__name__}")
            for rebuild in rebuilders
            for core in ("core", "_core")
        ],
    ]


def _broadcast_types() -> list[Any]:
    """What rank 0 sends the others on resuming: the loaded config, and stand-ins for tensors."""
    return [
        _TensorPlaceholder,
        omegaconf.DictConfig,
        omegaconf.ListConfig,
        omegaconf.AnyNode,
        omegaconf.base.Metadata,
        omegaconf.base.ContainerMetadata,
        collections.defaultdict,
        (Any, "typing.Any"),
        dict,
        list,
        int,
    ]


@repair("checkpoint-loading", "torch's safe loader refuses fairseq's own checkpoints")
def _allow_checkpoint_types() -> bool:
    contents = [argparse.Namespace(), np.zeros(1), _TensorPlaceholder(0)]
    saved = io.BytesIO()
    torch.save(contents, saved)
    saved.seek(0)
    if not raises(pickle.UnpicklingError, lambda: torch.load(saved, weights_only=True)):
        return False
    torch.serialization.add_safe_globals(
        [argparse.Namespace, *_numpy_value_types(), *_broadcast_types()]
    )
    return True


@repair("checkpoint-copies", "a run killed while it copies a checkpoint leaves half a last one")
def _copy_checkpoints_whole() -> bool:
    stock_copy = PathManager.copy
    if "PathManager.copy(" not in inspect.getsource(checkpoint_utils.save_checkpoint):
        return False

    def copy(src_path: str, dst_path: str, overwrite: bool = False) -> Any:
        if not (overwrite and dst_path.endswith(".pt") and PathManager.supports_rename(dst_path)):
            return stock_copy(src_path, dst_path, overwrite)
        result = stock_copy(src_path, f"{dst_path}.tmp", overwrite)
        PathManager.rename(f"{dst_path}.tmp", dst_path)
        return result

    PathManager.copy = staticmethod(copy)
    return True


@repair("ema-start", "--store-ema crashes on loading a checkpoint that has no EMA")
def _start_missing_ema_from_model() -> bool:
    # It deletes the weights to save memory, and then starts the EMA from them.
    source = inspect.getsource(Trainer.load_checkpoint)
    if 'state["model"]' not in source.partition('del state["model"]')[2]:
        return False

    def read_with_ema(read: Callable[..., Any], *args: Any, **kwargs: Any) -> dict[str, Any]:
        state = read(*args, **kwargs)
        state["extra_state"].setdefault("ema", state["model"])
        return state

    @around(Trainer, "load_checkpoint")
    def load_checkpoint(stock: Any, trainer: Any, *args: Any, **kwargs: Any) -> Any:
        if not trainer.cfg.ema.store_ema:
            return stock(trainer, *args, **kwargs)
        usual_read = checkpoint_utils.load_checkpoint_to_cpu
        checkpoint_utils.load_checkpoint_to_cpu = functools.partial(read_with_ema, usual_read)
        try:
            return stock(trainer, *args, **kwargs)
        finally:
            checkpoint_utils.load_checkpoint_to_cpu = usual_read

    return True
