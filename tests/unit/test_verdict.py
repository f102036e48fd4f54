"""The verdict, the tables and the page, for synthetic translations whose worth is known."""

import random
import re

import numpy as np
import pytest

from fairseq_advaug.corpus.record import Settings
from fairseq_advaug.evaluation import figures, tables
from fairseq_advaug.evaluation.inputs import Texts
from fairseq_advaug.evaluation.report import PAGE_NAME, page_files
from fairseq_advaug.evaluation.results import CLEAN, Background, Results, Run
from fairseq_advaug.evaluation.scores import metrics_for, score
from fairseq_advaug.evaluation.significance import RESAMPLES, SIGNIFICANT, significance
from fairseq_advaug.evaluation.training_log import has_diverged
from fairseq_advaug.evaluation.verdict import (
    Standing,
    best_run,
    is_still_improving,
    judge,
    ranked_lines,
)

LATIN, CYRILLIC = "abcdefghiklmnopu", "абцдефгхиклмнопу"
_random = random.Random(0)
WORDS = ["".join(_random.choices(LATIN, k=5)) for _ in range(200)]
REFERENCES = [" ".join(_random.choices(WORDS, k=8)) for _ in range(40)]
SOURCES = [line.translate(str.maketrans(LATIN, CYRILLIC)) for line in REFERENCES]
COGNATES = [re.sub(r"\w\b", "x", line) for line in REFERENCES]  # A closely related language.


def right(share, others=None, seed=0):
    """Translations in which this share of words is right. The rest are of `others`, or wrong."""
    rng, lines = random.Random(f"{share} {seed}"), []
    for line, other in zip(REFERENCES, others or ["zzzzz " * 8] * 40, strict=True):
        pairs = zip(line.split(), other.split(), strict=True)
        lines.append(" ".join(own if rng.random() < share else wrong for own, wrong in pairs))
    return lines


def losses(*values):
    rows = [{"num_updates": number, "loss": loss} for number, loss in enumerate(values)]
    return {"valid": [row if row["loss"] else {"num_updates": 9} for row in rows]}


def judged(*runs, size=40, sources=SOURCES, curves=None, **background):
    """Each run is a system, its score on validation, and its translations."""
    texts = Texts(CLEAN, {CLEAN: sources[:size]}, [REFERENCES[:size]])
    metrics = metrics_for(Settings("a", "b", tokenizer="none"), [texts], ["chrf++"])
    own = [Run(system, "", 1, {}, {CLEAN: lines[:size]}) for system, _, lines in runs]
    own[0].curves = curves or {}
    results = score(own, [texts], metrics)
    results.background = Background(**background)
    standings = [
        Standing(system, 1, valid, 1, 1, 60 * valid, False, False)
        for system, valid, _ in runs
        if valid
    ]
    results.verdict = judge(results, standings)
    return results, " ".join(results.verdict.sentences), standings


def everywhere(results):
    """What each of the verdict, the page and the three tables says."""
    verdict = " ".join([*results.verdict.sentences, *results.verdict.warnings])
    page = page_files(results, None, 1)[PAGE_NAME].decode()
    return [verdict, page, *(tables.RENDERERS[x](results) for x in ("table", "latex", "markdown"))]


BASE, BETTER = ("base", 10, right(0.4)), ("better", 30, right(0.8))


def test_a_real_gain_is_called_one_beside_the_size_the_controls_and_the_cost():
    results, text, _ = judged(BASE, BETTER)
    assert "test set of 40 sentences" in text and "That is a gain." in text and "3.0 times" in text
    assert "The untranslated source scores 0.00 chrF++" in text and not results.verdict.warnings
    assert "0% for better and 0% for base, and 0% in the references" in text


