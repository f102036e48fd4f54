"""Which system won on validation, what it gained on the test set, and what it cost."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import mean

import numpy as np
from tabulate import tabulate

from fairseq_advaug.evaluation.results import Results, Verdict
from fairseq_advaug.evaluation.scores import Measure
from fairseq_advaug.evaluation.significance import gains_over_seeds, interval
from fairseq_advaug.evaluation.training_log import Curves

_LAST_SHARE = 0.2  # Of a run's validations, over which its loss must have stopped falling.
_SMALL_FALL = 0.005  # Of the loss.


@dataclass(frozen=True)
class Standing:
    """What validation says of one run."""

    system: str
    seed: int
    score: float
    lenpen: float
    length_ratio: float  # The translations' characters over the references'.
    seconds: float
    is_still_improving: bool
    changed_schedule: bool


def is_still_improving(curves: Curves) -> bool:
    losses = [row["loss"] for row in curves["valid"] if "loss" in row]
    earlier = losses[: -max(1, round(_LAST_SHARE * len(losses)))]
    return not earlier or min(losses) < min(earlier) * (1 - _SMALL_FALL)


def _by_system(standings: Sequence[Standing]) -> dict[str, list[Standing]]:
    names = dict.fromkeys(each.system for each in standings)
    return {name: [each for each in standings if each.system == name] for name in names}


def ranking(standings: Sequence[Standing]) -> list[str]:
    """The systems by their mean score, the best first. A tie goes to the one named first."""
    systems = _by_system(standings)
    return sorted(systems, key=lambda name: -mean(each.score for each in systems[name]))


def best_run(standings: Sequence[Standing]) -> Standing:
    return max(_by_system(standings)[ranking(standings)[0]], key=lambda each: each.score)


def ranked_lines(standings: Sequence[Standing], label: str) -> list[str]:
    """What validation alone can say, for a terminal. The best system comes first."""
    systems = _by_system(standings)
    rows = _table({name: systems[name] for name in ranking(standings)}, label)
    table = tabulate([[*row[1:], row[0]] for row in rows], "firstrow", disable_numparse=True)
    return [*table.splitlines(), *(f"Warning: {each}" for each in _warnings(systems))]


def judge(standings: Sequence[Standing], results: Results, measures: Sequence[Measure]) -> Verdict:
    """Standings and measures follow the runs of `results`. The measures are of the test set."""
    systems, order = _by_system(standings), ranking(standings)
    label, baseline, winner = results.metrics[results.main_metric], standings[0].system, order[0]
    valid = {name: mean(each.score for each in runs) for name, runs in systems.items()}
    seconds = {name: mean(each.seconds for each in runs) for name, runs in systems.items()}
    tested = {
        name: [m for m, each in zip(measures, standings, strict=True) if each.system == name]
        for name in systems
    }
    test = {name: mean(each.score for each in found) for name, found in tested.items()}
    verdict = Verdict(winner, [], _warnings(systems), _table(systems, label))
    if len(systems) == 1:
        verdict.sentences += [
            f"{winner} scores {valid[winner]:.2f} {label} on validation and {test[winner]:.2f} on "
            "the test set. There is no other system to compare it with.",
            f"A run took {_duration(seconds[winner])} to train.",
        ]
        return verdict

    rival = next(name for name in order if name != baseline)
    other = rival if winner == baseline else baseline
    before, after = (np.array([m.resampled for m in tested[name]]) for name in (baseline, rival))
    verdict.gain = test[rival] - test[baseline]
    verdict.interval = low, high = list(interval(gains_over_seeds(before, after)))
    covers = "the choice of test sentences" + (
        " and of seeds" if len(before) > 1 else ", but with one run each not that of the seed"
    )
    outcome = "is within chance" if low <= 0 <= high else f"is a {'gain' if low > 0 else 'loss'}"
    verdict.sentences += [
        f"{winner} wins on validation, with {valid[winner]:.2f} {label} against "
        f"{valid[other]:.2f} for {other}.",
        f"On the test set, {rival} scores {verdict.gain:+.2f} {label} against {baseline}, with a "
        f"95% interval from {low:+.2f} to {high:+.2f}. That {outcome}. "
        f"The interval covers {covers}.",
        f"A run of {rival} took {_duration(seconds[rival])} to train, which is "
        f"{seconds[rival] / seconds[baseline]:.1f} times as long as one of {baseline}.",
    ]
    return verdict


def _duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.1f} seconds"
    return f"{seconds / 60:.0f} minutes" if seconds < 7200 else f"{seconds / 3600:.1f} hours"


def _warnings(systems: dict[str, list[Standing]]) -> list[str]:
    warnings = []
    if names := [n for n, runs in systems.items() if any(r.is_still_improving for r in runs)]:
        warnings.append(
            f"Not converged: {', '.join(names)}. The validation loss was still falling when "
            "training ended, so more epochs may change the scores and the winner."
        )
    if names := [n for n, runs in systems.items() if any(r.changed_schedule for r in runs)]:
        warnings.append(
            f"Continued: {', '.join(names)}. Training began with another length or number of "
            "devices, so its schedule differs from that of a fresh run."
        )
    return warnings


def _table(systems: dict[str, list[Standing]], label: str) -> list[list[str]]:
    rows = [["system", f"{label} on validation", "length penalty", "length ratio", "training"]]
    for name, runs in systems.items():
        rows.append(
            [
                name,
                f"{mean(each.score for each in runs):.2f}",
                ", ".join(dict.fromkeys(f"{each.lenpen:g}" for each in runs)),
                f"{mean(each.length_ratio for each in runs):.2f}",
                _duration(mean(each.seconds for each in runs)),
            ]
        )
    return rows
