"""Terms that ask two noisy passes to agree."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from fairseq_advaug.model.inputs import Inputs, Side
from fairseq_advaug.terms.base import Term, option, register_term
from fairseq_advaug.terms.step import Step, View, Words


@register_term("simcut")
@dataclass
class SimCut(Term):
    """Gao et al. (2022): zero some embeddings, and pull both predictions together."""

    weight: float = option(3.0, "multiplies the term")
    prob: float = option(0.05, "probability that a token is cut", high=1)
    noisy: bool = option(False, "cut the batch of --augment, while `clean` keeps the original")
    labels: float = option(0.0, "the cut batch also learns the labels, with this weight")

    @property
    def reads_augmented(self) -> bool:  # type: ignore[override]
        return self.noisy

    def views(self, step: Step) -> Iterable[View]:
        inputs, words = step.original, (step.source, step.target)
        if self.noisy and step.augmented and step.augmented_words:
            inputs, words = step.augmented, step.augmented_words
        cut = Inputs(
            self._cut(step, inputs.source, words[0]), self._cut(step, inputs.target, words[1])
        )
        yield View(cut, [step.teacher(two_way=True)])
        if self.labels:
            yield View(cut, [step.labels], self.labels)

    def _cut(self, step: Step, side: Side, words: Words) -> Side:
        cut = words.ordinary & (step.draws.uniform(*words.tokens.shape) < self.prob)
        return Side(side.embeddings * ~cut[..., None], side.mask)


@register_term("rdrop")
@dataclass
class RDrop(Term):
    """Liang et al. (2021): the batch again, with other dropout, and a KL in both directions."""

    alpha: float = option(5.0, "multiplies the mean of the two KLs")

    learns_labels = True

    def views(self, step: Step) -> Iterable[View]:
        first = step.clean.inputs
        second = replace(first)  # A new object is a new pass.
        yield View(second, [step.labels])
        for student, teacher in ((first, second), (second, first)):
            yield View(student, [step.teacher_on(teacher, two_way=True)], self.alpha / 2)


@register_term("agree")
@dataclass
class Agree(Term):
    """The task's augmented batch matches the clean prediction; `clean` keeps the original."""

    two_way: bool = option(False, "the clean prediction gets a gradient too")

    reads_augmented = True

    def views(self, step: Step) -> Iterable[View]:
        inputs = step.augmented or replace(step.original)  # None at --augment-prob 0.
        yield View(inputs, [step.teacher(self.two_way)])
