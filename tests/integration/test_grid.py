"""The Multi30k grid: its bookkeeping, its statistics, and a miniature of its training."""

import csv
import random
import shutil
from dataclasses import replace

import grid
import numpy as np
import pytest
import runs
import significance
import summary
import systems
from harness import SMALL_SHAPE
from sacrebleu import BLEU
from standings import Standings
from warm_commands import warm_up

from fairseq_advaug.experiments.experiment import Experiment
from fairseq_advaug.experiments.flags import same_values
from fairseq_advaug.experiments.layers import choose_flags
from fairseq_advaug.experiments.methods import parse_method
from fairseq_advaug.experiments.workshop import checked_methods
from fairseq_advaug.runner import executors

PUBLISHED = summary.ROOT / "benchmarks" / "results"


def sentences(seed, wrong_share):
    """210 references, which leaves a short last block, and a copy with words wrong."""
    text, faults = random.Random(0), random.Random(seed)
    references = [text.choices("abcdefgh", k=text.randint(5, 12)) for _ in range(210)]
    hypotheses = [[w if faults.random() > wrong_share else "x" for w in r] for r in references]
    return [" ".join(h) for h in hypotheses], [" ".join(r) for r in references]


def blocks(seed, wrong_share):
    return significance.block_counts(*sentences(seed, wrong_share))


def test_blocks_add_up_to_the_bleu_of_the_corpus():
    hypotheses, references = sentences(1, 0.2)
    expected = BLEU().corpus_score(hypotheses, [references]).score
    assert significance.bleu(np.sum(blocks(1, 0.2), 0)) == pytest.approx(expected)


def test_short_translations_lose_length_but_not_precision():
    _, references = sentences(1, 0)
    short = [" ".join(reference.split()[:4]) for reference in references]
    counts = significance.block_counts(short, references)
    words = sum(len(reference.split()) for reference in references)
    assert significance.length_ratio(counts) == pytest.approx(4 * 210 / words)
    assert significance.precision(counts) == pytest.approx(100)
    assert significance.bleu(np.sum(counts, 0)) < 50


def test_a_gain_is_significant_unless_the_seeds_disagree():
    baseline = [blocks(1, 0.3), blocks(2, 0.3)]
    assert significance.p_value(baseline, baseline) > 0.5
    assert significance.p_value(baseline, [blocks(3, 0.2), blocks(4, 0.2)]) < 0.01
    assert significance.p_value(baseline, [blocks(3, 0.1), blocks(4, 0.35)]) > 0.2


def made_up(setting, seed):
    """A setting is its validation BLEU, and test BLEU ranks the other way."""
    scores = dict.fromkeys(("bleu", "sacrebleu", "chrf"), 100 - float(setting))
    return {
        **dict.fromkeys(("train_seconds", "stock_epoch_seconds", "commit", "hardware"), 1),
        "setting": setting,
        "seed": seed,
        "valid_bleu": float(setting),
        "valid_nll": [[3.0]],
        "test": {"clean": scores, "word:0.1": scores},
    }


class MadeUpGrid:
    def run(self, jobs):
        return {job: made_up(*job) for job in jobs if job[0] != "fails"}


def standings_of(results, **methods):
    seeds = {"baseline": 3, "sca": 2}
    return Standings(results, {k: Experiment(method=v, seeds=seeds[k]) for k, v in methods.items()})


def test_further_seeds_go_to_the_best_on_validation_and_nothing_runs_twice(tmp_path, capsys):
    for new_runs in (5, 0):
        standings = standings_of(tmp_path, baseline=["30", "32", "31"])
        assert grid.train(MadeUpGrid(), standings, ["baseline"]) == 0
        assert len(capsys.readouterr().out.splitlines()) == new_runs
    rows = csv.DictReader((tmp_path / "multi30k-10k.csv").read_text().splitlines())
    assert [(row["setting"], row["seed"], row["noise"]) for row in rows] == [
        ("32", seed, noise) for seed in "123" for noise in ("0", "0.1")
    ]


def test_every_system_gets_a_second_seed_before_any_gets_a_third(tmp_path):
    standings = standings_of(tmp_path, baseline=["30"], sca=["31"])
    for setting in ("30", "31"):
        standings.add(made_up(setting, 1))
    assert standings.missing(["baseline", "sca"]) == [("30", 2), ("31", 2), ("30", 3)]


