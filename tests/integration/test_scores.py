"""Metrics, significance, several test sets, finished translations, and tables for a paper."""

import csv
import io
import json
import random
import sys
import tracemalloc
import types
from unittest import mock

import numpy as np
import pytest
import torch
from harness import cli, refusal, succeeds, train
from sacrebleu import BLEU, CHRF
from sacrebleu.significance import PairedTest

from fairseq_advaug.corpus.record import Settings
from fairseq_advaug.evaluation import figures, significance
from fairseq_advaug.evaluation.metrics import METRICS, ngrams
from fairseq_advaug.evaluation.results import Results
from fairseq_advaug.evaluation.scores import Scorer


def sentences(seed, error_rate=0.0, count=60):
    """The same sentences for one seed, with a share of wrong words."""
    words, errors = random.Random(seed), random.Random(error_rate)
    vocabulary = ["ẹ̀kọ́", "dára", "Ng'ombe", "wako", "ne+ki", "p+ta", "ye'", "tö,"]
    lines = [words.choices(vocabulary, k=words.randint(4, 12)) for _ in range(count)]
    return [" ".join("x" if errors.random() < error_rate else w for w in line) for line in lines]


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write_lines(name, lines):
        (tmp_path / name).write_text("".join(f"{line}\n" for line in lines))
        return name

    return write_lines


def evaluated(*arguments):
    return json.loads(succeeds("evaluate", *arguments, "--format=json"))


@pytest.fixture
def two_systems(write):
    return [
        *("--reference", write("reference", sentences(1))),
        *("--hypotheses", "worse", write("worse", sentences(1, 0.3))),
        *("--hypotheses", "better", write("better", sentences(1, 0.27))),
    ]


def test_each_metric_and_its_p_equal_sacrebleus(two_systems, monkeypatch):
    monkeypatch.setattr(ngrams, "_LINES_AT_ONCE", 7)
    monkeypatch.setattr(significance, "_DRAWS_AT_ONCE", 7 * 60)
    results = evaluated(*two_systems)
    ours = results["runs"][1]["scores"]["clean"]
    systems = [("worse", sentences(1, 0.3)), ("better", sentences(1, 0.27))]
    for name, metric in {"bleu": BLEU(), "chrf": CHRF(), "chrf++": CHRF(word_order=2)}.items():
        _, theirs = PairedTest(systems, {name: metric}, [sentences(1)], "bs", 1000)()
        theirs = list(theirs.values())[1][1]
        p_value = ours["p_value" if name == "bleu" else f"{name}_p_value"]
        assert ours[name] == pytest.approx(theirs.score)
        assert 0.002 < p_value == pytest.approx(theirs.p_value, abs=0.0011)
        assert results["signatures"][name] == str(metric.get_signature())
    assert 0 < ours["tokenized_bleu_p_value"] < 1