def test_the_winner_is_that_of_validation_and_a_loss_has_a_mark_of_its_own():
    results, text, _ = judged(BASE, ("worse", 12, right(0.1)), ("better", 11, right(0.8)))
    assert results.verdict.winner == "worse" and "That is a loss." in text
    assert results.verdict.interval[0] < results.verdict.gain < results.verdict.interval[1] < 0
    rows = tables.as_markdown(results).splitlines()[2:5]
    assert [re.findall("[†↓]", row) for row in rows] == [[], ["↓"], ["†"]]
    assert re.search(r"worse.*downarrow.*\n.*better.*dagger", tables.as_latex(results))


def test_a_baseline_that_wins_is_held_against_its_best_rival():
    results, text, _ = judged(("base", 12, right(0.4)), ("a", 9, right(0.9)), ("b", 12, right(0.4)))
    assert (results.verdict.winner, results.verdict.gain) == ("base", 0)
    assert "within chance" in text


def test_seeds_that_disagree_are_within_chance_in_the_verdict_the_tables_and_the_page():
    """Each of the three runs differs from the baseline by far more than the sentences explain."""
    shaky = [("shaky", valid, right(share)) for valid, share in ((4, 0.1), (4, 0.2), (15, 0.8))]
    results, text, standings = judged(*[("base", 10, right(0.5, seed=n)) for n in range(3)], *shaky)
    assert (
        "within chance" in text and results.verdict.winner == best_run(standings).system == "base"
    )
    (p_value,) = {run.scores[CLEAN]["chrf++_p_value"] for run in results.systems["shaky"]}
    _, page, table, latex, markdown = everywhere(results)
    assert p_value > 0.2 and f"{p_value:.3f}" in page and f"{p_value:.3f}" in table
    assert "rlap" not in latex and not re.search(r"\d[†↓]", markdown)


def test_the_interval_leaves_out_zero_exactly_when_p_is_significant():
    for below_zero in range(15, 35):
        gains = np.arange(RESAMPLES) - below_zero + 0.5
        for sign in (1, -1):
            test = significance([np.zeros(RESAMPLES)], [sign * gains])
            assert (test.p_value < SIGNIFICANT) == (test.low * test.high > 0) == (below_zero < 25)


@pytest.mark.parametrize("size", [1, 19])
def test_too_few_sentences_give_no_judgement_anywhere(size):
    results, text, _ = judged(BASE, BETTER, size=size)
    assert f"test set of {size} sentence" in text and "too few sentences" in text
    assert "a gain" not in text and "interval" not in text and results.verdict.interval is None
    assert "chrf++_p_value" not in results.runs[1].scores[CLEAN]
    assert all(f"the set has {size}." in each for each in everywhere(results))


def test_repeated_sentences_count_once():
    results, *_ = judged(BASE, BETTER)
    results.references = [REFERENCES[:4] * 10]
    assert "the set has 4." in tables.as_table(results)


def test_a_winner_below_the_untranslated_source_has_no_gain():
    results, text, _ = judged(("base", 1, right(0.05)), ("a", 2, right(0.3)), sources=COGNATES)
    assert results.verdict.interval[0] > 0 and "is a gain" not in text
    assert "a scores no more than the untranslated source" in text
    assert all("No better than the untranslated source" in each for each in everywhere(results))


def test_a_lead_by_copying_is_neither_a_gain_nor_a_loss():
    honest, glosser = ("honest", 1, right(0.6)), ("glosser", 2, right(0.6, COGNATES))
    for runs, kind in (((honest, glosser), "gain"), ((glosser, honest), "loss")):
        results, text, _ = judged(*runs, sources=COGNATES)
        assert f"does not count as a {kind}, because glosser leaves more words untranslated" in text
        assert all("glosser leaves more words" in each for each in everywhere(results))
        assert "rlap" not in tables.as_latex(results)
    words = " ".join(glosser[2]).split()
    share = 100 * sum(word.endswith("x") for word in words) / len(words)
    assert results.mean("glosser", CLEAN, "copied_words") == pytest.approx(share)