def test_a_seed_that_the_warm_up_stopped_is_run_again_and_not_scored(tmp_path):
    standings = standings_of(tmp_path, baseline=["30"])

    def store(setting, seed, epochs):
        losses = [[3.0] * 30, [3.0] * epochs]
        standings.add(made_up("30", seed) | {"setting": setting, "valid_nll": losses})

    for seed, epochs in ((1, 43), (2, 17), (3, 12)):
        store("30", seed, epochs)
    assert [run["seed"] for run in standings.seeds("baseline")] == [1, 2]
    assert standings.missing(["baseline"]) == [("30@patience=20", 3)]
    store("30@patience=20", 3, 50)
    assert [len(run["valid_nll"][-1]) for run in standings.seeds("baseline")] == [43, 17, 50]
    assert standings.missing(["baseline"]) == []


def test_a_failed_run_does_not_stop_the_others(tmp_path):
    standings = standings_of(tmp_path, baseline=["fails", "32"])
    assert grid.train(MadeUpGrid(), standings, ["baseline"]) == 1
    assert standings.missing(["baseline"]) == [("fails", 1)]


def test_the_experiment_files_ask_for_what_the_stored_runs_had():
    standings = Standings(PUBLISHED)
    experiments = list(standings.experiments.values())
    assert all(map(checked_methods, experiments))
    assert standings.missing(list(standings.experiments)) == []
    assert grid.shared_options(experiments) == runs.FIRST_RELEASE["options"]
    for (name, _), run in standings.runs.items():
        method, words = parse_method(name), run["setting"].rpartition(" then ")[2].split()
        flags = choose_flags(experiments[0], method, True).flags
        flags["max-epoch"] = [str(method.epochs or experiments[0].epochs)]
        for flag, value in dict(zip(words[::2], words[1::2], strict=True)).items():
            assert flag.endswith("-lm") or same_values(flags[flag[2:]], [value])


def test_the_preset_recommended_is_the_grids_best():
    standings = Standings(PUBLISHED)
    best, preset = map(parse_method, (standings.chosen("recommended"), "recommended"))
    assert (best.pretrain, best.average) == (preset.pretrain, preset.average)
    assert choose_flags(Experiment(), best, True) == choose_flags(Experiment(), preset, True)


def test_the_grid_trains_and_refuses_other_text(text, tmp_path, monkeypatch):
    for split, name in (("train", "train"), ("valid", "val"), ("test", "test_2016_flickr")):
        for side, lang in (("src", "de"), ("tgt", "en")):
            kept = (text / f"{split}.{side}").read_text().splitlines(keepends=True)
            (tmp_path / f"{name}.{lang}").write_text("".join(kept[: 50 if split == "train" else 3]))
    small = replace(
        systems.read()["baseline"],
        method=["baseline@pretrain=1@average=2@epochs=2"],
        seeds=1,
        beam=1,
        noise=["typos:0.15"],
        flags=SMALL_SHAPE,
    )
    monkeypatch.setattr(systems, "read", lambda: {"baseline": small})
    monkeypatch.setitem(executors.START_METHODS, "cpu", "fork")
    monkeypatch.setattr(grid, "PAIRS", 40)
    warm_up()

    def run(results):
        folders = {"corpus": tmp_path, "work": tmp_path / "work", "results": results}
        grid.main([*(f"--{name}={path}" for name, path in folders.items()), "--commit=abc"])

    run(tmp_path / "results")
    (stored,) = runs.load(tmp_path / "results").values()
    assert list(map(len, stored["valid_nll"])) == [1, 2]
    assert list(stored["test"]) == ["clean", "typos:0.15"]
    (stock,) = (tmp_path / "work").glob("stock-*/train.log")
    assert "criterion: LabelSmoothedCrossEntropyCriterion" in stock.read_text()
    noise = (tmp_path / "work/stages/noisy-test.typos-0.15.json").read_text()
    assert "--min-letters 4" in noise

    monkeypatch.setattr(grid, "PAIRS", 30)
    for results, remedy in ((tmp_path / "results", "--results"), (tmp_path / "new", "--work")):
        with pytest.raises(SystemExit, match=f"other pairs; name another {remedy}"):
            run(results)


def test_the_published_tables_are_those_of_the_stored_runs(tmp_path):
    shutil.copytree(PUBLISHED / "runs", tmp_path / "runs")
    standings = Standings(tmp_path)
    standings.write()
    for name in ("multi30k-10k.csv", "multi30k-10k-tuning.csv"):
        assert (tmp_path / name).read_bytes() == (PUBLISHED / name).read_bytes()
    for page, table in zip(summary.PAGES, ("corpora", "headline", "tuning"), strict=True):
        text = page.read_text(encoding="utf-8")
        assert f"<!-- table {table} -->" in text
        assert summary.Summary(standings).with_tables(text) == text
