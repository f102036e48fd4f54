"""Every repair that the plugin makes to fairseq, each with its reason.

Three builds of fairseq share two version numbers and differ in their faults. So each repair first
probes for its fault, changes nothing where it is absent, and returns whether it acted.

`--user-dir` is imported after fairseq's commands have bound their own names, so the repairs replace
only what fairseq looks up at call time: methods, and functions that it reaches through a module.
"""

import argparse
import collections
import contextlib
import functools
import inspect
import io
import logging
import os
import pickle
import sys
import types
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest import mock

import hydra
import numpy as np
import omegaconf
import torch


@contextlib.contextmanager
def _root_logger_left_alone() -> Iterator[None]:
    """Disarm `logging.basicConfig`, which some of fairseq's modules call when imported."""
    placeholder = logging.NullHandler()
    logging.root.addHandler(placeholder)
    try:
        yield
    finally:
        logging.root.removeHandler(placeholder)


with _root_logger_left_alone():
    from fairseq import checkpoint_utils, utils
    from fairseq.data import FairseqDataset, bucket_pad_length_dataset, data_utils
    from fairseq.data.indexed_dataset import MMapIndexedDataset
    from fairseq.distributed.utils import _TensorPlaceholder
    from fairseq.file_io import PathManager
    from fairseq.modules.transformer_layer import TransformerEncoderLayerBase
    from fairseq.tasks import FairseqTask, translation
    from fairseq.tasks.translation_from_pretrained_bart import TranslationFromPretrainedBARTTask
    from fairseq.trainer import Trainer

__all__ = ["Repair", "active_repairs", "apply", "tie_checkpoints_to_tasks"]


@dataclass(frozen=True)
class Repair:
    """A fault of the installed fairseq that the plugin has mended in this process."""

    name: str
    fault: str


_Mend = Callable[[], bool]
_pending: dict[Repair, _Mend] = {}
_active: list[Repair] = []


def apply() -> None:
    """Mend the faults that the installed fairseq has. A second call does nothing."""
    for repair, mend in list(_pending.items()):
        if mend():
            _active.append(repair)
        del _pending[repair]


def active_repairs() -> list[Repair]:
    """The repairs that `apply` found necessary."""
    return list(_active)


def _repair(name: str, fault: str) -> Callable[[_Mend], _Mend]:
    def register(mend: _Mend) -> _Mend:
        _pending[Repair(name, fault)] = mend
        return mend

    return register


@contextlib.contextmanager
def _probing() -> Iterator[None]:
    """Keep the log lines and warnings of a probe out of the user's output."""
    disabled_up_to = logging.root.manager.disable
    logging.disable(logging.CRITICAL)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    finally:
        logging.disable(disabled_up_to)


def _raises(errors: type[Exception] | tuple[type[Exception], ...], call: Callable[[], Any]) -> bool:
    try:
        with _probing():
            call()
    except errors:
        return True
    return False


# Checkpoints


@_repair("checkpoint-loading", "torch's safe loader refuses fairseq's own checkpoints")
def _allow_checkpoint_types() -> bool:
    contents = [argparse.Namespace(), np.zeros(1), _TensorPlaceholder(0)]
    saved = io.BytesIO()
    torch.save(contents, saved)
    saved.seek(0)
    if not _raises(pickle.UnpicklingError, lambda: torch.load(saved)):
        return False
    torch.serialization.add_safe_globals(
        [argparse.Namespace, *_numpy_value_types(), *_broadcast_types()]
    )
    return True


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


@_repair("checkpoint-copies", "a run killed while it copies a checkpoint leaves half a last one")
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


@_repair("ema-start", "--store-ema crashes on loading a checkpoint that has no EMA")
def _start_missing_ema_from_model() -> bool:
    stock_load, stock_read = Trainer.load_checkpoint, checkpoint_utils.load_checkpoint_to_cpu
    # It deletes the weights to save memory, and then starts the EMA from them.
    if 'state["model"]' not in inspect.getsource(stock_load).partition('del state["model"]')[2]:
        return False

    def read_with_ema(*args: Any, **kwargs: Any) -> dict[str, Any]:
        state = stock_read(*args, **kwargs)
        state["extra_state"].setdefault("ema", state["model"])
        return state

    @functools.wraps(stock_load)
    def load_checkpoint(trainer: Any, *args: Any, **kwargs: Any) -> Any:
        if not trainer.cfg.ema.store_ema:
            return stock_load(trainer, *args, **kwargs)
        with mock.patch.object(checkpoint_utils, "load_checkpoint_to_cpu", read_with_ema):
            return stock_load(trainer, *args, **kwargs)

    Trainer.load_checkpoint = load_checkpoint
    return True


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


# Tasks


