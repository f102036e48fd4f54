"""transformers' encoder and decoder behind fairseq's interfaces.

The tags and the prefix are added here, below every augmentation and term, and the decoder's
answers to them are taken off again. So all other code sees plain sentences that end in </s>.
"""

import contextlib
from collections.abc import Iterator
from typing import Any

import torch
from fairseq.data import Dictionary
from fairseq.models import FairseqEncoder, FairseqIncrementalDecoder
from torch import Tensor, nn
from torch.nn import functional

from fairseq_advaug.common.untyped import FairseqModule
from fairseq_advaug.errors import UsageError
from fairseq_advaug.model.execution import Execution
from fairseq_advaug.model.inputs import Pass, Side
from fairseq_advaug.model.stock_stack import running
from fairseq_advaug.ops.attention import without_cudnn
from fairseq_advaug.ops.padding import pad_on_right, positions_like
from fairseq_advaug.pretrained.families import Family

# The fused loss knows no bias. So the states get a column of ones, and the output matrix one with
# the bias. Further zeros keep the width a multiple of 8, as a GPU's products want it.
_BIAS_COLUMNS = 8
EncoderOutput = dict[str, list[Tensor]]


def _framed_mask(mask: Tensor, length: int) -> Tensor:
    """Pads are on the right, so a frame only makes each sentence longer."""
    return functional.pad(mask, (length - mask.size(1), 0), value=True)


def _scaled(values: Tensor, scale: float) -> Tensor:
    return values if scale == 1 else values * scale


class PretrainedEncoder(FairseqEncoder):
    before: Tensor
    after: Tensor

    def __init__(
        self,
        dictionary: Dictionary,
        family: Family,
        body: nn.Module,
        table: nn.Module,
        frame: tuple[list[int], list[int]],
    ) -> None:
        super().__init__(dictionary)
        self.family, self.body, self.embed_tokens = family, body, table
        for name, tokens in zip(("before", "after"), frame, strict=True):
            self.register_buffer(name, torch.tensor(tokens, dtype=torch.long), persistent=False)

    def states(self, source: Side) -> Tensor:
        """[B, S + the frame's length, D]."""
        embeddings, mask = source.embeddings, source.mask
        if len(self.after):
            embeddings = functional.pad(embeddings, (0, 0, 0, len(self.after)))
            beyond = positions_like(embeddings) - mask.sum(1, keepdim=True)
            tags = self.embed_tokens(self.after)[beyond.clamp(0, len(self.after) - 1)]
            embeddings = torch.where(beyond[..., None] >= 0, tags, embeddings)
        if len(self.before):
            before = self.embed_tokens(self.before).expand(len(mask), -1, -1)
            embeddings = torch.cat([before, embeddings], 1)
        return self.body(
            inputs_embeds=_scaled(embeddings, self.family.encoder_scale()),
            attention_mask=_framed_mask(mask, embeddings.size(1)),
        ).last_hidden_state

    def forward(self, src_tokens: Tensor, src_lengths: Any = None, **_: Any) -> EncoderOutput:
        tokens = pad_on_right(src_tokens, self.dictionary.pad())
        mask = tokens.ne(self.dictionary.pad())
        with without_cudnn():
            return {"states": [self.states(Side(self.embed_tokens(tokens), mask))], "mask": [mask]}

    def reorder_encoder_out(self, encoder_out: EncoderOutput, new_order: Tensor) -> EncoderOutput:
        return {key: [values.index_select(0, new_order)] for key, (values,) in encoder_out.items()}

    def max_positions(self) -> int:
        return self.family.positions() - len(self.before) - len(self.after)


