"""The list of runs in benchmarks/, and the docs' tables that come from its scores."""

import shutil
from dataclasses import replace

import evidence
import pytest
import tables
import yaml
from corpora import CORPORA
from harness import ROOT
from scores import add_scores, key_of, read_scores

from fairseq_advaug.experiments.experiment import Experiment
from fairseq_advaug.experiments.recommendation import recommend

EXPERIMENTS = ROOT / "benchmarks" / "experiments"


@pytest.mark.parametrize("page", tables.PAGES, ids=lambda path: path.name)
def test_the_docs_tables_are_those_of_the_scores(page):
    text = page.read_text("utf-8")
    assert "<!-- table " in text and tables.with_tables(text, read_scores()) == text


def test_a_table_has_the_mean_the_spread_and_the_gain():
    figures = [("baseline", 1, 20), ("baseline", 2, 22), ("sca", 1, 20.5)]
    rows = [
        {"corpus": "c", "system": x, "seed": n, "test": "clean", "bleu": str(b)}
        for x, n, b in figures
    ]
    assert tables.of_corpus("c", [tables.Column("BLEU")], rows) == [
        ["System", "BLEU"],
        ["`baseline`", "21.0 ± 1.4"],
        ["`sca`", "20.5 (-0.5)"],
    ]


def test_each_corpus_is_set_against_its_own_baseline():
    figures = [
        ("phoenix", "recommended", 25),
        ("phoenix", "baseline", 22),
        ("chren", "baseline", 9),
    ]
    rows = [{"corpus": c, "system": x, "test": "clean", "bleu": str(b)} for c, x, b in figures]
    assert tables.beside_published_scores(rows)[1:] == [
        ["PHOENIX-2014T", "22.0", "25.0 (+3.0)", "", "24.5"],
        ["ChrEn", "9.0", "", "", "15.8"],
    ]
    assert tables.of_languages(["chren", "phoenix"], [tables.Column("BLEU")], rows)[1:] == [
        ["Chren", "`baseline`", "9.0"],
        ["Phoenix", "`baseline`", "22.0"],
        ["Phoenix", "`recommended`", "25.0 (+3.0)"],
    ]


def test_minutes_of_other_hardware_are_marked_and_never_averaged_in():
    fast, slow, gpu = "EPYC, bf16, one thread", "EPYC, fp32, one thread", "H100, 17 runs at once"
    figures = [("baseline", fast, 10), ("sca", fast, 20), ("sca", slow, 50), ("sca", gpu, 2)]
    figures += [("aut", slow, 60), ("adv", gpu, 3)]
    rows = [
        {"corpus": "c", "system": x, "test": "clean", "hardware": h, "minutes": str(m)}
        for x, h, m in figures
    ]
    table = tables.of_corpus("c", tables.MINUTES, rows)
    assert [row[1:] for row in table[1:]] == [["10", ""], ["20", "2.0"], ["60†", ""], ["", "3.0"]]


def test_a_system_with_text_stands_beside_its_method_on_the_pairs_alone():
    figures = [("", "sca", 30), ("", "aut", 31), ("-monolingual", "sca, no rounds", 33)]
    unknown = dict.fromkeys(("length_ratio", "copied", "minutes", "hardware"), "")
    rows = [
        {"corpus": f"multi30k-4k{c}", "system": x, "test": "clean", "bleu": str(b)} | unknown
        for c, x, b in figures
    ]
    (row,) = tables.with_and_without_text(rows)[1:]
    assert row[:3] == ["`sca, no rounds`", "30.0", "33.0"]


def test_a_longer_try_is_no_further_seed_of_the_usual_one():
    rows = [
        {"corpus": "c", "system": x, "test": "valid", "bleu": "1", "length_ratio": "1"}
        for x in ("sca", "sca@epochs=80", "aut@anneal=true@epochs=4@average=2")
    ]
    assert [row[0] for row in tables.tries("c", rows)[1:]] == ["`sca`", "`sca@epochs=80`", "`aut`"]


def test_full_stops_count_as_matching_tokens():
    bleu = evidence.bleu_with_ending(["x b c d e"], ["a b c d e"], " .")
    assert bleu == pytest.approx(100 * (5 / 6 * 4 / 5 * 3 / 4 * 2 / 3) ** 0.25)


def test_no_two_runs_share_a_row_and_each_has_its_text():
    runs, scored = list(evidence.listed_runs(EXPERIMENTS)), list(map(key_of, read_scores()))
    assert len({run.key for run in runs}) == len(runs) and len(set(scored)) == len(scored)
    assert all(run.text and set(run.text) <= set(CORPORA[run.corpus]) for run in runs)


