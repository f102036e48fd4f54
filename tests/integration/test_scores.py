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

from fairseq_advaug.evaluation import figures, significance
from fairseq_advaug.evaluation.metrics import METRICS, ngrams
from fairseq_advaug.evaluation.results import Results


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


def test_each_metric_equals_sacrebleus_and_its_p_that_of_a_plain_bootstrap(
    two_systems, monkeypatch
):
    monkeypatch.setattr(ngrams, "_LINES_AT_ONCE", 7)
    monkeypatch.setattr(significance, "_DRAWS_AT_ONCE", 7 * 60)
    results = evaluated(*two_systems)
    ours = results["runs"][1]["scores"]["clean"]
    texts = sentences(1, 0.3), sentences(1, 0.27)
    for name, metric in {"bleu": BLEU(), "chrf": CHRF(), "chrf++": CHRF(word_order=2)}.items():
        assert ours[name] == pytest.approx(metric.corpus_score(texts[1], [sentences(1)]).score)
        assert results["signatures"][name] == str(metric.get_signature())
        rows = [np.array(metric._extract_corpus_statistics(x, [sentences(1)])) for x in texts]
        gains = [
            np.diff([metric._compute_score_from_stats(x[drawn].sum(0)).score for x in rows])
            for drawn in np.random.default_rng(12345).choice(60, (1000, 60))
        ]
        p_value = ours["p_value" if name == "bleu" else f"{name}_p_value"]
        smaller_tail = min(np.mean(np.less(gains, 0)), np.mean(np.greater(gains, 0)))
        assert 0.01 < p_value == pytest.approx(2 * smaller_tail, abs=0.003)
    assert 0 < ours["tokenized_bleu_p_value"] < 1


def test_the_bootstrap_of_many_lines_takes_little_memory(monkeypatch):
    monkeypatch.setattr(significance, "RESAMPLES", 200)
    statistics = np.ones((100_000, 10))
    tracemalloc.start()
    scores = significance.resampled_scores(statistics, lambda totals: totals[0])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert scores == [100_000] * 200 and peak < 100e6  # All draws at once take 160e6.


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
def test_a_perfect_translation_scores_100_in_any_language(lang, line, tokenizer, write):
    results = evaluated("-t", lang, "--reference", write("a", [line]), "--hypotheses", "a", "a")
    assert f"tok:{tokenizer}" in results["signatures"]["bleu"]
    scores = results["runs"][0]["scores"]["clean"]
    assert [scores[name] for name in results["metrics"]] == pytest.approx([100] * 4)


def test_tokenised_bleu_counts_moses_words_and_case_can_be_ignored(write):
    files = ["--reference", write("a", ["It's a dog, too."]), "--hypotheses", "a"]
    results = evaluated("-t=en", *files, write("b", ["it's a dog , too ."]), "--lowercase")
    assert "case:lc" in results["signatures"]["bleu"]
    assert results["runs"][0]["scores"]["clean"]["tokenized_bleu"] == pytest.approx(100)


def test_a_blank_is_no_reference(write):
    full = sentences(1)
    short = [" ".join(line.split()[:4]) for line in full]
    system = ["--hypotheses", "a", write("short", short), "--metrics", "bleu", "chrf"]
    patchy = write("patchy", [line * (number % 9 == 0) for number, line in enumerate(full)])

    def scores(*references):
        return evaluated("--reference", *references, *system)["runs"][0]["scores"]["clean"]

    alone = scores(write("full", full))
    assert 50 > alone["bleu"] == BLEU().corpus_score(short, [full]).score
    assert scores("full", patchy) == scores(patchy, "full") == alone
    assert scores(patchy)["bleu"] == BLEU().corpus_score(short[::9], [full[::9]]).score
    assert "7 test sentences" in succeeds("evaluate", "--reference", patchy, *system)


@pytest.mark.parametrize(
    ("form", "cause"),
    [
        ('<seg id="{number}">{line}</seg>', "SGML or XML"),
        ("<s id='{number}'>{line}</s>", "SGML or XML"),
        ("dá@@ ra {line}", "subword pieces"),
        ("▁dá ra ▁{line}", "subword pieces"),
        ("H-{number}\t-0.5\t{line}", "fairseq-generate"),
    ],
)
def test_what_is_not_plain_text_is_refused_unless_it_is_a_stray_line(form, cause, write):
    plain = sentences(1)
    wrapped = [form.format(number=number, line=line) for number, line in enumerate(plain)]
    write("plain", plain), write("wrapped", wrapped), write("stray", [wrapped[0], *plain[1:]])
    for reference, output in (("plain", "wrapped"), ("wrapped", "plain"), ("wrapped", "wrapped")):
        message = refusal("evaluate", "--reference", reference, "--hypotheses", "a", output)
        assert "wrapped, line 1" in message and cause in message
    assert evaluated("--reference=stray", "--hypotheses", "a", "plain", "--metrics=bleu")


