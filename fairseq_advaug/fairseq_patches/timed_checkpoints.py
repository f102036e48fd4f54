"""Checkpoints within an epoch, for a job that a cluster may stop before the epoch ends.

fairseq's own --save-interval-updates also validates, which would change the best checkpoint and
what --patience counts. These are only ever checkpoint_last.pt, so they change no result.
"""

import math
import os
import time
from typing import Any

from fairseq import checkpoint_utils
from fairseq.trainer import Trainer

from fairseq_advaug.common.stock_training import SAVE_WITHIN_EPOCHS
from fairseq_advaug.fairseq_patches.repairs import around

LEAST_SECONDS = 60
_TRAINING_TO_SAVING = 20  # So saving takes at most a twentieth of the time.


@around(Trainer, "get_train_iterator")
def _get_train_iterator(stock: Any, trainer: Any, *args: Any, **kwargs: Any) -> Any:
    """fairseq-train calls this before each epoch."""
    trainer.advaug_epoch = stock(trainer, *args, **kwargs)
    trainer.advaug_next_save = time.monotonic() + LEAST_SECONDS
    return trainer.advaug_epoch


@around(Trainer, "train_step")
def _train_step(stock: Any, trainer: Any, *args: Any, **kwargs: Any) -> Any:
    logs = stock(trainer, *args, **kwargs)
    if os.environ.get(SAVE_WITHIN_EPOCHS) == "1" and _is_due(trainer):
        start = time.monotonic()
        checkpoint_utils.save_checkpoint(
            trainer.cfg.checkpoint, trainer, trainer.advaug_epoch, None
        )
        end = time.monotonic()
        trainer.advaug_next_save = end + max(LEAST_SECONDS, _TRAINING_TO_SAVING * (end - start))
    return logs


def _is_due(trainer: Any) -> bool:
    ranks, limit = trainer.cfg.distributed_training, trainer.cfg.optimization.max_update
    # Each rank has its own clock, and saving a sharded state needs them all at once.
    is_sharded = ranks.zero_sharding != "none" or ranks.ddp_backend == "fully_sharded"
    # At an end, fairseq validates first, and a checkpoint from before that would skip it.
    has_ended = trainer.advaug_epoch.end_of_epoch() or (
        trainer.get_num_updates() >= (limit or math.inf)
    )
    return time.monotonic() >= trainer.advaug_next_save and not is_sharded and not has_ended
