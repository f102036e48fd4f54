"""Terms on sentences whose words an attack has replaced."""

from collections.abc import Iterable
from dataclasses import dataclass

import torch

from fairseq_advaug.model.inputs import Inputs
from fairseq_advaug.terms.attack import attack
from fairseq_advaug.terms.base import Term, option, register_term
from fairseq_advaug.terms.step import Step, View


def _one_version(step: Step) -> Inputs:
    return attack(step, step.labels.weight.new_ones(step.sentences, 1)).mixed


@register_term("adv")
@dataclass
class Adv(Term):
    """AdvAug's L_adv: two adversarial versions of a pair, mixed, match the clean prediction."""

    alpha: float = option(8.0, "the share of each version follows Beta(alpha, alpha)", low=0.001)
    mix: bool = option(True, "false learns from both versions as they are: the paper's ablation")
    two_way: bool = option(False, "the clean prediction gets a gradient too")

    attacks = reads_gradients = True

    def views(self, step: Step) -> Iterable[View]:
        teacher = step.teacher(self.two_way)  # Before the attack, which scores the clean pass.
        if self.mix:
            share = step.draws.beta(self.alpha, step.sentences)
            versions = [attack(step, torch.stack([share, 1 - share], 1)).mixed]
        else:
            versions = [_one_version(step), _one_version(step)]
        for inputs in versions:
            yield View(inputs, [teacher], 1 / len(versions), curriculum=True)


@register_term("advgen")
@dataclass
class AdvGen(Term):
    """Cheng et al. (2019): one adversarial version keeps its labels."""

    attacks = reads_gradients = learns_labels = True

    def views(self, step: Step) -> Iterable[View]:
        yield View(_one_version(step), [step.labels])
