"""One batch as the terms see it. Whatever several of them need is computed once."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import torch
from torch import Tensor

from fairseq_advaug.config import AdvAugCriterionConfig
from fairseq_advaug.logs import Logs
from fairseq_advaug.model.inputs import Inputs, Side
from fairseq_advaug.model.prediction import Prediction
from fairseq_advaug.model.translator import Translator
from fairseq_advaug.ops.draws import Draws
from fairseq_advaug.ops.products import without_weight_gradients
from fairseq_advaug.ops.targets import Labels, Score, Target, Teacher
from fairseq_advaug.ops.vocabulary import Vocabulary

# fairseq scales an fp16 loss only for the final backward. Directions need no unscaling.
_FP16_GRADIENT_SCALE = 64


@dataclass(frozen=True, eq=False)
class View:
    """What the model reads, and what it should predict there."""

    inputs: Inputs
    targets: Sequence[Target]
    weight: float = 1.0
    curriculum: bool = False  # Learn only from the hardest sentences.


@dataclass(frozen=True)
class Words:
    """One side of the original batch: the source, or the decoder's input."""

    tokens: Tensor  # [B, L], padded on the right
    vocabulary: Vocabulary
    prediction: Prediction | None = None  # Of the LM that proposes words, if a term attacks.

    @cached_property
    def ordinary(self) -> Tensor:
        """[B, L] bool: the tokens that may be changed."""
        return self.vocabulary.ordinary[self.tokens]


def differentiable(side: Side) -> Side:
    """An attack needs the gradient even if the user froze the table."""
    side.embeddings.requires_grad_()
    return side


@dataclass(eq=False)
class Step:
    translator: Translator
    cfg: AdvAugCriterionConfig
    draws: Draws
    source: Words
    target: Words
    labels: Labels
    augmented: Inputs | None = None  # The task's version of the batch.
    clean_reads_augmented: bool = True
    synthetic: Tensor | None = None  # [B] bool: back-translated pairs
    logs: Logs = field(default_factory=dict)
    _scores: dict[View, Score] = field(default_factory=dict, init=False)

    @property
    def sentences(self) -> int:
        return len(self.labels.tokens)

    @cached_property
    def original(self) -> Inputs:
        """The batch before the task's augmentation."""
        return Inputs(
            differentiable(self.translator.source(self.source.tokens)),
            differentiable(self.translator.target(self.target.tokens)),
        )

    @cached_property
    def clean(self) -> View:
        """The view of the term `clean`."""
        augmented = self.augmented if self.clean_reads_augmented else None
        return View(augmented or self.original, [self.labels])

    def score(self, view: View) -> Score:
        if view not in self._scores:
            hidden = self.translator.run(view.inputs).hidden
            self._scores[view] = self.translator.head.score(hidden, view.targets)
        return self._scores[view]

    def teacher(self, two_way: bool = False) -> Teacher:
        """The prediction on the original batch (Eq. 12, 13). Only `two_way` lets it learn."""
        if self.cfg.advaug_teacher == "no-dropout":
            hidden = self.states_without_dropout
        else:
            hidden = self.translator.run(self.original).hidden
        return Teacher(hidden if two_way else hidden.detach(), self.labels.weight)

    @cached_property
    def states_without_dropout(self) -> Tensor:
        return self.translator.run_without_dropout(self.original).hidden

    @cached_property
    def clean_gradients(self) -> tuple[Tensor, ...]:
        """Of -log P(y | x), by the original source's embeddings and by the decoder input's."""
        if self.clean.inputs is self.original:
            nll = self.score(self.clean).nll
        else:
            nll = self.translator.head.nll(self.translator.run(self.original).hidden, self.labels)
        return self.gradients(nll, self.original.source, self.original.target, keep_graph=True)

    def gradients(self, loss: Tensor, *sides: Side, keep_graph: bool = False) -> tuple[Tensor, ...]:
        """fp32 [B, L, D] for each side, up to a positive factor. No parameter gets a gradient."""
        embeddings = [side.embeddings for side in sides]
        is_fp16 = self.translator.execution.dtype(embeddings[0]) == torch.float16
        with without_weight_gradients():
            gradients = torch.autograd.grad(
                loss * _FP16_GRADIENT_SCALE if is_fp16 else loss,
                embeddings,
                retain_graph=keep_graph,
                materialize_grads=True,  # LayerDrop can cut the source off.
            )
        return tuple(gradient.float().nan_to_num(0, 0, 0) for gradient in gradients)
