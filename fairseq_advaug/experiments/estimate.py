"""Roughly how long a plan's trainings will take."""

from collections.abc import Iterable

import torch

from fairseq_advaug.experiments.origin import origin_of
from fairseq_advaug.experiments.runs import Planner
from fairseq_advaug.experiments.stages.rounds import Round
from fairseq_advaug.experiments.stages.training import Training
from fairseq_advaug.runner.stage import Stage
from fairseq_advaug.terms.base import parse_terms

_WEIGHTS_A_SECOND = 19e9  # Weights times target tokens, with `clean`, in bf16 on a Zen 5 core.
_SLOWER_IN_FP32 = 1.35
_SLOWER_WITH_AVX2 = 2  # Again, in fp32, on a Zen 3 core.
_PASSES_OF_AN_ATTACK = 3  # Any other term is about one more pass, as `clean` is.
# The weights of each size's layers, and its width. Only the tiny model has been timed.
_SHAPES = {"tiny": (1e6, 128), "iwslt": (32e6, 512), "base": (44e6, 512), "big": (176e6, 1024)}


def estimate(stages: Iterable[Stage], planner: Planner, symbols: int) -> list[str]:
    """`symbols` is the size of the target's dictionary."""
    trainings = [each for each in stages if isinstance(each, Training)]
    if not trainings:
        return []
    experiment, tokens = planner.experiment, [each.tokens_to_go() for each in trainings]
    amount = f"Training will read about {sum(tokens) / 1e6:,.1f} million target tokens."
    if planner.gpus or experiment.start or origin_of(experiment).is_pretrained:
        return [f"{amount} No speed is known for this model and device; each run shows its own."]
    work = sum(count * _cost(each) for count, each in zip(tokens, trainings, strict=True))
    layers, width = _SHAPES[experiment.size]
    minutes = work * (layers + width * symbols) / _WEIGHTS_A_SECOND / 60
    time = f"{max(minutes, 1):.0f} min" if minutes < 100 else f"{minutes / 60:,.1f} hours"
    return [
        f"{amount} That is roughly {time} on one core of this kind of CPU.",
        "With several runs, --jobs divides the time among cores.",
        *_of_rounds(trainings),
        "Language models and translating come on top. Each run shows its own pace.",
    ]


def _of_rounds(trainings: list[Training]) -> list[str]:
    rounds = [each for each in trainings if isinstance(each, Round)]
    return [
        f"That counts all {len(rounds)} rounds, but a run stops after one that does not help."
    ] * bool(rounds)


def _cost(training: Training) -> float:
    terms = parse_terms(training.settings["--advaug-terms"][0]).values()
    passes = sum(_PASSES_OF_AN_ATTACK if term.attacks else 1 for term in terms)
    if "--advaug-bf16" in training.commands[-1].words:
        return passes
    is_narrow = torch.backends.cpu.get_cpu_capability() == "AVX2"
    return passes * _SLOWER_IN_FP32 * (_SLOWER_WITH_AVX2 if is_narrow else 1)
