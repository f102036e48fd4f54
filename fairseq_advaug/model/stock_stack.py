"""fairseq's own encoder and decoder, fed with embeddings: the reference for `lean_stack`."""

import contextlib
from collections.abc import Iterator

import torch
from torch import Tensor

from fairseq_advaug.common.untyped import FairseqModule
from fairseq_advaug.model.execution import Execution
from fairseq_advaug.model.inputs import Pass, Side
from fairseq_advaug.ops.attention import without_cudnn


def stand_in_tokens(mask: Tensor, pad: int) -> Tensor:
    """fairseq derives masks and positions from tokens, of which it asks only if they are pads."""
    return mask.long() + pad


@contextlib.contextmanager
def running(
    module: FairseqModule, execution: Execution, device: torch.device, dropout: bool
) -> Iterator[None]:
    """For one pass through layers that are not ours."""
    switched_off = [] if dropout else [part for part in module.modules() if part.training]
    try:
        for part in switched_off:
            part.training = False
        with execution.autocast(device), without_cudnn():
            yield
    finally:
        for part in switched_off:
            part.training = True


class _StockStack:
    def __init__(self, module: FairseqModule, execution: Execution) -> None:
        self.module = module
        self.execution = execution

    @contextlib.contextmanager
    def _running(self, side: Side, dropout: bool) -> Iterator[Tensor]:
        with running(self.module, self.execution, side.mask.device, dropout):
            yield stand_in_tokens(side.mask, self.module.padding_idx)


class StockEncoder(_StockStack):
    def __call__(self, source: Side, dropout: bool) -> Tensor:
        with self._running(source, dropout) as tokens:
            output = self.module(tokens, token_embeddings=source.embeddings)
        return output["encoder_out"][0].transpose(0, 1)


class StockDecoder(_StockStack):
    def __call__(
        self, target: Side, memory: Tensor | None, source_mask: Tensor | None, dropout: bool
    ) -> Pass:
        encoded = None
        if memory is not None and source_mask is not None:
            encoded = {
                "encoder_out": [memory.transpose(0, 1)],
                "encoder_padding_mask": [~source_mask],
            }
        # The decoder has no argument for embeddings, so a hook replaces its lookup's result.
        with (
            self.module.embed_tokens.register_forward_hook(lambda *_: target.embeddings),
            self._running(target, dropout) as tokens,
        ):
            hidden, extra = self.module(tokens, encoder_out=encoded, features_only=True)
        attention = extra["attn"][0]
        attention = None if attention is None else attention.detach()
        return Pass(hidden, lambda: attention)
