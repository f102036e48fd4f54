"""Makes a Transformer keep the number of updates, which the curriculum follows."""

from fairseq.models.transformer import TransformerModelBase


def _remember_updates(model: TransformerModelBase, num_updates: int) -> None:
    super(TransformerModelBase, model).set_num_updates(num_updates)
    model.num_updates = num_updates


# On stock's class, because a stock model is wrapped only after its first step was given the count.
TransformerModelBase.set_num_updates = _remember_updates