@_repair("mbart-task", "translation_from_pretrained_bart reads settings that it never stores")
def _give_mbart_task_its_args() -> bool:
    task = TranslationFromPretrainedBARTTask
    if hasattr(task, "args") or "args" in task.__init__.__code__.co_names:
        return False
    task.args = property(lambda self: self.cfg)
    return True


@_repair("split-parts", "data with a train1 crashes unless --upsample-primary is given")
def _count_primary_part_once() -> bool:
    stock_load = translation.load_langpair_dataset
    if translation.TranslationConfig.upsample_primary > 0:
        return False

    @functools.wraps(stock_load)
    def load_langpair_dataset(*args: Any, upsample_primary: int = 1, **kwargs: Any) -> Any:
        times = 1 if upsample_primary < 0 else upsample_primary
        return stock_load(*args, upsample_primary=times, **kwargs)

    translation.load_langpair_dataset = load_langpair_dataset
    return True


# The fused encoder layer of PyPI's 0.12.2

_FUSED_PARAMETERS = tuple(
    f"{layer}_{kind}"
    for layer in ("in_proj", "out_proj", "fc1", "fc2")
    for kind in ("weight", "bias")
)


@_repair(
    "fused-encoder",
    "a loaded encoder takes a fused path that fails on padding and has no derivative, "
    "and its unused parameters break DDP",
)
def _remove_fused_encoder_path() -> bool:
    stock_init = TransformerEncoderLayerBase.__init__
    if "can_use_fastpath" not in stock_init.__code__.co_names:
        return False

    @functools.wraps(stock_init)
    def init(self: Any, *args: Any, **kwargs: Any) -> None:
        stock_init(self, *args, **kwargs)
        self.can_use_fastpath = False
        for name in _FUSED_PARAMETERS:
            delattr(self, name)
            setattr(self, name, torch.empty(0))  # TorchScript still compiles the dead branch.

    TransformerEncoderLayerBase.__init__ = init
    # This override only fills the fused parameters and switches their path on.
    del TransformerEncoderLayerBase._load_from_state_dict
    return True


@_repair(
    "fused-encoder-checkpoints",
    "a checkpoint from PyPI's 0.12.2 has eight unused parameters in each encoder layer",
)
def _ignore_fused_parameters_in_checkpoints() -> bool:
    stock_upgrade = TransformerEncoderLayerBase.upgrade_state_dict_named
    state = {f"layer.{parameter}": None for parameter in _FUSED_PARAMETERS}
    stock_upgrade(None, state, "layer")
    if not state:
        return False

    @functools.wraps(stock_upgrade)
    def upgrade_state_dict_named(self: Any, state_dict: dict[str, Any], name: str) -> None:
        stock_upgrade(self, state_dict, name)
        for parameter in _FUSED_PARAMETERS:
            state_dict.pop(f"{name}.{parameter}", None)

    TransformerEncoderLayerBase.upgrade_state_dict_named = upgrade_state_dict_named
    return True


# --user-dir


@_repair("user-dir", "--user-dir rejects a package that is already imported under another path")
def _recognise_this_package_as_user_dir() -> bool:
    stock_import = utils.import_user_module
    already_imported = argparse.Namespace(user_dir="importlib")
    if not _raises((FileNotFoundError, ImportError), lambda: stock_import(already_imported)):
        return False
    package = Path(__file__).resolve().parent

    @functools.wraps(stock_import)
    def import_user_module(args: Any) -> None:
        user_dir = getattr(args, "user_dir", None)
        if user_dir is None:
            return
        if Path(user_dir) != Path(package.name) and Path(user_dir).resolve() != package:
            stock_import(args)

    utils.import_user_module = import_user_module
    return True


# Current numpy


@_repair("numpy-compat", "--sample-break-mode eos and --num-batch-buckets need np.compat")
def _restore_numpy_compat() -> bool:
    if not _raises(AttributeError, lambda: getattr(np, "compat").long):  # noqa: B009
        return False
    vars(np)["compat"] = types.SimpleNamespace(long=int)
    return True


@_repair("length-buckets", "--num-batch-buckets passes np.percentile a keyword that it has lost")
def _replace_get_buckets() -> bool:
    if not _raises(TypeError, lambda: data_utils.get_buckets(np.arange(4), 2)):
        return False

    def get_buckets(sizes: np.ndarray, num_buckets: int) -> np.ndarray:
        upper_edges = np.linspace(0, 100, num_buckets + 1)[1:]
        return np.unique(np.percentile(sizes, upper_edges, method="lower"))

    data_utils.get_buckets = bucket_pad_length_dataset.get_buckets = get_buckets
    return True


