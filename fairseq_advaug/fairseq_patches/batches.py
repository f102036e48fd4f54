"""Batches that fairseq drops, or orders otherwise on resuming."""

import inspect
from collections.abc import Iterable
from typing import Any

import numpy as np
from fairseq.data import FairseqDataset, data_utils
from fairseq.tasks import FairseqTask

from fairseq_advaug.fairseq_patches.repairs import around, probing, repair


@repair("last-batch", "the last batch is dropped unless its size is a multiple of 8")
def _keep_last_batch() -> bool:
    if len(data_utils.batch_by_size(np.arange(3), lambda _: 1, required_batch_size_multiple=8)) > 0:
        return False

    @around(data_utils, "batch_by_size")
    def batch_by_size(stock: Any, indices: Iterable[int], *args: Any, **kwargs: Any) -> list[Any]:
        order = indices if isinstance(indices, np.ndarray) else np.fromiter(indices, np.int64)
        if len(order) == 0:
            return []  # The faulty code would look at a last batch that is not there.
        batches = list(stock(order, *args, **kwargs))
        # Batches are consecutive slices of `order`, so the dropped one is what remains.
        dropped = order[sum(map(len, batches)) :]
        return [*batches, dropped] if len(dropped) > 0 else batches

    return True


class _ShuffledProbe(FairseqDataset):
    """The least dataset whose batches reveal the seed that ordered them."""

    def ordered_indices(self) -> np.ndarray:
        return np.random.permutation(32)

    def num_tokens(self, index: int) -> int:
        return 1


def _batches_depend_on_starting_epoch() -> bool:
    with probing():
        first, second = (
            FairseqTask(None).get_batch_iterator(_ShuffledProbe(), epoch=epoch).frozen_batches
            for epoch in (1, 2)
        )
    return not np.array_equal(first, second)


@repair("resumed-batches", "a run resumed after epoch 1 gets other batches than an unbroken one")
def _resume_with_first_epochs_batches() -> bool:
    if not _batches_depend_on_starting_epoch():
        return False
    signature = inspect.signature(FairseqTask.get_batch_iterator)

    @around(FairseqTask, "get_batch_iterator")
    def get_batch_iterator(stock: Any, task: Any, *args: Any, **kwargs: Any) -> Any:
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
            return stock(task, *args, **kwargs)
        # An unbroken run made its iterator in epoch 1 and has only advanced it since.
        call.arguments["epoch"] = 1
        iterator = stock(*call.args, **call.kwargs)
        iterator.epoch = epoch
        dataset.set_epoch(epoch)
        return iterator

    return True
