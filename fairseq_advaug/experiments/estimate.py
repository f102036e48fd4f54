"""Roughly how long a plan's trainings will take."""

from collections.abc import Iterable

from fairseq_advaug.experiments.origin import origin_of
from fairseq_advaug.experiments.runs import Planner
from fairseq_advaug.experiments.stages.rounds import Round
from fairseq_advaug.experiments.stages.training import Training
from fairseq_advaug.runner.stage import Stage
from fairseq_advaug.terms.base import parse_terms

_TOKENS_A_SECOND = 13_000  # Target tokens of the tiny model with `clean`, in bf16 on a Zen 5 core.
_SLOWER_IN_FP32 = 1.35
_PASSES_OF_AN_ATTACK = 3  # Any other term is about one more pass, as `clean` is.
# Each size's multiplications a token, as a multiple of the tiny model's. These are not timed.
_WORK = {"tiny": 1, "iwslt": 23, "base": 38, "big": 140}


def estimate(stages: Iterable[Stage], planner: Planner) -> list[str]:
    trainings = [each for each in stages if isinstance(each, Training)]
    if not trainings:
        return []
    experiment, tokens = planner.experiment, [each.tokens_to_go() for each in trainings]
    amount = f"Training will read about {sum(tokens) / 1e6:,.1f} million target tokens."
    if planner.gpus or experiment.start or origin_of(experiment).is_pretrained:
        return [f"{amount} No speed is known for this model and device; each run shows its own."]
    work = sum(count * _cost(each) for count, each in zip(tokens, trainings, strict=True))
    minutes = work * _WORK[experiment.size] / _TOKENS_A_SECOND / 60
    time = f"{max(minutes, 1):.0f} min" if minutes < 100 else f"{minutes / 60:,.1f} hours"
    return [
        f"{amount} That is roughly {time} on one core of a recent CPU.",
        "An older CPU may take three times as long, and --jobs divides the time among cores.",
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
    return passes * (1 if "--advaug-bf16" in training.commands[-1].words else _SLOWER_IN_FP32)