def test_a_lead_by_length_alone_is_no_gain_but_a_longer_and_better_translation_is():
    short = [" ".join(line.split()[:2]) for line in right(0.3)]
    padded = [f"{line} {' '.join(WORDS[:7])}" for line in short]
    results, text, _ = judged(("base", 1, short), ("padded", 2, padded))
    assert results.verdict.interval[0] > 0 and "does not count as a gain, because padded wr" in text
    assert "That is a gain." in judged(("base", 1, short), BETTER)[1]


@pytest.mark.parametrize(
    ("values", "diverged"),
    [
        ([25, 90, 359], True),
        ([400, 359], True),
        ([9, 4, None], True),  # NaN
        ([9, 4, 10], True),
        ([9, 4, 7], False),  # Overfitting
        ([14, 0.2, 0.9], False),
        ([], False),
    ],
)
def test_divergence_is_read_from_the_losses(values, diverged):
    assert has_diverged(losses(*values)) == diverged


def test_a_baseline_that_diverged_is_named_and_gives_no_gain():
    results, text, _ = judged(BASE, BETTER, curves=losses(25, 359))
    assert "as base diverged" in text and "is a gain" not in text
    assert "rlap" not in tables.as_latex(results)
    assert all("Diverged: base, seed 1" in each for each in everywhere(results))
    standing = Standing("base", 1, 1, 1, 1, 1, False, False, has_diverged=True)
    assert "Diverged: base" in ranked_lines([standing], "BLEU")[-1]


def test_a_failed_run_is_named_and_hides_no_other_score():
    results, text, _ = judged(BASE, BETTER, failed=["wild, seed 1"])
    assert "That is a gain." in text
    assert all("without scores: wild, seed 1" in each for each in everywhere(results))
    assert "as better diverged" in judged(BASE, BETTER, failed=["better, seed 2"])[1]


@pytest.mark.parametrize(
    ("background", "words", "is_a_gain"),
    [
        ({"left_out": 10}, "left out 10 pairs", True),
        ({"findings": ["3 pairs have mojibake."]}, "3 pairs have mojibake.", True),
        ({"kept": 34}, "Training saw 34 test sentences", False),
        ({"test_is_validation": True}, "also the validation set", False),
    ],
)
def test_leaks_and_damage_are_told_everywhere(background, words, is_a_gain, tmp_path):
    results, text, _ = judged(BASE, BETTER, **background)
    assert (r"\dagger" in tables.as_latex(results)) == is_a_gain
    (tmp_path / "results.json").write_text(results.to_json())
    assert all(words in each for each in everywhere(Results.load(tmp_path / "results.json")))
    assert ("is a gain" in text) == is_a_gain


def test_the_winner_is_held_against_the_model_that_it_started_from():
    _, text, _ = judged(BASE, BETTER, ("old", None, right(0.99)), start="old")
    assert re.search(r"against base, .* is a gain\..* better scores -.* against old, .* loss", text)
    assert "against old" in judged(BASE, ("old", None, right(0.1)), start="old")[1]


@pytest.mark.parametrize(
    ("values", "improving"),
    [
        ([5], True),
        ([5, 4, 3, 2.5, 2.4], True),
        ([5, 3, 2, 2.1, 2.2], False),
        ([5, 2, 1.999], False),
    ],
)
def test_convergence_is_read_from_the_last_validations(values, improving):
    assert is_still_improving(losses(*values)) == improving


def test_the_page_opens_with_the_verdict_as_text():
    page = everywhere(judged(BASE, ("<b>", 20, right(0.5)))[0])[1]
    assert page.index("&lt;b&gt; wins on validation") < page.index("<h2>Scores")


def test_one_value_of_a_setting_is_no_sweep():
    def sweeps(*names):
        results, *_ = judged(*((name, 1, REFERENCES) for name in names), size=1)
        return [chart.x_label for chart in figures.charts(results) if chart.name == "sweep"]

    assert sweeps("baseline", "aut@average=2") == []
    assert sweeps("baseline", "aut@aut.alpha=2", "aut@aut.alpha=4") == ["aut.alpha"]
