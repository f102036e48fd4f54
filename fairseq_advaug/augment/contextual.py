"""Replace words by what a frozen LM expects in their place (Gao et al. 2019)."""

import math
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from fairseq_advaug.augment.base import (
    Augmentation,
    Augmented,
    OptionValues,
    Sentences,
    register_augmentation,
)
from fairseq_advaug.ops.chunks import in_chunks
from fairseq_advaug.ops.products import linear_any_rows
from fairseq_advaug.ops.sampling import best_words, sample_words


def word_distribution(logits: Tensor, temperature: float, top_k: int) -> Tensor:
    """fp32 probabilities [K, V]. A top_k of 0 keeps every word."""
    logits = logits.float() if temperature == 1 else logits.float() / temperature
    if 0 < top_k < logits.size(-1):
        best = best_words(logits, top_k)
        logits = torch.full_like(logits, -math.inf).scatter_(-1, best, logits.gather(-1, best))
    return logits.softmax(-1)


def soft_words(probabilities: Tensor, table: Tensor) -> Tensor:
    """SCA's soft word: the expected embedding [K, D] under probabilities [K, V]."""
    return linear_any_rows(probabilities, table.t())


class _Contextual(Augmentation):
    needs_lm = True
    options = ("prob", "side", "temperature", "top-k")

    def __init__(self, task: Any, side: str, values: OptionValues) -> None:
        super().__init__(task, side, values)
        self.lm = task.frozen_lm(side)
        self.temperature, self.top_k = values["temperature"], values["top_k"]

    @torch.no_grad()
    def _chunks(self, sentences: Sentences, positions: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
        """The LM's probabilities [C, V] at a few of the positions at a time, and those [C]."""
        execution, vocabulary = sentences.execution, sentences.vocabulary
        prediction = self.lm.predict(sentences.tokens, sentences.table, execution)
        for (some,) in in_chunks(positions, words=len(vocabulary.candidate), fast=execution.fast):
            logits = prediction.logits(prediction.states.flatten(0, 1)[some][None])[0]
            logits = vocabulary.only_candidates(logits)
            yield word_distribution(logits, self.temperature, self.top_k), some


@register_augmentation("sca")
class SoftContextual(_Contextual):
    """A picked word becomes the LM's average of all embeddings, which get the gradient."""

    soft_sides = ("source", "target")

    def __call__(self, sentences: Sentences) -> Augmented:
        positions, picked = sentences.draws.picks(self.prob, sentences.ordinary)
        table = sentences.table.weight.to(sentences.execution.dtype(sentences.table.weight))
        chunks = self._chunks(sentences, positions)
        soft = torch.cat([soft_words(probabilities, table) for probabilities, _ in chunks])
        embeddings = sentences.table(sentences.tokens.flatten())
        soft = torch.where(picked[:, None], soft.to(embeddings.dtype), embeddings[positions])
        embeddings = embeddings.index_copy(0, positions, soft).unflatten(0, sentences.tokens.shape)
        return Augmented(sentences.tokens, picked, embeddings)


@register_augmentation("lm-sample")
class LMSample(_Contextual):
    """A picked word becomes one that is drawn from the LM."""

    def __call__(self, sentences: Sentences) -> Augmented:
        positions, picked = sentences.draws.picks(self.prob, sentences.ordinary)
        uniform = sentences.draws.uniform(*sentences.tokens.shape).view(-1, 1)
        chunks = self._chunks(sentences, positions)
        drawn = torch.cat([sample_words(p.cumsum(-1), uniform[some]) for p, some in chunks])[:, 0]
        tokens = sentences.tokens.flatten()
        tokens = tokens.index_copy(0, positions, torch.where(picked, drawn, tokens[positions]))
        return Augmented(tokens.view_as(sentences.tokens), picked)