@_repair("index-offsets", "binarising with several workers overflows the offsets past 2 GiB")
def _widen_index_offsets() -> bool:
    stock_writer = MMapIndexedDataset.Index.writer
    # Merging the workers' files yields int32 sizes, which numpy 2 no longer widens in a sum.
    sizes = np.array([2**30, 1], dtype=np.int32)
    with _probing():
        if int(stock_writer(os.devnull, np.uint16)._get_pointers(sizes)[1]) == 2**31:
            return False

    def writer(path: str, dtype: Any) -> Any:
        index = stock_writer(path, dtype)
        stock_get_pointers = index._get_pointers
        index._get_pointers = lambda sizes: stock_get_pointers(map(int, sizes))
        return index

    MMapIndexedDataset.Index.writer = staticmethod(writer)
    return True


# Batches


@_repair("last-batch", "the last batch is dropped unless its size is a multiple of 8")
def _keep_last_batch() -> bool:
    stock_batch_by_size = data_utils.batch_by_size
    if len(stock_batch_by_size(np.arange(3), lambda _: 1, required_batch_size_multiple=8)) > 0:
        return False

    @functools.wraps(stock_batch_by_size)
    def batch_by_size(indices: Iterable[int], *args: Any, **kwargs: Any) -> list[Any]:
        order = indices if isinstance(indices, np.ndarray) else np.fromiter(indices, np.int64)
        if len(order) == 0:
            return []  # The faulty code would look at a last batch that is not there.
        batches = list(stock_batch_by_size(order, *args, **kwargs))
        # Batches are consecutive slices of `order`, so the dropped one is what remains.
        dropped = order[sum(map(len, batches)) :]
        return [*batches, dropped] if len(dropped) > 0 else batches

    data_utils.batch_by_size = batch_by_size
    return True


class _ShuffledProbe(FairseqDataset):
    """The least dataset whose batches reveal the seed that ordered them."""

    def ordered_indices(self) -> np.ndarray:
        return np.random.permutation(32)

    def num_tokens(self, index: int) -> int:
        return 1


def _batches_depend_on_starting_epoch() -> bool:
    with _probing():
        first, second = (
            FairseqTask(None).get_batch_iterator(_ShuffledProbe(), epoch=epoch).frozen_batches
            for epoch in (1, 2)
        )
    return not np.array_equal(first, second)


@_repair("resumed-batches", "a run resumed after epoch 1 gets other batches than an unbroken one")
def _resume_with_first_epochs_batches() -> bool:
    if not _batches_depend_on_starting_epoch():
        return False
    stock_get_iterator = FairseqTask.get_batch_iterator
    signature = inspect.signature(stock_get_iterator)

    @functools.wraps(stock_get_iterator)
    def get_batch_iterator(task: Any, *args: Any, **kwargs: Any) -> Any:
        call = signature.bind(task, *args, **kwargs)
        call.apply_defaults()
        dataset, epoch = call.arguments["dataset"], call.arguments["epoch"]
        keeps_first_batches = (
            task.can_reuse_epoch_itr(dataset)
            and not call.arguments["disable_iterator_cache"]
            and not call.arguments["update_epoch_batch_itr"]
            and not getattr(task.cfg, "rebuild_batches", False)
        )
        if epoch <= 1 or not keeps_first_batches or dataset in task.dataset_to_epoch_iter:
            return stock_get_iterator(task, *args, **kwargs)
        # An unbroken run made its iterator in epoch 1 and has only advanced it since.
        call.arguments["epoch"] = 1
        iterator = stock_get_iterator(*call.args, **call.kwargs)
        iterator.epoch = epoch
        dataset.set_epoch(epoch)
        return iterator

    FairseqTask.get_batch_iterator = get_batch_iterator
    return True


# Noise

# Each is about fairseq's own config files or calls, which no user can change.
_HYDRA_WARNINGS = (
    r"hydra\.experimental\.\w+\(\) is no longer experimental",
    r"\s*The version_base parameter is not specified",
    r"\s*The strict flag in the compose API is deprecated",
    r"\s*'config' is validated against ConfigStore schema",
    r"\s*In 'config': Defaults list is missing `_self_`",
    r"\s*In 'config': Usage of deprecated keyword in package header",
)


@_repair("hydra-warnings", "Hydra prints a screen of deprecation warnings at every start")
def _silence_hydra_deprecations() -> bool:
    initialize = getattr(hydra, "initialize", None)
    if initialize is None or "version_base" not in inspect.signature(initialize).parameters:
        return False
    for message in _HYDRA_WARNINGS:
        warnings.filterwarnings("ignore", message, UserWarning)
    return True


@_repair("log-level", "importing fairseq turns on debug logging before its commands set a level")
def _restore_log_level() -> bool:
    # In any program but fairseq's own commands, debug logging may be the user's choice.
    wanted = os.environ.get("LOGLEVEL", "INFO").upper()
    if "fairseq_cli" not in sys.modules or logging.root.level != logging.DEBUG or wanted == "DEBUG":
        return False
    logging.root.setLevel(wanted)
    return True
