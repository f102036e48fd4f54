"""Tells the number of updates to a Transformer, for the curriculum, and to the task."""

from typing import Any

from fairseq.models.transformer import TransformerModelBase
from fairseq.trainer import Trainer

from fairseq_advaug.fairseq_patches.repairs import around


def _remember_updates(model: TransformerModelBase, num_updates: int) -> None:
    super(TransformerModelBase, model).set_num_updates(num_updates)
    model.num_updates = num_updates


@around(Trainer, "begin_epoch")
def _begin_epoch(stock: Any, trainer: Trainer, epoch: int) -> None:
    trainer.task.updates_before_epoch = trainer.get_num_updates()
    stock(trainer, epoch)


# On stock's class, because a stock model is wrapped only after its first step was given the count.
TransformerModelBase.set_num_updates = _remember_updates
