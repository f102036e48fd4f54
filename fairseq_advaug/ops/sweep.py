"""The walk over a loss's rows, a chunk at a time, and what it does for labels.

Wide tensors keep the dtype of the products. Whatever needs fp32, or is the same for every word, is
worked out on the narrow side: from the states [R, D], not from the logits [R, V].
"""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property

import torch
from torch import Tensor
from torch.nn import functional

from fairseq_advaug.common import devices
from fairseq_advaug.ops import chunks
from fairseq_advaug.ops.chunks import ROW_MULTIPLE, cpu_rows
from fairseq_advaug.ops.loss import TINY, smoothing_masses
from fairseq_advaug.ops.products import IS_AMD, add_weight_gradient, product
from fairseq_advaug.ops.targets import Labels, Selection, Target, total_weight

Rows = Tensor | slice


def _chunks(weight: Tensor, words: int, whole_sentences: bool) -> Iterator[Rows]:
    """Flat positions. On a CPU: only real ones, filled up with a spare."""
    sentences, length = weight.shape
    if not devices.on_host(weight):
        parts = -(-sentences * length * words // chunks.GPU_ELEMENTS)
        step = -(-sentences // parts) * length
        for start in range(0, sentences * length, step):
            yield slice(start, min(start + step, sentences * length))
        return
    real = weight.flatten().nonzero()[:, 0]
    start, most = 0, cpu_rows(words)
    if whole_sentences:
        ends = (weight != 0).sum(1).cumsum(0).tolist()
    else:
        ends = [*range(most, len(real), most), len(real)]
    for end, next_end in zip(ends, [*ends[1:], None], strict=True):
        if end > start and (next_end is None or next_end - start > most):
            fill = (start - end) % ROW_MULTIPLE
            yield functional.pad(real[start:end], (0, fill), value=weight.numel())
            start = end


def exp(values: Tensor, out: Tensor | None = None) -> Tensor:
    # MKL's exp takes three times as long on AMD processors.
    if devices.on_host(values) and IS_AMD and values.dtype == torch.float32:
        return torch.mul(values, math.log2(math.e), out=out).exp2_()
    return torch.exp(values, out=out)


def flat(values: Tensor) -> Tensor:
    """[B, T, ...] as rows. On a CPU a spare row of zeros follows."""
    rows = values.detach().flatten(0, 1)
    return torch.cat([rows, torch.zeros_like(rows[:1])]) if devices.on_host(rows) else rows


class Sweep:
    """The flat inputs of one loss, and the sums that its chunks fill in. This one scores labels.

    A chunk's losses and gradients are per unit of weight, which is applied on the narrow side.
    """

    def __init__(
        self, hidden: Tensor, output: Tensor, targets: Sequence[Target], selection: Selection | None
    ) -> None:
        self.output = output.detach()  # [V, D]
        self.learns_output = output.requires_grad
        self.by_output: Tensor | None = None
        self.selection = selection
        self.weight = total_weight(targets).detach()  # [B, T]
        self.row_weight = flat(self.weight)
        self.chunks = list(_chunks(self.weight, len(output), selection is not None))
        self.loss, self.nll, self.ranked = self.row_weight.new_zeros(3, len(self.row_weight))

        # Each has its tokens [R, 1], its share [R], and that share's mass on the label [R, 1].
        self.labels: list[tuple[Tensor, Tensor, Tensor]] = []
        self.on_every_word: Tensor | None = None  # [R]
        for labels in (target for target in targets if isinstance(target, Labels)):
            on_label, every_word = smoothing_masses(labels.smoothing, len(output))
            share = self.share_of(labels)
            self.labels.append((flat(labels.tokens)[:, None], share, on_label * share[:, None]))
            if every_word:
                mass = every_word * share
                self.on_every_word = (
                    mass if self.on_every_word is None else self.on_every_word + mass
                )

        # The view's states come first, then those of any teacher that is projected.
        self.inputs: list[Tensor] = []
        self.states: list[Tensor] = []
        self.by_states: list[Tensor | None] = []
        self.add_states(hidden)

    def share_of(self, target: Target) -> Tensor:
        return flat(target.weight / self.weight.clamp_min(TINY))

    def add_states(self, hidden: Tensor) -> None:
        rows = flat(hidden).to(self.output.dtype)
        self.inputs.append(hidden)
        self.states.append(rows)
        learns = hidden.requires_grad
        self.by_states.append(torch.zeros_like(rows, dtype=torch.float32) if learns else None)

    def run(self) -> None:
        for rows in self.chunks:
            self.add_chunk(rows)
        if self.on_every_word is not None:
            mass = (self.on_every_word * self.learned_weight())[:, None]
            if self.by_states[0] is not None:
                self.by_states[0].addcmul_(mass, self.output_sum, value=-1)
            if self.by_output is not None:
                self.by_output.sub_((mass * self.states[0]).sum(0))

    def add_chunk(self, rows: Rows) -> None:
        log_probs, log_total = self.log_probs(rows, self.labels[0][0][rows])
        loss = self.label_loss(log_probs, log_total, rows)
        weight = self.record(rows, loss, loss)
        self.project_back(0, rows, self.label_gradient(log_probs, rows, out=log_probs), weight)

    def log_probs(
        self, rows: Rows, anchors: Tensor, dtype: torch.dtype | None = None
    ) -> tuple[Tensor, Tensor]:
        """The view's [R, V], and its logits' fp32 logsumexp [R].

        That is read off at the words `anchors` [R, 1]. Likely ones round least in half precision.
        """
        logits = product(self.states[0][rows], self.output)
        anchored = logits.gather(1, anchors).float()
        if devices.on_host(logits) and dtype in (None, logits.dtype):
            log_probs = torch.log_softmax(logits, -1, out=logits)  # It stays in the cache.
        else:
            log_probs = torch.log_softmax(logits, -1, dtype=dtype)
        return log_probs, (anchored - log_probs.gather(1, anchors))[:, 0]

    @cached_property
    def output_sum(self) -> Tensor:
        return self.output.sum(0, dtype=torch.float32)

    @cached_property
    def _logit_sums(self) -> Tensor:
        return (self.states[0] * self.output_sum).sum(1)

    def label_loss(self, log_probs: Tensor, log_total: Tensor, rows: Rows) -> Tensor:
        if self.on_every_word is None:
            loss = torch.zeros_like(log_total)
        else:
            all_words = log_total * len(self.output) - self._logit_sums[rows]
            loss = self.on_every_word[rows] * all_words
        for tokens, share, on_label in self.labels:
            picked = log_probs.gather(1, tokens[rows])[:, 0]
            self.nll[rows] -= picked * share[rows]
            loss.addcmul_(picked, on_label[rows][:, 0], value=-1)
        return loss

    def label_gradient(self, log_probs: Tensor, rows: Rows, out: Tensor) -> Tensor:
        """By the logits: the prediction less the labels. `run` takes off the smoothing's rest."""
        (tokens, _, on_label), *others = self.labels
        # In fp32, since a probability near 1 would lose this small difference.
        at_label = log_probs.gather(1, tokens[rows]).float().exp_().sub_(on_label[rows])
        gradient = exp(log_probs, out=out).scatter_(1, tokens[rows], at_label.to(out.dtype))
        for tokens, _, on_label in others:
            gradient.scatter_add_(1, tokens[rows], -on_label[rows].to(out.dtype))
        return gradient

    def record(self, rows: Rows, loss: Tensor, ranked: Tensor) -> Tensor:
        """Note the rows' losses, and return the weights with which they are learned."""
        weight = self.row_weight[rows]
        self.loss[rows] = loss * weight
        if self.selection is None:
            return weight
        self.ranked[rows] = ranked * weight
        return self.learned_weight()[rows]

    def learned_weight(self) -> Tensor:
        if self.selection is None:
            return self.row_weight
        return flat(self.weight * (self.difficulty() > self.selection.threshold)[:, None])

    def project_back(self, which: int, rows: Rows, by_logits: Tensor, weight: Tensor) -> None:
        if self.selection is not None and isinstance(rows, Tensor):  # A CPU skips dropped rows.
            dropped = weight == 0
            count = -(-int((~dropped).sum()) // ROW_MULTIPLE) * ROW_MULTIPLE
            if count < len(rows):
                kept = dropped.argsort(stable=True)[:count]
                rows, by_logits, weight = rows[kept], by_logits.index_select(0, kept), weight[kept]
        by_logits, by_states = by_logits.to(self.output.dtype), self.by_states[which]
        if by_states is not None:
            by_states[rows] = product(by_logits, self.output.t()) * weight[:, None]
        if self.learns_output:
            states = (self.states[which][rows] * weight[:, None]).to(by_logits)
            self.by_output = add_weight_gradient(self.by_output, by_logits, states)

    def padded(self, rows: Tensor) -> Tensor:
        return rows[: self.weight.numel()].unflatten(0, self.weight.shape)

    def difficulty(self) -> Tensor:
        return self.padded(self.ranked).sum(1) / self.weight.sum(1).clamp_min(TINY)
