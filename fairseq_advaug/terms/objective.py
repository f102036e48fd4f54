"""Algorithm 1: let each term build its views, run them, and add up their losses."""

from collections.abc import Mapping

from torch import Tensor

from fairseq_advaug import logs
from fairseq_advaug.ops.targets import Labels, total_weight
from fairseq_advaug.terms.base import Term
from fairseq_advaug.terms.curriculum import Curriculum, rescaled
from fairseq_advaug.terms.step import Step, View


def sum_of_terms(
    step: Step, terms: Mapping[str, Term], curriculum: Curriculum, updates: int
) -> tuple[Tensor, View]:
    """The summed loss, and the view that stands for the batch in `nll_loss` and accuracy."""
    views = [(name, view) for name, term in terms.items() for view in term.views(step)]
    step.translator.run_together(view.inputs for _, view in views)
    total = step.labels.weight.new_zeros(())
    for name, view in views:
        if view.curriculum and curriculum.half_life:
            loss = _hardest_sentences(step, name, view, curriculum, updates)
        else:
            loss = step.score(view).total
            if view.curriculum:
                logs.add_share(step.logs, f"{name}_kept", step.sentences, step.sentences)
        logs.add(step.logs, f"{name}_loss", loss * view.weight)
        total = total.add(loss, alpha=view.weight * terms[name].weight_at(updates))
    labelled = [view for _, view in views if isinstance(view.targets[0], Labels)]
    return total, step.clean if step.clean in labelled or not labelled else labelled[0]


def _hardest_sentences(
    step: Step, name: str, view: View, curriculum: Curriculum, updates: int
) -> Tensor:
    hidden = step.translator.run(view.inputs).hidden
    score = step.translator.head.score(hidden, view.targets, curriculum.selection())
    assert score.difficulty is not None and score.kept is not None
    percentile = curriculum.percentile(score.difficulty, updates)
    logs.add_share(step.logs, "percentile", percentile * step.sentences, step.sentences)
    logs.add_share(step.logs, f"{name}_kept", score.kept.sum(), step.sentences)
    return rescaled(score, total_weight(view.targets))
