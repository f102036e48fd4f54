"""The Multi30k grid's bookkeeping and statistics. Its training is too slow for a test."""

import csv
import random
import shutil
import subprocess
import sys
from dataclasses import dataclass

import grid
import numpy as np
import pytest
import runs
import significance
import summary
import systems
from forked import in_fresh_process
from sacrebleu import BLEU
from standings import Standings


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
    assert significance.bleu(np.array(blocks(1, 0.2))) == pytest.approx(expected)


def test_short_translations_lose_length_but_not_precision():
    _, references = sentences(1, 0)
    short = [" ".join(reference.split()[:4]) for reference in references]
    counts = significance.block_counts(short, references)
    words = sum(len(reference.split()) for reference in references)
    assert significance.length_ratio(counts) == pytest.approx(4 * 210 / words)
    assert significance.precision(counts) == pytest.approx(100)
    assert significance.bleu(np.array(counts)) < 50


def test_a_gain_is_significant_unless_the_seeds_disagree():
    baseline = [blocks(1, 0.3), blocks(2, 0.3)]
    assert significance.p_value(baseline, baseline) > 0.5
    assert significance.p_value(baseline, [blocks(3, 0.2), blocks(4, 0.2)]) < 0.01
    assert significance.p_value(baseline, [blocks(3, 0.1), blocks(4, 0.35)]) > 0.2


def test_the_folder_of_an_lm_tells_its_training_time(lms):
    assert runs.seconds(next(lms.glob("*/train-lm.json")).parent) > 0


@dataclass
class MadeUpWorkshop:
    """A setting is its validation BLEU, and test BLEU ranks the other way."""

    def run(self, setting, seed):
        scores = dict.fromkeys(("bleu", "sacrebleu", "chrf"), 100 - float(setting))
        return {
            **dict.fromkeys(("train_seconds", "stock_epoch_seconds", "commit", "hardware"), 1),
            "setting": setting,
            "seed": seed,
            "valid_bleu": float(setting),
            "valid_nll": [[3.0]],
            "test": {"clean": scores, "word:0.1": scores},
        }


def test_further_seeds_go_to_the_best_on_validation_and_nothing_runs_twice(
    tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr(systems, "SETTINGS", {"baseline": {"a": "30", "b": "32", "c": "31"}})
    for new_runs in (5, 0):
        assert grid.train(MadeUpWorkshop(), Standings(tmp_path), ["baseline"], 2) == 0
        assert len(capsys.readouterr().out.splitlines()) == new_runs
    rows = csv.DictReader((tmp_path / "multi30k-10k.csv").read_text().splitlines())
    assert [(row["setting"], row["seed"], row["noise"]) for row in rows] == [
        ("32", seed, noise) for seed in "123" for noise in ("0", "0.1")
    ]


def test_every_system_gets_a_second_seed_before_any_gets_a_third(tmp_path, monkeypatch):
    monkeypatch.setattr(systems, "SETTINGS", {"baseline": {"a": "30"}, "sca": {"b": "31"}})
    for setting in ("30", "31"):
        runs.save(MadeUpWorkshop().run(setting, 1), tmp_path)
    assert Standings(tmp_path).missing(["baseline", "sca"]) == [("30", 2), ("31", 2), ("30", 3)]


def test_a_seed_that_the_warm_up_stopped_is_run_again_and_not_scored(tmp_path, monkeypatch):
    monkeypatch.setattr(systems, "SETTINGS", {"baseline": {"a": "30"}})
    standings = Standings(tmp_path)

    def store(setting, seed, epochs):
        run = MadeUpWorkshop().run("30", seed)
        runs.save({**run, "setting": setting, "valid_nll": [[3.0] * 30, [3.0] * epochs]}, tmp_path)

    for seed, epochs in ((1, 43), (2, 17), (3, 12)):
        store("30", seed, epochs)
    assert [run["seed"] for run in standings.seeds("baseline")] == [1, 2]
    assert standings.missing(["baseline"]) == [("30 --patience 20", 3)]
    store("30 --patience 20", 3, 50)
    assert [len(run["valid_nll"][-1]) for run in standings.seeds("baseline")] == [43, 17, 50]
    assert standings.missing(["baseline"]) == []


def test_a_failed_run_does_not_stop_the_others(tmp_path, monkeypatch):
    monkeypatch.setattr(systems, "SETTINGS", {"baseline": {"a": "no number", "b": "32"}})
    assert grid.train(MadeUpWorkshop(), Standings(tmp_path), ["baseline"], 1) == 1
    assert Standings(tmp_path).missing(["baseline"]) == [("no number", 1)]


def threads_of_a_new_interpreter(jobs):
    grid.share_threads(jobs)
    code = "import torch; print(torch.get_num_threads())"
    return int(subprocess.check_output([sys.executable, "-c", code]))


def test_the_commands_of_a_run_keep_to_its_share_of_the_threads(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    assert in_fresh_process(threads_of_a_new_interpreter, 1000) == 1


def test_the_published_tables_are_those_of_the_stored_runs(tmp_path):
    published = summary.ROOT / "benchmarks" / "results"
    shutil.copytree(published / "runs", tmp_path / "runs")
    standings = Standings(tmp_path)
    standings.write()
    for name in ("multi30k-10k.csv", "multi30k-10k-tuning.csv"):
        assert (tmp_path / name).read_bytes() == (published / name).read_bytes()
    for page in summary.PAGES:
        text = page.read_text(encoding="utf-8")
        assert "<!-- table headline -->" in text
        assert summary.Summary(standings).with_tables(text) == text
