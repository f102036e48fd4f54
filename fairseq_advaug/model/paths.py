"""Choose the fast or the plain implementation of each part of a model."""

import logging
from weakref import WeakKeyDictionary

from fairseq.models.transformer import (
    TransformerDecoder,
    TransformerDecoderBase,
    TransformerEncoder,
    TransformerEncoderBase,
)
from fairseq.modules import LayerDropModuleList, MultiheadAttention, transformer_layer
from torch import nn

from fairseq_advaug.common.untyped import FairseqModule
from fairseq_advaug.model.execution import Execution
from fairseq_advaug.model.heads import FusedHead, PlainHead
from fairseq_advaug.model.lean_stack import LeanDecoder, LeanEncoder
from fairseq_advaug.model.pretrained import stacks as pretrained
from fairseq_advaug.model.stock_stack import StockDecoder, StockEncoder

logger = logging.getLogger(__name__)

# Exact types: a subclass may compute anything.
_STACKS = (TransformerEncoder, TransformerEncoderBase, TransformerDecoder, TransformerDecoderBase)
_LAYERS = (
    transformer_layer.TransformerEncoderLayer,
    transformer_layer.TransformerEncoderLayerBase,
    transformer_layer.TransformerDecoderLayer,
    transformer_layer.TransformerDecoderLayerBase,
)
_UNCOVERED_PARTS = {
    "quant_noise": "--quant-noise-pq",
    "project_in_dim": "an input projection",
    "project_out_dim": "an output projection",
    "c_attn": "--scale-heads",
    "attn_ln": "--scale-attn",
    "ffn_layernorm": "--scale-fc",
    "w_resid": "--scale-resids",
}
_is_covered: WeakKeyDictionary[FairseqModule, bool] = WeakKeyDictionary()


def uncovered_option(stack: FairseqModule) -> str | None:
    """What keeps an encoder or decoder off the lean path, if anything."""
    if type(stack) not in _STACKS:
        return f"the class {type(stack).__name__}"
    if isinstance(stack.layers, LayerDropModuleList):
        return "LayerDrop"
    if len(stack.layers) == 0:
        return "a stack without layers"
    if getattr(stack, "cross_self_attention", False):
        return "--cross-self-attention"
    for layer in stack.layers:
        if type(layer) not in _LAYERS or "forward" in vars(layer):
            return "a custom or checkpointed layer"
        if type(layer.self_attn) is not MultiheadAttention or layer.self_attn.use_xformers:
            return "a custom attention"
    for part in (stack, *stack.layers):
        for name, option in _UNCOVERED_PARTS.items():
            # A layer's quant_noise is its rate, and a stack's is a module.
            value = getattr(part, name, None)
            if isinstance(value, nn.Module | nn.Parameter) or value:
                return option
    return None


def _runs_lean(stack: FairseqModule, execution: Execution, name: str) -> bool:
    if not execution.fast:
        return False
    if stack not in _is_covered:
        option = uncovered_option(stack)
        _is_covered[stack] = option is None
        path = "the fast path" if option is None else f"fairseq's own layers, because of {option}"
        logger.info("the %s runs on %s", name, path)
    return _is_covered[stack]


def encoder_for(
    encoder: FairseqModule, execution: Execution
) -> LeanEncoder | StockEncoder | pretrained.EncoderPasses:
    if isinstance(encoder, pretrained.PretrainedEncoder):
        return pretrained.EncoderPasses(encoder, execution)
    kind = LeanEncoder if _runs_lean(encoder, execution, "encoder") else StockEncoder
    return kind(encoder, execution)


def decoder_for(
    decoder: FairseqModule, execution: Execution, name: str = "decoder"
) -> LeanDecoder | StockDecoder | pretrained.DecoderPasses:
    if isinstance(decoder, pretrained.PretrainedDecoder):
        return pretrained.DecoderPasses(decoder, execution)
    kind = LeanDecoder if _runs_lean(decoder, execution, name) else StockDecoder
    return kind(decoder, execution)


def head_for(decoder: FairseqModule, execution: Execution) -> FusedHead | PlainHead:
    if execution.fast and isinstance(decoder, pretrained.PretrainedDecoder):
        return FusedHead(decoder.output_matrix(), execution)
    projection = decoder.output_projection
    if (
        execution.fast
        and type(decoder) in _STACKS
        and decoder.adaptive_softmax is None
        and type(projection) is nn.Linear
        and projection.bias is None
    ):
        return FusedHead(projection.weight, execution)
    return PlainHead.of_decoder(decoder, execution)
