"""SCA's soft words as a second view, from models that are trained along with the translation."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from fairseq_advaug.augment.contextual import soft_words, word_distribution
from fairseq_advaug.model.inputs import Inputs, Side
from fairseq_advaug.model.prediction import Prediction
from fairseq_advaug.ops.chunks import in_chunks
from fairseq_advaug.ops.padding import take_positions
from fairseq_advaug.ops.sampling import round_at_random, sample_positions
from fairseq_advaug.terms.base import Term, option, register_term
from fairseq_advaug.terms.step import Step, View, Words


@register_term("soft")
@dataclass
class Soft(Term):
    """A pair with some soft words, and the clean pair, should give the same prediction.

    The paper's LMs see only the words before a position. Here the source's LM also sees those
    after it, and the target's is the decoder itself, which sees the whole source.
    """

    source: float = option(0.15, "the share of the source's words that become soft", high=1)
    target: float = option(0.15, "the same for the decoder's input", high=1)
    temperature: float = option(1.0, "the LMs' logits are divided by it", low=0.001)
    labels: float = option(0.0, "the soft pair also learns the labels, with this weight")

    @property
    def reads_proposals(self) -> bool:  # type: ignore[override]
        return self.source > 0

    def views(self, step: Step) -> Iterable[View]:
        passes, teacher = step.passes, step.teacher(two_way=True)
        source, target = step.original.source, step.original.target
        if self.source:
            source = self._soften(step, source, step.source, passes.source_table, self.source)
        if self.target:
            own = Prediction(passes.run(step.original).hidden.detach(), passes.head.logits)
            words = replace(step.target, prediction=own.shifted_right())
            target = self._soften(step, target, words, passes.target_table, self.target)
        soft = Inputs(source, target)
        yield View(soft, [teacher])
        if self.labels:
            yield View(soft, [step.labels], self.labels)

    def _soften(
        self, step: Step, side: Side, words: Words, table: nn.Embedding, share: float
    ) -> Side:
        lm = words.prediction
        assert lm is not None
        positions, picked = _pick(step, words, share)
        execution, vocabulary = step.passes.execution, words.vocabulary
        weight, parts = table.weight.to(execution.dtype(table.weight)), []
        for (states,) in in_chunks(
            lm.states_at(positions), words=len(vocabulary.candidate), fast=execution.fast
        ):
            with torch.no_grad():
                logits = vocabulary.only_candidates(lm.logits(states[None])[0])
            parts.append(soft_words(word_distribution(logits, self.temperature, 0), weight))
        hard = take_positions(side.embeddings, positions)  # [B, K, D]
        soft = torch.where(picked[..., None], torch.cat(parts).view_as(hard).to(hard.dtype), hard)
        return Side(
            side.embeddings.scatter(1, positions[..., None].expand_as(soft), soft), side.mask
        )


def _pick(step: Step, words: Words, share: float) -> tuple[Tensor, Tensor]:
    """Positions [B, K] and which of them count. K follows from the length alone."""
    sentences, length = words.tokens.shape
    uniform = step.draws.uniform(sentences, length + 1)
    counts = round_at_random(words.ordinary.sum(1) * share, uniform[:, 0])
    evenly, most = torch.ones_like(words.tokens), math.ceil(share * length)
    return sample_positions(evenly, words.ordinary, counts, most, uniform[:, 1:])
