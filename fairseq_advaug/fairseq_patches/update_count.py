"""Tells the number of updates to a Transformer, for the curriculum, and to the task."""

from fairseq.models.transformer import TransformerModelBase
from fairseq.trainer import Trainer

_stock_begin_epoch = Trainer.begin_epoch


def _remember_updates(model: TransformerModelBase, num_updates: int) -> None:
    super(TransformerModelBase, model).set_num_updates(num_updates)
    model.num_updates = num_updates


def _begin_epoch(trainer: Trainer, epoch: int) -> None:
    trainer.task.updates_before_epoch = trainer.get_num_updates()
    _stock_begin_epoch(trainer, epoch)


Trainer.begin_epoch = _begin_epoch
# On stock's class, because a stock model is wrapped only after its first step was given the count.
TransformerModelBase.set_num_updates = _remember_updates