def test_runs_with_the_same_options_share_their_noise_and_lms_but_no_model(tmp_path):
    runs = {str(run): run for run in evidence.listed_runs(EXPERIMENTS) if not run.is_try}
    first, second = runs["multi30k-4k sca seed 1"], runs["multi30k-4k sca-tuned seed 1"]
    old_try = next(run for run in evidence.listed_runs(EXPERIMENTS) if run.is_try)
    assert first.shared(tmp_path) == second.shared(tmp_path) != old_try.shared(tmp_path)
    shared = {"joint-lm/stage.json", "text/noisy-test.word-0.1", "stages/noisy-test.word-0.1.json"}
    for name in (*shared, "sca-seed1/stage.json", "stages/data.json"):
        (tmp_path / "a" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "a" / name).touch()
    evidence.copy_shared_stages(tmp_path / "a", copy := tmp_path / "b")
    assert {str(x.relative_to(copy)) for x in copy.rglob("*") if x.is_file()} == shared


def test_a_run_that_is_given_shared_lms_keeps_todays_defaults(tmp_path):
    experiment = Experiment(source_lang="de", target_lang="en", out=tmp_path / "first")
    (lm := experiment.out / "noise-lm" / "de").mkdir(parents=True)
    (first := recommend(experiment, 4000)).save(experiment.out)
    for path in (lm / "checkpoint_best.pt", lm.parent / "stage.json"):
        path.touch()
    evidence.copy_shared_stages(experiment.out, later := tmp_path / "later")
    assert recommend(replace(experiment, out=later), 4000) == first and first.preset == "varied"


def test_it_runs_what_the_scores_lack_and_adds_their_rows(text, tmp_path, capsys):
    (tmp_path / "phoenix").mkdir()
    for name in CORPORA["phoenix"]:
        synthetic = name.replace("gloss", "src").replace(".de", ".tgt")
        shutil.copy(text / synthetic, tmp_path / "phoenix" / name)
    (folder := tmp_path / "list" / "1-phoenix").mkdir(parents=True)
    options = {f"{split}pref": split for split in ("train", "valid", "test")}
    options |= {"source-lang": "gloss", "target-lang": "de", "metric": "bleu", "noise": "typos:0.5"}
    options |= {"method": ["baseline", "swap@lr=0.01"], "epochs": 1, "pieces": 50, "beam": 1}
    options |= {"shared-settings": "none", "lenpen": 1}
    shape = ("layers=1", "embed-dim=16", "ffn-embed-dim=16")
    flags = [f"--{side}coder-{each}" for side in ("en", "de") for each in shape]
    (folder / "a.yaml").write_text(
        yaml.safe_dump(options | {"flags": [*flags, "--max-target-positions=60"]})
    )
    scores = tmp_path / "scores.csv"
    add_scores([{"corpus": "phoenix", "system": "baseline", "seed": "1", "test": "clean"}], scores)
    words = ["--corpora", tmp_path, "--work", tmp_path / "work", "--scores", scores, "--jobs=1"]
    words += ["--experiments", folder.parent, "--without-git", "--commit=abc"]

    assert evidence.main(list(map(str, words))) == 0
    _, clean, noisy, with_stops = read_scores(scores)
    assert with_stops["test"] == "full stops" and with_stops["bleu"]
    assert key_of(clean) == ("phoenix", "swap", "1", "clean") and noisy["test"] == "typos:0.5"
    assert clean["commit"] == "abc" and float(clean["minutes"]) > 0
    assert all(clean[name] for name in ("bleu", "chrf_plus", "length_ratio", "copied"))
    assert "baseline" not in capsys.readouterr().out
    assert evidence.main(list(map(str, words))) == 0 and not capsys.readouterr().out

    # A run may change its threads when it is resumed, but its minutes are then no longer one's.
    (out,) = (path.parent for path in (tmp_path / "work").glob("*/*/experiment.yaml"))
    trained = {path: path.stat().st_mtime_ns for path in out.glob("swap*/*.pt")}
    words += ["--scores", wider := tmp_path / "wider.csv", "--only=swap", "--threads=2"]
    assert evidence.main(list(map(str, words))) == 0
    assert yaml.safe_load((out / "experiment.yaml").read_text())["threads"] == 2
    assert trained and all(path.stat().st_mtime_ns == then for path, then in trained.items())
    (again,) = (row for row in read_scores(wider) if row["test"] == "clean")
    assert (again["bleu"], again["minutes"]) == (clean["bleu"], "")