def test_the_bootstrap_of_many_lines_takes_little_memory(monkeypatch):
    monkeypatch.setattr(significance, "RESAMPLES", 200)
    statistics = np.ones((100_000, 10))
    tracemalloc.start()
    scores = significance.resampled_scores(statistics, lambda totals: totals[0], seed=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert scores.tolist() == [100_000] * 200 and peak < 100e6  # All draws at once take 160e6.


@pytest.mark.parametrize(
    ("lang", "line", "tokenizer"),
    [
        ("th", "แมวกินปลาที่บ้านของเรา", "char"),
        ("khm_Khmr", "ឆ្មាស៊ីត្រីនៅផ្ទះ", "char"),
        ("zh_CN", "我们喜欢猫", "zh"),
        ("cmn", "我们喜欢猫", "zh"),
        ("mine", "我们喜欢猫", "zh"),
        ("mine", "ねこがさかなをたべる", "char"),
        ("yor", "Ẹ̀kọ́ dára gan an ni", "13a"),
    ],
)
def test_a_perfect_translation_scores_100_whatever_its_language_is_called(lang, line, tokenizer):
    scorer = Scorer(Settings("en", lang, tokenizer="none"), [[line]])
    assert f"tok:{tokenizer}" in scorer.signatures()["bleu"]
    assert list(scorer.scores([line], [line]).values()) == pytest.approx([100] * 4)


def test_a_missing_mecab_is_named_before_anything_is_translated(write):
    files = ["--reference", write("text", ["ねこ"]), "--hypotheses", "a", "text"]
    with mock.patch("sacrebleu.metrics.bleu._get_tokenizer", side_effect=RuntimeError):
        assert "sacrebleu[ja]" in refusal("evaluate", *files, "-t", "jpn_Jpan")


def test_every_test_set_is_scored_against_its_own_references(data, trained, write, tmp_path):
    first, second = (
        [data / f"{s}.raw.{lang}" for lang in ("src", "tgt")] for s in ("test", "valid")
    )
    other = write("other", second[1].read_text().splitlines()[::-1])
    sets = [["--source", first[0], "--reference", first[1]]]
    sets += [["--source", second[0], "--reference", second[1], other, "--noisy", "x:1", second[1]]]
    model = [data, "--system", "model", trained, "--beam=1"]
    perfect = ["--hypotheses", "perfect", first[1], second[1], second[1]]
    succeeds("evaluate", *perfect, *sets[0], *sets[1], "--beam=1", *model, "--output", tmp_path)
    both = Results.load(tmp_path / "results.json")
    assert list(both.sources) == ["test.raw.src", "valid.raw.src", "valid.raw.src x:1"]
    alone = [
        each for flags in sets for each in evaluated(*model, *flags)["runs"][0]["scores"].values()
    ]
    assert [run.system for run in both.runs] == ["perfect", "model"]
    for name, scores in zip(both.sources, alone, strict=True):
        assert both.runs[0].scores[name]["bleu"] == pytest.approx(100)
        assert scores.items() < both.runs[1].scores[name].items()
    assert "nrefs:var" in both.signatures["bleu"]
    (chart,) = figures.charts(both)
    assert [point[1] for point in chart.lines["model"][0]] == [s["bleu"] for s in alone[1:]]
    succeeds("report", tmp_path)
    page = (tmp_path / "report.html").read_text()
    assert "21 test sentences" in page and "27 test sentences" in page and "p of chrF++" in page


def test_bundles_of_different_vocabularies_are_compared(data, separate_data, trained, tmp_path):
    train(separate_data, tmp_path, "--criterion=advaug", "--advaug-terms=clean", updates=1)
    models = {
        "joined": (data, trained),
        "separate": (separate_data, tmp_path / "checkpoint_last.pt"),
    }
    files = ["--source", data / "test.raw.src", "--reference", data / "test.raw.tgt", "--beam=1"]
    systems = []
    for name, (_, checkpoint) in models.items():
        succeeds("export", checkpoint, "--format=bundle", "--output", tmp_path / name)
        systems += ["--system", name, tmp_path / name]
    runs = evaluated(*systems, *files)["runs"]
    for run, (folder, checkpoint) in zip(runs, models.values(), strict=True):
        (alone,) = evaluated(folder, "--system", "a", checkpoint, *files)["runs"]
        assert run["hypotheses"] == alone["hypotheses"]
        assert alone["scores"]["clean"].items() <= run["scores"]["clean"].items()
    assert "translates src-tgt" in refusal("evaluate", *systems, *files, "-s=tgt", "-t=src")
    assert "as DATA" in refusal("evaluate", "--system", "a", trained, *files)


def test_translations_are_saved_before_anything_is_scored(data, trained, tmp_path):
    systems = ["--system", "a", trained, "--system", "b", trained, "--beam=1"]
    with mock.patch.object(METRICS["bleu"], "statistics", side_effect=KeyboardInterrupt):
        assert cli("evaluate", data, *systems, "--output", tmp_path).returncode == 130
    saved = sorted((tmp_path / "translations").iterdir())
    assert [len(path.read_text().splitlines()) for path in saved] == [21, 21]
    rescored = evaluated(data, "--hypotheses", "a", saved[0], *systems[3:])["runs"]
    assert rescored[0]["scores"]["clean"].items() < rescored[1]["scores"]["clean"].items()


def test_the_first_metric_leads_and_the_old_columns_keep_their_places(two_systems):
    table = succeeds("evaluate", *two_systems, "--metrics", "chrF++", "bleu").splitlines()
    assert table[0].split() == ["test", "set", "system", "runs", "chrF++", "gain", "p", "BLEU"]
    before, after = table[2].split(), table[3].split()
    assert float(after[4]) == pytest.approx(float(after[3]) - float(before[3]), abs=0.011)
    header, *_ = csv.reader(io.StringIO(succeeds("evaluate", *two_systems, "--format=csv")))
    assert header[3:9] == [
        "test_set",
        "bleu",
        "chrf",
        "tokenized_bleu",
        "p_value",
        "bleu_signature",
    ]
    assert {"chrf++", "chrf++_p_value", "chrf_p_value"} < set(header[11:])


def test_names_stay_text_in_latex_and_markdown(two_systems, tmp_path):
    name = "[a]_b\\input{x} 5% & $|\n<i>*~^#"
    runs = ["--hypotheses", name, "reference"] * 2
    succeeds("evaluate", *two_systems, *runs, "--metrics=chrf", "--output", tmp_path)
    *_, second, third, rule, _ = (tmp_path / "scores.tex").read_text().splitlines()
    assert [cell.strip() for cell in third.split(" & ")] == [
        "clean",
        r"{[}a{]}\_b\textbackslash{}input\{x\} 5\% \& \$\textbar{} \textless{}i\textgreater{}{*}"
        r"\textasciitilde{}\textasciicircum{}\#",
        r"100.00 $\pm$ 0.00\rlap{$^\dagger$} \\",
    ]
    assert rule == r"\bottomrule" and "dagger" not in second
    row = (tmp_path / "scores.md").read_text().splitlines()[4]
    assert [cell.strip() for cell in row.strip("|").split(" | ")] == [
        "clean",
        r"\[a\]\_b\\input{x} 5% &#38; &#36;\| &#60;i&#62;\*&#126;^#",
        "100.00 ± 0.00†",
    ]


def test_mistakes_are_named(two_systems, write):
    def message(*flags):
        return refusal("evaluate", *two_systems, *flags)

    assert "no partner in short" in message("--hypotheses", "a", write("short", sentences(1)[1:]))
    assert "repeat the flag" in message("--hypotheses", "a", "worse", "better")
    assert "needs one file for each of reference, worse" in message("--reference", "worse")
    assert "choose from bleu, chrf, chrf++" in message("--metrics=rouge")
    assert "give --source" in message("--metrics=comet")
    assert "no effect" in message("--comet-model=x") and "no effect" in message("--beam=2")
    assert "--system or --hypotheses" in refusal("evaluate", "--reference", "reference")
    with open("mac", "w", newline="") as file:
        file.write("one line\ranother line\r")
    assert "carriage return" in refusal("evaluate", "--reference=mac", "--hypotheses", "a", "mac")


def test_comet_is_optional_gets_its_p_and_loads_safely(two_systems, tmp_path, monkeypatch):
    flags = [*two_systems, "--source=reference", "--metrics=comet", "--comet-model", tmp_path]
    monkeypatch.setitem(sys.modules, "comet", None)
    assert "pip install 'fairseq-advaug[comet]'" in refusal("evaluate", *flags)

    def predict(samples, gpus, num_workers):
        assert all(each["src"] == each["ref"] for each in samples)
        return types.SimpleNamespace(scores=[float(each["mt"] == each["ref"]) for each in samples])

    stand_in = mock.Mock(**{"load_from_checkpoint.return_value.predict": predict})
    monkeypatch.setitem(sys.modules, "comet", stand_in)
    monkeypatch.setattr("importlib.metadata.version", lambda _: "2")
    (tmp_path / "checkpoints").mkdir()
    torch.save({"code": print}, tmp_path / "checkpoints" / "model.ckpt")
    assert "holds code" in refusal("evaluate", *flags)
    torch.save({}, tmp_path / "checkpoints" / "model.ckpt")
    runs = evaluated(*flags, "--hypotheses", "perfect", "reference")["runs"]
    exact = sum(a == b for a, b in zip(sentences(1), sentences(1, 0.3), strict=True))
    assert runs[0]["scores"]["clean"] == {"comet": pytest.approx(100 * exact / 60)}
    assert runs[2]["scores"]["clean"] == {"comet": 100, "comet_p_value": 1 / 1001}