class PretrainedDecoder(FairseqIncrementalDecoder):
    start: Tensor
    bias: Tensor | None

    def __init__(
        self,
        dictionary: Dictionary,
        family: Family,
        body: nn.Module,
        tables: tuple[nn.Module, nn.Module],
        bias: Tensor | None,
        start: list[int],
        source_offset: int,
    ) -> None:
        super().__init__(dictionary)
        self.family, self.body, self.source_offset = family, body, source_offset
        self.embed_tokens, self.output_projection = tables
        self.register_buffer("bias", bias)
        self.register_buffer("start", torch.tensor(start), persistent=False)

    def states(
        self, embeddings: Tensor, memory: Tensor, source_mask: Tensor, cache: Any = None
    ) -> Tensor:
        """[B, T, D'], for `output_layer`. The model's own start replaces fairseq's </s>."""
        length = embeddings.size(1)
        if cache is None or not cache.get_seq_length():
            start = self.embed_tokens(self.start).expand(len(embeddings), -1, -1)
            embeddings = torch.cat([start, embeddings[:, 1:]], 1)
        # It needs no mask of its own: no real position looks at the pads to its right.
        hidden = self.body(
            inputs_embeds=_scaled(embeddings, self.family.decoder_scale()),
            encoder_hidden_states=memory,
            encoder_attention_mask=_framed_mask(source_mask, memory.size(1)),
            cache=cache,
            use_cache=cache is not None,
        ).last_hidden_state
        hidden = _scaled(hidden[:, -length:], self.family.output_scale())
        if self.bias is None:
            return hidden.contiguous()
        return functional.pad(hidden, (0, _BIAS_COLUMNS), value=1)

    def output_layer(self, features: Tensor, **_: Any) -> Tensor:
        weight: Any = self.output_projection.weight
        return functional.linear(features[..., : weight.size(1)], weight, self.bias)

    def output_matrix(self) -> Tensor:
        """[V, D']: the whole output layer as one product."""
        weight: Any = self.output_projection.weight
        if self.bias is None:
            return weight
        return torch.cat([weight, functional.pad(self.bias[:, None], (0, _BIAS_COLUMNS - 1))], 1)

    def extract_features(
        self,
        prev_output_tokens: Tensor,
        encoder_out: EncoderOutput,
        incremental_state: dict[str, Any] | None = None,
        **_: Any,
    ) -> tuple[Tensor, dict[str, Any]]:
        (memory,), (mask,) = encoder_out["states"], encoder_out["mask"]
        cache = None
        if incremental_state is not None:
            cache, prev_output_tokens = self._cache(incremental_state), prev_output_tokens[:, -1:]
        with without_cudnn():
            hidden = self.states(self.embed_tokens(prev_output_tokens), memory, mask, cache)
        return hidden, {"attn": [None]}

    def forward(
        self,
        prev_output_tokens: Tensor,
        encoder_out: EncoderOutput,
        incremental_state: dict[str, Any] | None = None,
        features_only: bool = False,
        **_: Any,
    ) -> tuple[Tensor, dict[str, Any]]:
        hidden, extra = self.extract_features(prev_output_tokens, encoder_out, incremental_state)
        return hidden if features_only else self.output_layer(hidden), extra

    def _cache(self, incremental_state: dict[str, Any]) -> Any:
        from transformers import DynamicCache, EncoderDecoderCache

        if "cache" not in incremental_state:
            incremental_state["cache"] = EncoderDecoderCache(DynamicCache(), DynamicCache())
        return incremental_state["cache"]

    def reorder_incremental_state(self, incremental_state: dict[str, Any], order: Tensor) -> None:
        cache = self._cache(incremental_state)
        cache.self_attention_cache.reorder_cache(order)
        # A sentence's beams share its source, so this changes only when a sentence is finished.
        if len(order) != len(cache.cross_attention_cache.layers[0].keys):
            cache.cross_attention_cache.reorder_cache(order)

    reorder_incremental_state_scripting = reorder_incremental_state

    def make_generation_fast_(self, need_attn: Any = False, **options: Any) -> None:
        if need_attn or options.get("retain_dropout"):
            raise UsageError(
                "a pretrained model has no --print-alignment or --retain-dropout; leave it out"
            )

    def max_positions(self) -> int:
        return self.family.positions() - len(self.start) + 1


class EncoderPasses:
    """The encoder as a step of training calls it."""

    def __init__(self, module: PretrainedEncoder, execution: Execution) -> None:
        self.module, self.execution = module, execution

    def __call__(self, source: Side, dropout: bool) -> Tensor:
        with running(self.module, self.execution, source.mask.device, dropout):
            return self.module.states(source)


class DecoderPasses:
    def __init__(self, module: PretrainedDecoder, execution: Execution) -> None:
        self.module, self.execution = module, execution
        self._attention: FairseqModule = module.family.last_cross_attention(module.body)

    def __call__(
        self, target: Side, memory: Tensor | None, source_mask: Tensor | None, dropout: bool
    ) -> Pass:
        assert memory is not None and source_mask is not None
        with (
            self._projections() as seen,
            running(self.module, self.execution, target.mask.device, dropout),
        ):
            hidden = self.module.states(target.embeddings, memory, source_mask)
        return Pass(hidden, lambda: self._weights(seen, hidden.size(1), source_mask))

    @contextlib.contextmanager
    def _projections(self) -> Iterator[list[Tensor]]:
        """The last layer's queries and keys. The fused kernels do not return their weights."""
        seen: list[Tensor] = []
        with contextlib.ExitStack() as hooks:
            for name in self.module.family.projections:
                layer = getattr(self._attention, name)
                hooks.enter_context(
                    layer.register_forward_hook(lambda _, __, output: seen.append(output.detach()))
                )
            yield seen

    def _weights(self, seen: list[Tensor], length: int, source_mask: Tensor) -> Tensor:
        """[B, T, S], without the frame."""
        heads = self.module.family.config.num_attention_heads
        heads = getattr(self._attention, "num_heads", heads)
        queries, keys = (each.float().unflatten(2, (heads, -1)).transpose(1, 2) for each in seen)
        scores = queries[:, :, -length:] @ keys.transpose(2, 3) * self._attention.scaling
        hidden = ~_framed_mask(source_mask, keys.size(2))[:, None, None]
        weights = scores.masked_fill(hidden, -torch.inf).softmax(-1).mean(1)
        first = self.module.source_offset
        return weights[..., first : first + source_mask.size(1)] * source_mask[:, None]
