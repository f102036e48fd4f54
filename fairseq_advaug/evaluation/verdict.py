"""Which system won on validation, what it gained on the test set, and what it cost."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import mean

from tabulate import tabulate

from fairseq_advaug.evaluation import caveats, controls
from fairseq_advaug.evaluation.results import Results, Verdict
from fairseq_advaug.evaluation.significance import Significance, significance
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
    has_diverged: bool = False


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
    warnings = _warnings(systems)
    if names := dict.fromkeys(each.system for each in standings if each.has_diverged):
        warnings.insert(0, f"Diverged: {', '.join(names)}. Try a lower learning rate.")
    return [*table.splitlines(), *(f"Warning: {each}" for each in warnings)]


def judge(results: Results, standings: Sequence[Standing]) -> Verdict:
    """`results` are fresh from `score`. The first standing is of the baseline."""
    systems, order, label = _by_system(standings), ranking(standings), results.main_label
    baseline, winner, test_set = standings[0].system, order[0], results.clean_sets[0]
    valid = {name: mean(each.score for each in runs) for name, runs in systems.items()}
    seconds = {name: mean(each.seconds for each in runs) for name, runs in systems.items()}
    warnings = [*caveats.warnings(results), *_warnings(systems)]
    verdict = Verdict(winner, [], warnings, _table(systems, label))
    alone = results.background.without_text
    rival = next((name for name in order if name not in (baseline, alone)), baseline)
    cost = f"A run of {rival} took {_duration(seconds[rival])} to train"
    if rival == baseline:
        verdict.sentences.append(
            f"{winner} scores {valid[winner]:.2f} {label} on validation and "
            f"{results.mean(winner, test_set, results.main_metric):.2f} on {_the_set(results)}."
        )
    else:
        other = rival if winner == baseline else baseline
        verdict.gain, test = _gain(results, rival, baseline)
        verdict.interval = [test.low, test.high] if test else None
        verdict.sentences += [
            f"{winner} wins on validation, with {valid[winner]:.2f} {label} against "
            f"{valid[other]:.2f} for {other}.",
            "What the method gave: " * bool(alone) + _comparison(results, rival, baseline),
        ]
        cost += f", which is {seconds[rival] / seconds[baseline]:.1f} times as long as one of "
        cost += baseline
    if alone in systems and alone != baseline:
        gain = _comparison(results, baseline, alone)
        verdict.sentences.append(f"What the text without translations gave: {gain}")
    if results.background.start:
        verdict.sentences.append(_comparison(results, winner, results.background.start))
    if test_set in results.controls:
        verdict.sentences.append(_controls(results, list(dict.fromkeys([rival, baseline]))))
    verdict.sentences += [f"{cost}.", *caveats.data_notes(results)]
    return verdict


def _the_set(results: Results) -> str:
    size = len(results.sentences_of(results.clean_sets[0]))
    return f"the test set of {caveats.counted(size, 'sentence')}"


def _gain(results: Results, system: str, other: str) -> tuple[float, Significance | None]:
    name = results.clean_sets[0]
    gain = results.lead(system, other, name, results.main_metric)
    if caveats.is_too_small(results, name):
        return gain, None
    resampled = ([run.resampled[name] for run in results.systems[x]] for x in (other, system))
    return gain, significance(*resampled)


def _comparison(results: Results, system: str, other: str) -> str:
    gain, test = _gain(results, system, other)
    text = (
        f"On {_the_set(results)}, {system} scores {gain:+.2f} {results.main_label} against {other}"
    )
    if diverged := caveats.diverged_among(results, other, system):
        return f"{text}. That says nothing of the methods, as {' and '.join(diverged)} diverged."
    if test is None:
        return f"{text}. That is too few sentences for a judgement."
    text += f", with a 95% interval from {test.low:+.2f} to {test.high:+.2f}. "
    if test.low <= 0 <= test.high:
        text += "That is within chance"
    else:
        kind = "gain" if gain > 0 else "loss"
        if doubt := caveats.doubt(results, results.clean_sets[0], system, other):
            return f"{text}That does not count as a {kind}, because {doubt}."
        if caveats.is_new_text(results):
            text += f"That is a {kind}"
        else:
            text += f"That need not be a {kind} on new text, which this test set is not"
    has_seeds = min(len(results.systems[each]) for each in (system, other)) > 1
    seeds = " and of seeds" if has_seeds else ", but with a single run not that of the seed"
    return f"{text}. The interval covers the choice of test sentences{seeds}."


def _controls(results: Results, systems: Sequence[str]) -> str:
    name, main = results.clean_sets[0], results.main_metric
    control = results.controls[name]

    def for_each(key: str, form: str) -> str:
        means = {system: form.format(results.mean(system, name, key)) for system in systems}
        return " and ".join(f"{value} for {system}" for system, value in means.items())

    return (
        f"The untranslated source scores {control[main]:.2f} {results.main_label} there, against "
        f"{for_each(main, '{:.2f}')}. The share of words that are copied from the source is "
        f"{for_each(controls.COPIED_WORDS, '{:.0f}%')}, and "
        f"{control[controls.REFERENCES_COPIED_WORDS]:.0f}% in the references."
    )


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
