"""Terms that move the embeddings a fixed distance up the gradient."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from torch import Tensor
from torch.nn import functional

from fairseq_advaug.model.inputs import Inputs, Side
from fairseq_advaug.ops.targets import Teacher
from fairseq_advaug.terms.base import Term, option, register_term
from fairseq_advaug.terms.step import Step, View, Words


def moved(side: Side, words: Words, direction: Tensor, distance: float) -> Side:
    """e + distance * g / |g|, with one norm a sentence, over its ordinary tokens."""
    direction = direction * words.ordinary[..., None]
    shift = distance * functional.normalize(direction.flatten(1), eps=1e-20).view_as(direction)
    return Side(side.embeddings + shift.to(side.embeddings.dtype), side.mask)


def _both_moved(step: Step, directions: Sequence[Tensor], distance: float) -> Inputs:
    return Inputs(
        moved(step.original.source, step.source, directions[0], distance),
        moved(step.original.target, step.target, directions[1], distance),
    )


@register_term("miyato")
@dataclass
class Miyato(Term):
    """Miyato et al. (2017): perturb the source."""

    eps: float = option(1.0, "norm of a sentence's perturbation")

    learns_labels = reads_gradients = True

    def views(self, step: Step) -> Iterable[View]:
        source = moved(step.original.source, step.source, step.clean_gradients[0], self.eps)
        yield View(Inputs(source, step.original.target), [step.labels])


@register_term("sato")
@dataclass
class Sato(Term):
    """Sato et al. (2019): perturb the source and the decoder's input."""

    eps: float = option(1.0, "norm of a sentence's perturbation, on each side")
    virtual: bool = option(False, "move away from the clean prediction, not from the labels")
    xi: float = option(0.1, "norm of the random step that finds that direction", low=1e-6)

    reads_gradients = True

    def views(self, step: Step) -> Iterable[View]:
        if self.virtual:
            yield View(_both_moved(step, self._virtual_gradients(step), self.eps), [step.teacher()])
        else:
            yield View(_both_moved(step, step.clean_gradients, self.eps), [step.labels])

    def _virtual_gradients(self, step: Step) -> Sequence[Tensor]:
        sides = step.original.source, step.original.target
        probe = _both_moved(step, [step.draws.normal(*s.embeddings.shape) for s in sides], self.xi)
        # Without dropout, whose noise would drown so small a step.
        teacher = Teacher(step.states_without_dropout.detach(), step.labels.weight)
        hidden = step.passes.run_without_dropout(probe).hidden
        kl = step.passes.head.score(hidden, [teacher]).total
        return step.gradients(kl / self.xi, probe.source, probe.target)
