"""Terms that mix each pair with another of its batch."""

from collections.abc import Iterable
from dataclasses import dataclass

from fairseq_advaug.model.inputs import Inputs, Side
from fairseq_advaug.ops.mixing import mix_with_partners
from fairseq_advaug.ops.targets import OneTarget, mix_targets
from fairseq_advaug.terms.base import Term, option, register_term
from fairseq_advaug.terms.step import Step, View


def mixed_view(step: Step, target: OneTarget, alpha: float) -> View:
    """Eq. 9 and 15: one share for a sentence's source, decoder input and target."""
    partners, share = step.draws.partners(step.sentences), step.draws.beta(alpha, step.sentences)
    source, decoder_input = (
        Side(*mix_with_partners(side.embeddings, side.mask, partners, share))
        for side in (step.original.source, step.original.target)
    )
    return View(Inputs(source, decoder_input), mix_targets(target, partners, share))


@register_term("aut")
@dataclass
class Aut(Term):
    """AdvAug's L_aut: a mix of two pairs predicts the mix of their clean predictions."""

    alpha: float = option(8.0, "a pair's share follows Beta(alpha, alpha)", low=0.001)
    two_way: bool = option(False, "the clean predictions get a gradient too")

    def views(self, step: Step) -> Iterable[View]:
        yield mixed_view(step, step.teacher(self.two_way), self.alpha)


@register_term("mixup")
@dataclass
class Mixup(Term):
    """L_mixup, meant to be used alone: a mix of two pairs predicts the mix of their labels."""

    alpha: float = option(0.2, "a pair's share follows Beta(alpha, alpha)", low=0.001)

    learns_labels = True

    def views(self, step: Step) -> Iterable[View]:
        yield mixed_view(step, step.labels, self.alpha)
