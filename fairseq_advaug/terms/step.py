"""One batch as the terms see it. Whatever several of them need is computed once."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import torch
from torch import Tensor

from fairseq_advaug.common.flags import AdvAugCriterionConfig
from fairseq_advaug.common.logs import Logs
from fairseq_advaug.model.inputs import Inputs, Side
from fairseq_advaug.model.passes import Passes
from fairseq_advaug.model.words import Words
from fairseq_advaug.ops.draws import Draws
from fairseq_advaug.ops.products import without_weight_gradients
from fairseq_advaug.ops.targets import Labels, PassTeacher, Score, Target, Teacher

# fairseq scales an fp16 loss only for the final backward. Directions need no unscaling.
_FP16_GRADIENT_SCALE = 64


@dataclass(frozen=True, eq=False)
class View:
    """What the model reads, and what it should predict there."""

    inputs: Inputs
    targets: Sequence[Target]
    weight: float = 1.0
    curriculum: bool = False  # Learn only from the hardest sentences.


def differentiable(side: Side) -> Side:
    """An attack needs the gradient even if the user froze the table."""
    side.embeddings.requires_grad_()
    return side


@dataclass(eq=False)
class Step:
    passes: Passes
    cfg: AdvAugCriterionConfig
    draws: Draws
    source: Words
    target: Words
    labels: Labels
    augmented: Inputs | None = None  # The task's version of the batch.
    clean_reads_augmented: bool = True
    synthetic: Tensor | None = None  # [B] bool: back-translated pairs
    logs: Logs = field(default_factory=dict)
    scale: float = 1.0  # For a part of a batch: how many times its sentences the batch has.
    augmented_words: tuple[Words, Words] | None = None  # The tokens of `augmented`.
    _scores: dict[View, Score] = field(default_factory=dict, init=False)

    @property
    def sentences(self) -> int:
        return len(self.labels.tokens)

    @cached_property
    def original(self) -> Inputs:
        """The batch before the task's augmentation."""
        return Inputs(
            differentiable(self.passes.source(self.source.tokens)),
            differentiable(self.passes.target(self.target.tokens)),
        )

    @cached_property
    def clean(self) -> View:
        """The view of the term `clean`."""
        augmented = self.augmented if self.clean_reads_augmented else None
        return View(augmented or self.original, [self.labels])

    def score(self, view: View) -> Score:
        if view not in self._scores:
            hidden, head = self.passes.run(view.inputs).hidden, self.passes.head
            if view.inputs in self.passes.teaching and view is self.clean:
                self._scores[view] = head.score_teacher(hidden, self.labels)
            else:
                self._scores[view] = head.score(hidden, view.targets)
        return self._scores[view]

    def teacher(self, two_way: bool = False) -> Teacher:
        """The prediction on the original batch (Eq. 12, 13). Only `two_way` lets it learn."""
        if self.cfg.advaug_teacher == "no-dropout":
            hidden = self.states_without_dropout
            return Teacher(hidden if two_way else hidden.detach(), self.labels.weight)
        return self.teacher_on(self.original, two_way)

    def teacher_on(self, inputs: Inputs, two_way: bool = False) -> Teacher:
        """The prediction of the training-mode pass on any version of the batch."""
        passes = self.passes
        whole, sentences = passes.origin(inputs)
        passes.expect(whole)
        if not two_way:
            passes.teaching.add(whole)
        weight = self.labels.weight
        return PassTeacher(lambda: passes.run(whole).hidden, weight, sentences, two_way)

    @cached_property
    def states_without_dropout(self) -> Tensor:
        return self.passes.run_without_dropout(self.original).hidden

    @cached_property
    def clean_nll(self) -> Tensor:
        """-log P(y | x) of the original batch, to be differentiated by embeddings alone."""
        if self.clean.inputs is self.original:
            return self.score(self.clean).nll
        teaches = self.original in self.passes.teaching
        hidden = self.passes.run(self.original).hidden
        return self.passes.head.nll(hidden, self.labels, teaches)

    @cached_property
    def clean_gradients(self) -> tuple[Tensor, ...]:
        """Of -log P(y | x), by the original source's embeddings and by the decoder input's."""
        sides = self.original.source, self.original.target
        return self.gradients(self.clean_nll, *sides, keep_graph=True)

    def gradients(self, loss: Tensor, *sides: Side, keep_graph: bool = False) -> tuple[Tensor, ...]:
        """fp32 [B, L, D] for each side, up to a positive factor. No parameter gets a gradient."""
        embeddings = [side.embeddings for side in sides]
        is_fp16 = self.passes.execution.dtype(embeddings[0]) == torch.float16
        with without_weight_gradients():
            gradients = torch.autograd.grad(
                loss * _FP16_GRADIENT_SCALE if is_fp16 else loss,
                embeddings,
                retain_graph=keep_graph,
                materialize_grads=True,  # LayerDrop can cut the source off.
            )
        return tuple(gradient.float().nan_to_num(0, 0, 0) for gradient in gradients)
