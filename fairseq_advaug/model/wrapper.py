"""A stock Transformer whose forward also takes embeddings. It adds no parameter."""

import functools
from collections.abc import Callable
from typing import Any

from fairseq.models.transformer import TransformerModelBase
from torch import Tensor, nn

from fairseq_advaug.common.untyped import FairseqModule
from fairseq_advaug.errors import UsageError
from fairseq_advaug.model.execution import Execution
from fairseq_advaug.model.inputs import Inputs
from fairseq_advaug.model.passes import Passes
from fairseq_advaug.ops.padding import left_alignment, take_positions

PLAIN = Execution(fast=False)


class TakesEmbeddings(nn.Module):
    """Goes before a Transformer model in the bases of a class."""

    encoder: FairseqModule
    decoder: FairseqModule
    num_updates: int | None = None  # None outside fairseq's training step.

    def forward(
        self,
        src_tokens: Tensor,
        src_lengths: Tensor | None,
        prev_output_tokens: Tensor,
        *args: Any,
        src_embeddings: Tensor | None = None,
        tgt_embeddings: Tensor | None = None,
        execution: Execution | None = None,
        objective: Callable[[Passes], Any] | None = None,
        **kwargs: Any,
    ) -> Any:
        """The stock forward, unless one of the last four arguments is given.

        Embeddings are [B, L, D], unscaled, and aligned with their tokens, which then only mark
        the padding. An objective gets the model as a `Passes` and its result is returned: DDP
        must see exactly one forward a step, however many passes the objective makes.
        """
        if objective is not None:
            return objective(Passes(self, execution or PLAIN))
        if src_embeddings is None and tgt_embeddings is None and execution is None:
            return super().forward(src_tokens, src_lengths, prev_output_tokens, *args, **kwargs)

        passes = Passes(self, execution or PLAIN)
        source_order = left_alignment(src_tokens, passes.pad)
        target_order = left_alignment(prev_output_tokens, passes.pad)
        inputs = Inputs(
            passes.source(*_reordered(src_tokens, src_embeddings, source_order)),
            passes.target(*_reordered(prev_output_tokens, tgt_embeddings, target_order)),
        )
        hidden = take_positions(passes.run(inputs).hidden, target_order.argsort(1))
        if kwargs.get("features_only") or self.decoder.adaptive_softmax is not None:
            return hidden, {"attn": [None]}
        return passes.head.logits(hidden), {"attn": [None]}


def _reordered(
    tokens: Tensor, embeddings: Tensor | None, order: Tensor
) -> tuple[Tensor, Tensor | None]:
    moved = None if embeddings is None else take_positions(embeddings, order)
    return tokens.gather(1, order), moved


@functools.cache
def _with_embeddings(stock_class: type) -> type:
    return type(stock_class.__name__, (TakesEmbeddings, stock_class), {})


def wrap(model: nn.Module) -> TakesEmbeddings:
    """Let the Transformer in `model` take embeddings, and return it. `model` may be DDP's."""
    for module in model.modules():
        if isinstance(module, TakesEmbeddings):
            return module
        if isinstance(module, TransformerModelBase):
            # In place, so that DDP and the optimizer keep what they hold.
            stock_class: type = type(module)
            module.__class__ = _with_embeddings(stock_class)
            return module
    raise UsageError(
        "--criterion advaug and --augment need a Transformer encoder-decoder; "
        "choose an --arch that starts with transformer or advaug_"
    )
