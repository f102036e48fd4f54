"""SCA's soft words as a second view, from models that are trained along with the translation."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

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

    prob: float = option(0.15, "the share of each side's words that become soft", high=1)
    temperature: float = option(1.0, "the LMs' logits are divided by it", low=0.001)
    labels: float = option(0.0, "the soft pair also learns the labels, with this weight")

    reads_proposals = True

    def views(self, step: Step) -> Iterable[View]:
        passes, original, teacher = step.passes, step.original, step.teacher(two_way=True)
        own = Prediction(passes.run(original).hidden.detach(), passes.head.logits).shifted_right()
        assert step.source.prediction is not None
        soft = Inputs(
            self._soften(
                step, original.source, step.source, step.source.prediction, passes.source_table
            ),
            self._soften(step, original.target, step.target, own, passes.target_table),
        )
        yield View(soft, [teacher])
        if self.labels:
            yield View(soft, [step.labels], self.labels)

    def _soften(
        self, step: Step, side: Side, words: Words, lm: Prediction, table: nn.Embedding
    ) -> Side:
        positions, picked = self._pick(step, words)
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

    def _pick(self, step: Step, words: Words) -> tuple[Tensor, Tensor]:
        """Positions [B, K] and which of them count. K follows from the length alone."""
        sentences, length = words.tokens.shape
        uniform = step.draws.uniform(sentences, length + 1)
        counts = round_at_random(words.ordinary.sum(1) * self.prob, uniform[:, 0])
        most = max(math.ceil(self.prob * length), 1)
        evenly = torch.ones_like(words.tokens)
        return sample_positions(evenly, words.ordinary, counts, most, uniform[:, 1:])