def test_a_folder_loses_only_its_own_stale_files_and_holds_no_path(two_systems, tmp_path):
    out = tmp_path / "out"
    flags = [tmp_path / each if (tmp_path / each).is_file() else each for each in two_systems]
    flags[3], flags[6] = "worse", "better"
    succeeds("evaluate", *flags, "--metrics=bleu", "--output", out)
    succeeds("report", out)
    assert not [path for path in out.rglob("*.*") if tmp_path.name in path.read_text()]
    (out / "translations" / "postedits.txt").write_text("mine")
    again = ["evaluate", *two_systems[:5], "--metrics=bleu", "--output", out]
    succeeds(*again)
    names = sorted(path.name for path in (out / "translations").glob("*.txt"))
    assert names == ["1-worse.1-clean.txt", "postedits.txt"]
    assert "also an input" in refusal(*again, "--hypotheses", "b", out / "translations" / names[0])
    for name, command in (
        ("report.html", ["report", out]),
        ("scores.md", again),
        (f"translations/{names[0]}", again),
    ):
        content = (out / name).read_text()
        (out / name).write_text(f"{content}edited")
        assert f"{name} would be lost" in refusal(*command)
        assert (out / name).read_text().endswith("edited")
        (out / name).write_text(content)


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


def test_a_bundle_is_scored_with_its_stored_length_penalty(data, trained, tmp_path):
    succeeds("export", trained, "--format=bundle", "--lenpen=-5", "--output", tmp_path / "bundle")
    system = [data, "--system", "a", tmp_path / "bundle", "--metrics=bleu"]
    own, named, other = (evaluated(*system, *x) for x in ([], ["--lenpen=-5"], ["--lenpen=5"]))
    assert own == named and own["search"] == "beam 5, length penalty -5"
    assert own["runs"][0]["hypotheses"] != other["runs"][0]["hypotheses"]
    translated = succeeds("translate", tmp_path / "bundle", "--input", data / "test.raw.src")
    assert own["runs"][0]["hypotheses"]["clean"] == translated.splitlines()


def test_a_test_on_training_text_is_called_one(data, text, trained, write):
    files = []
    for flag, lang in (("--source", "src"), ("--reference", "tgt")):
        seen, new = ((text / f"{x}.{lang}").read_text().splitlines() for x in ("train", "test"))
        files += [flag, write(lang, [*seen[:3], *new[:4]])]
    table = succeeds("evaluate", data, "--system", "a", trained, *files, "--beam=1")
    assert "Training saw 3 test sentences" in table


def test_translations_are_saved_before_anything_is_scored(data, trained, tmp_path):
    systems = ["--system", "a", trained, "--system", "b", trained, "--beam=1"]
    with mock.patch.object(METRICS["bleu"], "statistics", side_effect=KeyboardInterrupt):
        assert cli("evaluate", data, *systems, "--output", tmp_path).returncode == 130
    saved = sorted((tmp_path / "translations").glob("*.txt"))
    assert [len(path.read_text().splitlines()) for path in saved] == [21, 21]
    rescored = evaluated(data, "--hypotheses", "a", saved[0], *systems[3:])["runs"]
    assert rescored[0]["scores"]["clean"].items() < rescored[1]["scores"]["clean"].items()


def test_the_first_metric_leads_and_each_has_its_columns(two_systems):
    table = succeeds("evaluate", *two_systems, "--metrics", "chrF++", "bleu").splitlines()
    assert table[0].split() == ["test", "set", "system", "runs", "chrF++", "gain", "p", "BLEU"]
    before, after = table[2].split(), table[3].split()
    assert float(after[4]) == pytest.approx(float(after[3]) - float(before[3]), abs=0.011)
    header, *_ = csv.reader(io.StringIO(succeeds("evaluate", *two_systems, "--format=csv")))
    assert {"test_set", "bleu", "p_value", "bleu_signature", "chrf++_p_value"} < set(header)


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
    assert runs[0]["scores"]["clean"]["comet"] == pytest.approx(100 * exact / 60)
    assert runs[2]["scores"]["clean"].items() > {"comet": 100, "comet_p_value": 2 / 1001}.items()
