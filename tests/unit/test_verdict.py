"""The verdict, from standings and scores whose right answer is known."""

import numpy as np
import pytest

from fairseq_advaug.evaluation import figures
from fairseq_advaug.evaluation.report import write_report
from fairseq_advaug.evaluation.results import CLEAN, Results, Run
from fairseq_advaug.evaluation.scores import Measure
from fairseq_advaug.evaluation.significance import RESAMPLES
from fairseq_advaug.evaluation.verdict import Standing, best_run, is_still_improving, judge


def judged(*runs):
    """Each run is a system, its scores on validation and on test, and its seconds."""
    noise = np.random.default_rng(0).normal(size=(len(runs), RESAMPLES))
    standings = [
        Standing(s, 1, valid, 1, 1, seconds, False, False) for s, valid, _, seconds in runs
    ]
    measures = [Measure(run[2], run[2] + own) for run, own in zip(runs, noise, strict=True)]
    own = [Run(run[0], "", 1, {}, {CLEAN: ["a"]}, {CLEAN: {"bleu": run[2]}}) for run in runs]
    results = Results("a", "b", "", {}, {CLEAN: ["a"]}, [["a"]], own, {"bleu": "BLEU"})
    results.verdict = judge(standings, results, measures)
    return results, standings


def test_the_winner_is_that_of_validation_whatever_the_test_says():
    verdict = judged(("base", 10, 20, 60), ("a", 12, 15, 180), ("b", 11, 30, 60))[0].verdict
    assert (verdict.winner, verdict.gain) == ("a", -5)
    assert verdict.interval == pytest.approx([-5 - 1.96 * 2**0.5, -5 + 1.96 * 2**0.5], abs=0.3)
    assert "is a loss" in verdict.sentences[1] and "3.0 times" in verdict.sentences[2]


def test_a_baseline_that_wins_is_held_against_its_best_rival():
    verdict = judged(("base", 12, 20, 1), ("a", 9, 30, 1), ("b", 12, 21, 1))[0].verdict
    assert (verdict.winner, verdict.gain) == ("base", 1)
    assert "within chance" in verdict.sentences[1]


def test_seeds_that_disagree_widen_the_interval_and_the_mean_picks_the_winner():
    base = [("base", 10, 20, 1)] * 2
    steady, _ = judged(*base, ("a", 11, 25, 1), ("a", 11, 25, 1))
    shaky, standings = judged(*base, ("a", 4, 15, 1), ("a", 15, 35, 1))
    assert steady.verdict.interval[0] > 0 > shaky.verdict.interval[0]
    assert shaky.verdict.winner == best_run(standings).system == "base"


@pytest.mark.parametrize(
    ("losses", "improving"),
    [
        ([5], True),
        ([5, 4, 3, 2.5, 2.4], True),
        ([5, 3, 2, 2.1, 2.2], False),
        ([5, 2, 1.999], False),
    ],
)
def test_convergence_is_read_from_the_last_validations(losses, improving):
    assert is_still_improving({"valid": [{"loss": loss} for loss in losses]}) == improving


def test_the_page_opens_with_the_verdict_as_text(tmp_path):
    results, _ = judged(("base", 1, 1, 1), ("<b>", 2, 2, 1))
    (tmp_path / "results.json").write_text(results.to_json())
    page = write_report(Results.load(tmp_path / "results.json"), tmp_path).read_text()
    assert page.index("&lt;b&gt; wins on validation") < page.index("<h2>Scores")


def test_one_value_of_a_setting_is_no_sweep():
    def sweeps(*names):
        results, _ = judged(*((name, 1, 1, 1) for name in names))
        return [chart.x_label for chart in figures.charts(results) if chart.name == "sweep"]

    assert sweeps("baseline", "aut@average=2") == []
    assert sweeps("baseline", "aut@aut.alpha=2", "aut@aut.alpha=4") == ["aut.alpha"]
