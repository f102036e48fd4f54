"""Algorithm 1: let each term build its views, run them, and add up their losses."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import groupby

from torch import Tensor

from fairseq_advaug.common import logs
from fairseq_advaug.ops.draws import changing
from fairseq_advaug.ops.targets import Labels, Teacher, total_weight
from fairseq_advaug.terms.base import Term
from fairseq_advaug.terms.curriculum import Curriculum, rescaled
from fairseq_advaug.terms.part import FEWEST_SENTENCES, part_of
from fairseq_advaug.terms.step import Step, View


@dataclass(frozen=True)
class _Lesson:
    """A view, the name of its term, and the batch or part of it that the term saw."""

    name: str
    step: Step
    view: View

    @property
    def has_learning_teacher(self) -> bool:
        return any(isinstance(target, Teacher) and target.learns for target in self.view.targets)


def sum_of_terms(
    step: Step,
    terms: Mapping[str, Term],
    curriculum: Curriculum,
    updates: Callable[[], int],
    propose: Callable[[Step], Tensor | float] | None = None,
) -> tuple[Tensor, View]:
    """The summed loss, and the view that stands for the batch in `nll_loss` and accuracy.

    `propose` gives a step its LM's predictions, and returns that LM's loss.
    """
    lessons, lm_loss = _lessons(step, terms, propose)
    step.passes.run_expected()
    total = step.labels.weight.new_zeros(()) + lm_loss
    # The clean view goes first, as its probabilities serve the teachers that do not learn.
    for lesson in sorted(
        lessons, key=lambda x: (x.has_learning_teacher, x.view is not x.step.clean)
    ):
        name, part, view = lesson.name, lesson.step, lesson.view
        if lesson.has_learning_teacher:
            step.passes.head.forget()
        if view.curriculum and curriculum.half_life:
            loss = _hardest_sentences(part, name, view, curriculum, updates)
        else:
            loss = part.score(view).total
            if view.curriculum:
                logs.add_share(step.logs, f"{name}_kept", part.sentences, part.sentences)
        weight = view.weight * part.scale
        logs.add(step.logs, f"{name}_loss", loss * weight)
        total = total + loss * _ramped(weight, terms[name], updates)
    step.passes.head.forget()

    clean = [lesson.view for lesson in lessons if lesson.view is lesson.step.clean]
    labelled = [lesson.view for lesson in lessons if isinstance(lesson.view.targets[0], Labels)]
    return total, [*clean, *labelled, step.clean][0]


def _ramped(weight: float, term: Term, updates: Callable[[], int]) -> Tensor | float:
    return changing(lambda: weight * term.weight_at(updates()))


def _lessons(
    step: Step, terms: Mapping[str, Term], propose: Callable[[Step], Tensor | float] | None
) -> tuple[list[_Lesson], Tensor | float]:
    """Larger shares come first, and each is a part of the last, so that they share their passes."""

    def sentences(name: str) -> int:
        return max(round(terms[name].share * step.sentences), FEWEST_SENTENCES)

    lessons, part = [], step
    lm_loss: Tensor | float = 0.0
    for count, group in groupby(sorted(terms, key=sentences, reverse=True), sentences):
        part, names = part_of(part, count), list(group)
        if propose is not None and any(terms[name].needs_proposals for name in names):
            lm_loss, propose = propose(part) * part.scale, None
        for name in names:
            for view in terms[name].views(part):
                step.passes.expect(view.inputs)
                lessons.append(_Lesson(name, part, view))
    return lessons, lm_loss


def _hardest_sentences(
    step: Step, name: str, view: View, curriculum: Curriculum, updates: Callable[[], int]
) -> Tensor:
    hidden = step.passes.run(view.inputs).hidden
    score = step.passes.head.score(hidden, view.targets, curriculum.selection())
    assert score.difficulty is not None and score.kept is not None
    percentile = curriculum.percentile(score.difficulty, updates)
    logs.add_share(step.logs, "percentile", percentile * step.sentences, step.sentences)
    logs.add_share(step.logs, f"{name}_kept", score.kept.sum(), step.sentences)
    return rescaled(score, total_weight(view.targets))
