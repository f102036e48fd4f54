"""The Transformer's forward over fairseq's parameters, with fewer and larger operations.

A stack is built once a step: it joins and casts the weights, and all passes share them.
"""

from collections.abc import Callable
from functools import partial
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn
from torch.nn import functional

from fairseq_advaug.common import devices
from fairseq_advaug.common.untyped import FairseqModule
from fairseq_advaug.model.execution import Execution
from fairseq_advaug.model.inputs import Pass, Side
from fairseq_advaug.model.stock_stack import stand_in_tokens
from fairseq_advaug.ops import attention
from fairseq_advaug.ops.dropout import Dropout
from fairseq_advaug.ops.layout import Layout
from fairseq_advaug.ops.products import linear

RowMap = Callable[[Tensor], Tensor]
Linear = Callable[[Tensor, Layout], Tensor]
Drop = Callable[..., Tensor]

# Sinusoidal positions outlast the step, as fairseq's module works with tensors on the host.
_FIXED_POSITIONS: WeakKeyDictionary[nn.Module, Tensor] = WeakKeyDictionary()


def _no_dropout(values: Tensor, rate: float, residual: Tensor | None = None) -> Tensor:
    return values if residual is None else residual + values


def _linear(execution: Execution, *layers: FairseqModule) -> Linear:
    """Layers that read the same rows, as one product."""
    dtype = execution.dtype(layers[0].weight)
    if len(layers) == 1:
        weight, bias = layers[0].weight, layers[0].bias
    else:
        weight = torch.cat([layer.weight for layer in layers])
        bias = torch.cat([layer.bias for layer in layers])
    weight, bias = weight.to(dtype), None if bias is None else bias.to(dtype)
    return lambda rows, layout: linear(rows, weight, bias, layout.live)


def _norm(execution: Execution, norm: FairseqModule | None) -> RowMap:
    if norm is None:
        return lambda rows: rows
    weight, bias = norm.weight, norm.bias
    if execution.bf16 and not devices.on_host(weight):
        weight, bias = weight.bfloat16(), bias.bfloat16()

    normalise = partial(
        functional.layer_norm, normalized_shape=weight.shape, weight=weight, bias=bias, eps=norm.eps
    )
    if execution.bf16 and devices.on_host(weight):
        # Given bf16 rows, a CPU's kernel sums the gradients of the weight and the bias in bf16.
        # After 2,000 rows they are 5% off.
        return lambda rows: normalise(rows.float()).bfloat16()
    return normalise


class _Attention:
    def __init__(self, module: FairseqModule, execution: Execution, reads_memory: bool) -> None:
        self.heads, self.head_width = module.num_heads, module.head_dim
        self.rate = module.dropout_module.p
        self.out = _linear(execution, module.out_proj)
        if reads_memory:
            self.query = _linear(execution, module.q_proj)
            self.key_value = _linear(execution, module.k_proj, module.v_proj)
        else:
            self.query_key_value = _linear(execution, module.q_proj, module.k_proj, module.v_proj)

    def split(self, rows: Tensor, layout: Layout) -> tuple[Tensor, ...]:
        """Each of the N projections in rows [R, N * D], as [B, H, L, D / H]."""
        return layout.split_heads(rows, self.heads, self.head_width)

    def attend(
        self, heads: tuple[Tensor, ...], key_bias: Tensor | None, layout: Layout, drop: Drop
    ) -> Tensor:
        rate = 0.0 if drop is _no_dropout else self.rate
        query, key, value = heads
        attended = attention.attend(query, key, value, key_bias, rate, drop)
        return self.out(layout.join_heads(attended), layout)


@torch.no_grad()
def _attention_weights(query: Tensor, key: Tensor, layout: Layout, mask: Tensor) -> Tensor:
    """[B, T, S], for the source's mask [B, S]."""
    query, key = (layout.by_sentence(each).float() for each in (query, key))
    return attention.attention_weights(query, key, attention.key_bias(mask, key.dtype)).mean(1)


class _Layer:
    """An encoder or decoder layer, on rows [R, D]."""

    def __init__(self, layer: FairseqModule, execution: Execution) -> None:
        self.norm_first = layer.normalize_before
        self.rate = layer.dropout_module.p
        self.own = _Attention(layer.self_attn, execution, reads_memory=False)
        self.own_norm = _norm(execution, layer.self_attn_layer_norm)
        if getattr(layer, "encoder_attn", None) is not None:
            self.cross = _Attention(layer.encoder_attn, execution, reads_memory=True)
            self.cross_norm = _norm(execution, layer.encoder_attn_layer_norm)
        self.widen, self.narrow = _linear(execution, layer.fc1), _linear(execution, layer.fc2)
        self.activation = layer.activation_fn
        self.activation_rate = layer.activation_dropout_module.p
        self.final_norm = _norm(execution, layer.final_layer_norm)

    def _residual(self, rows: Tensor, norm: RowMap, block: RowMap, drop: Drop) -> Tensor:
        if self.norm_first:
            return drop(block(norm(rows)), self.rate, rows)
        return norm(drop(block(rows), self.rate, rows))

    def attend_to_self(
        self, rows: Tensor, layout: Layout, key_bias: Tensor | None, drop: Drop
    ) -> Tensor:
        def block(rows: Tensor) -> Tensor:
            heads = self.own.split(self.own.query_key_value(rows, layout), layout)
            return self.own.attend(heads, key_bias, layout, drop)

        return self._residual(rows, self.own_norm, block, drop)

    def attend_to_memory(
        self, rows: Tensor, layout: Layout, memory: "_Memory", drop: Drop
    ) -> Tensor:
        def block(rows: Tensor) -> Tensor:
            (query,) = self.cross.split(self.cross.query(rows, layout), layout)
            key_value = self.cross.key_value(memory.rows, memory.layout)
            key, value = self.cross.split(key_value, memory.layout)
            memory.attention = partial(_attention_weights, query, key, layout, memory.mask)
            return self.cross.attend((query, key, value), memory.key_bias, layout, drop)

        return self._residual(rows, self.cross_norm, block, drop)

    def feed_forward(self, rows: Tensor, layout: Layout, drop: Drop) -> Tensor:
        def block(rows: Tensor) -> Tensor:
            wide = drop(self.activation(self.widen(rows, layout)), self.activation_rate)
            return self.narrow(wide, layout)

        return self._residual(rows, self.final_norm, block, drop)


class _Memory:
    """The encoder's output as the decoder reads it, and the latest attention paid to it."""

    def __init__(self, states: Tensor, mask: Tensor, reader: Layout, dtype: torch.dtype) -> None:
        self.mask, self.layout = mask, Layout(mask, reader.group)
        self.rows = self.layout.pack(states).to(dtype)
        self.key_bias = attention.key_bias(mask, dtype, reader.group, reader.shape[1])
        self.attention: Callable[[], Tensor | None] = lambda: None


class _LeanStack:
    def __init__(self, module: FairseqModule, execution: Execution) -> None:
        self.module = module
        self.bf16 = execution.bf16
        self.dtype = execution.dtype(module.layers[0].fc1.weight)
        self.layers = [_Layer(layer, execution) for layer in module.layers]
        self.first_norm = _norm(execution, module.layernorm_embedding)
        self.last_norm = _norm(execution, module.layer_norm)
        self.dropout = Dropout()
        self._positions: dict[nn.Module, Tensor] = {}

    def _enter(self, side: Side, dropout: bool, keys: int = 0) -> tuple[Tensor, Layout, Drop]:
        """`keys` is the length of the memory that the stack will read."""
        drop = self.dropout if dropout and self.module.training else _no_dropout
        group = attention.group_size(side.mask, keys, self.layers[0].own.head_width)
        layout = Layout(side.mask, group)
        if self.module.embed_positions is None:
            values = side.embeddings * self.module.embed_scale
        else:
            values = self._embed_positions(side).add(side.embeddings, alpha=self.module.embed_scale)
        rows = self.first_norm(layout.pack(values.bfloat16() if self.bf16 else values))
        return drop(rows, self.module.dropout_module.p), layout, drop

    def _embed_positions(self, side: Side) -> Tensor:
        """[1, L, D]: every sentence starts at position 0."""
        table, like, length = self.module.embed_positions, side.embeddings, side.mask.size(1)
        known = self._positions if isinstance(table, nn.Embedding) else _FIXED_POSITIONS
        positions = known.get(table)
        if (
            positions is None
            or positions.size(1) < length
            or (positions.dtype, positions.device) != (like.dtype, like.device)
        ):
            # The padding for a graph may reach beyond a learned table.
            exists = torch.arange(length, device=like.device)[None] < table.max_positions
            with torch.enable_grad():  # Later passes may learn even if the first does not.
                positions = table(stand_in_tokens(exists, self.module.padding_idx)).to(like)
            known[table] = positions
        return positions[:, :length]


class LeanEncoder(_LeanStack):
    def __call__(self, source: Side, dropout: bool) -> Tensor:
        rows, layout, drop = self._enter(source, dropout)
        key_bias = attention.key_bias(source.mask, self.dtype, layout.group, layout.shape[1])
        for layer in self.layers:
            rows = layer.attend_to_self(rows, layout, key_bias, drop)
            rows = layer.feed_forward(rows, layout, drop)
        memory = layout.unpack(self.last_norm(rows))
        layout.ends_in(memory)
        return memory


class LeanDecoder(_LeanStack):
    def __call__(
        self, target: Side, memory: Tensor | None, source_mask: Tensor | None, dropout: bool
    ) -> Pass:
        keys = 0 if source_mask is None else source_mask.size(1)
        rows, layout, drop = self._enter(target, dropout, keys)
        causal_bias, encoded = attention.causal_bias(target.mask, self.dtype, layout.group), None
        if memory is not None and source_mask is not None:
            encoded = _Memory(memory, source_mask, layout, self.dtype)
        for layer in self.layers:
            rows = layer.attend_to_self(rows, layout, causal_bias, drop)
            if encoded is not None:
                rows = layer.attend_to_memory(rows, layout, encoded, drop)
            rows = layer.feed_forward(rows, layout, drop)
        hidden = layout.unpack(self.last_norm(rows))
        layout.ends_in(hidden)
        if encoded is None:
            return Pass(hidden, lambda: None)
        encoded.layout.ends_in(hidden)
        return Pass(hidden, encoded.attention)
