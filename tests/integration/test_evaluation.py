"""evaluate, report and preview."""

import csv
import html.parser
import json
import re
import shutil
import subprocess
import sys

import pytest
import torch
from harness import (
    ADVAUG,
    STOCK,
    augment,
    cli,
    generate,
    load,
    refusal,
    succeeds,
    train,
)

from fairseq_advaug.evaluation import figures
from fairseq_advaug.evaluation.results import Results, Run
from fairseq_advaug.evaluation.training_log import read_curves

NAME = '=1+1 <b>"$x^$" & _co'
MARKUP = "<script>alert(1)</script> שלום 你好"


@pytest.fixture(scope="module")
def weak(data, tmp_path_factory):
    """A checkpoint with its log, in a folder with an awkward name."""
    folder = tmp_path_factory.mktemp("weak") / "a <i> 'b'"
    run = train(data, folder, *ADVAUG, "--max-tokens=2048", updates=12)
    (folder / "train.log").write_text(run.log)
    return folder / "checkpoint_last.pt"


@pytest.fixture(scope="module")
def evaluated(data, trained, weak, tmp_path_factory):
    folder = tmp_path_factory.mktemp("evaluated")
    lines = {lang: (data / f"test.raw.{lang}").read_text().splitlines() for lang in ("src", "tgt")}
    (folder / "source").write_text("".join(f"{line} {MARKUP}\r\n" for line in lines["src"]))
    (folder / "first").write_text("\n".join(lines["tgt"]) + "\n")
    (folder / "second").write_text("\n".join(reversed(lines["tgt"])) + "\n")
    files = ["--source", folder / "source", "--reference", folder / "first", folder / "second"]
    systems = ["--system", "weak", weak, "--system", NAME, trained, weak, "--system", "same", weak]
    noisy = ["--noisy", "typos:0.1", data / "test.raw.src"]
    succeeds("evaluate", data, *systems, *files, *noisy, "--beam=2", "--output", folder)
    return folder


def test_scores_equal_the_sacrebleu_commands(evaluated):
    results = Results.load(evaluated / "results.json")
    (file,) = (evaluated / "translations").glob("2-*typos*")

    def sacrebleu(*flags):
        command = [sys.executable, "-m", "sacrebleu", evaluated / "first", evaluated / "second"]
        return json.loads(subprocess.check_output([*command, "--force", "--width=6", *flags]))

    ours = results.runs[1].scores["typos:0.1"]
    theirs = sacrebleu("-i", file, "-m", "bleu", "chrf")
    for name, score in zip(("bleu", "chrf"), theirs, strict=True):
        assert 10 < ours[name] == pytest.approx(score["score"], abs=1e-6)
        assert results.signatures[name] == score["signature"]
    assert results.runs[3].scores["clean"]["p_value"] == 1


def test_translations_are_those_of_fairseq_generate(data, trained):
    stock = generate(data, trained, "--beam=3", "--remove-bpe").stdout
    stock = dict(re.findall(r"^D-(\d+)\t\S+\t(.*)$", stock, re.MULTILINE))
    results = json.loads(
        succeeds("evaluate", data, "--system", "a", trained, "--beam=3", "--format=json")
    )
    assert results["runs"][0]["hypotheses"]["clean"] == [stock[str(i)] for i in range(21)]


def test_an_empty_or_over_long_line_shifts_nothing(data, trained, tmp_path):
    state = load(trained)
    state["cfg"]["task"]["max_source_positions"] = 30
    torch.save(state, tmp_path / "short.pt")
    sentences = (data / "test.raw.src").read_text().splitlines()[:3]
    outputs = []
    for lines in (sentences, ["", sentences[0], "dog " * 99, sentences[1], " ", sentences[2]]):
        (tmp_path / "text").write_text("\n".join(lines))
        files = ["--source", tmp_path / "text", "--reference", tmp_path / "text"]
        result = cli(
            "evaluate", data, "--system", "a", tmp_path / "short.pt", *files, "--format=json"
        )
        outputs.append(json.loads(result.stdout)["runs"][0]["hypotheses"]["clean"])
    assert outputs[1][1::2] == outputs[0] and outputs[1][0] == outputs[1][4] == ""
    assert "line 3: " in result.stderr and outputs[1][2]


def test_mismatched_inputs_are_refused(data, separate_data, trained):
    system = ["--system", "a", trained]
    files = ["--source", data / "test.raw.src", "--reference", data / "valid.raw.tgt"]
    assert "valid.raw.tgt, line 22: no partner" in refusal("evaluate", data, *system, *files)
    assert "not trained with the dictionaries" in refusal("evaluate", separate_data, *system)
    assert "a name, then" in refusal("evaluate", data, "--system", trained)


def test_a_name_stays_text_in_the_csv(evaluated):
    with (evaluated / "scores.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["system"] for row in rows[::2]] == ["weak", f"'{NAME}", f"'{NAME}", "same"]


class Page(html.parser.HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text, self.addresses = set(), "", []
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_the_report_is_self_contained_and_users_text_stays_text(evaluated, tmp_path):
    succeeds("report", evaluated, "--output", tmp_path, "--title", MARKUP)
    page = Page(tmp_path / "report.html")
    assert not page.tags & {"script", "b", "i", "link"}
    assert NAME in page.text and page.text.count(MARKUP) > 3
    assert "±" in page.text
    assert all(address.startswith("data:image/svg+xml") for address in page.addresses)
    names = {path.stem.rpartition("-")[0] for path in (tmp_path / "figures").glob("*.pdf")}
    assert names == {"noise", "updates", "time", "terms", "curriculum"}
    assert html.escape(NAME, quote=False) in (tmp_path / "figures" / "noise-1.svg").read_text()


def test_a_sweep_is_drawn_from_the_systems_names():
    scores = [("base", 1), ("aut@alpha=8", 4), ("aut@alpha=8", 6), ("aut@alpha=0.2", 2)]
    runs = [Run(name, "", 1, scores={"clean": {"bleu": bleu}}) for name, bleu in scores]
    (chart,) = figures.charts(Results("a", "b", "", {}, {"clean": []}, [], runs))
    assert chart.lines == {"aut": [[(0.2, 2, None), (8, 5, pytest.approx(2**0.5))]]}
    assert chart.level == ("base", 1) and figures.draw(chart, "pdf").startswith(b"%PDF")


def test_both_log_formats_give_the_same_curves(data, tmp_path):
    curves = []
    for style in ("json", "simple"):
        run = train(
            data, tmp_path / style, *ADVAUG, "--max-tokens=4096", "--log-format", style, updates=4
        )
        (tmp_path / "log").write_text(f'{run.log}\n{run.log}\n{{"epoch": 9, "train_lo')
        curves.append(
            [
                (kind, row["num_updates"], row["nll_loss"], row.get("adv_loss"))
                for kind, rows in read_curves(tmp_path / "log").items()
                for row in rows
            ]
        )
    assert curves[0] == curves[1] and len(curves[0]) >= 4


def test_a_preview_marks_changes_that_raise_the_loss_and_shows_soft_words(
    data, lms, trained, tmp_path
):
    flags = [*ADVAUG, *augment("sca", lms), "--finetune-from-model", trained, "--lr=1e-5"]
    train(data, tmp_path, *flags, "--augment-prob=1", "--advaug-src-ratio=1", updates=1)
    output = succeeds("preview", data, tmp_path / "checkpoint_last.pt", "--count=4", "--pairs=0")
    assert output == succeeds(
        "preview", data, tmp_path / "checkpoint_last.pt", "--count=4", "--pairs=0"
    )
    losses = torch.tensor([float(loss) for loss in re.findall(r"loss (\S+) bits", output)]).view(
        4, 3
    )
    assert (losses[:, 1:] > losses[:, :1]).all()
    original, attacked = re.findall(r"^  source +(.*)$", output, re.MULTILINE)[:2]
    assert re.findall(r"\[(\S+) → \S+\]", attacked) == original.split()
    assert re.findall(r"soft source word +(\S+) → 0\.\d\d ", output)[:3] == original.split()[:3]
    assert "note" not in output and "soft target word" in output


def diagnosis(*arguments):
    """Each row's label, with its numbers."""
    lines = succeeds("preview", *arguments, "--count=0", "--pairs=30").splitlines()
    rows = [re.split(r"  +", line) for line in lines if re.search(r"\d%?$", line)]
    return [(label, [float(cell.rstrip("%")) for cell in cells]) for label, *cells in rows]


def test_a_diagnosis_sets_the_attack_against_chance_and_has_fairseqs_loss(data, trained, tmp_path):
    rows = diagnosis(data, trained)
    flags = [*STOCK, "--finetune-from-model", trained, "--lr=0"]
    (stock,) = train(data, tmp_path, *flags, updates=1).stats("valid")
    assert rows[0][1][1] == pytest.approx(stock["nll_loss"], abs=0.01)
    for column in (0, 1):
        on_source, _, _, attack, candidates, words = (cells[column] for _, cells in rows[1:7])
        assert attack > max(candidates, words) and min(candidates, words) > on_source > 0
    assert "decoder's likeliest" in rows[7][0] and min(rows[7][1]) > 50 > max(rows[9][1])
    assert [label for label, _ in rows[-2:]] == ["aut", "adv"]


def test_a_diagnosis_measures_gradients_with_their_weights_and_knows_soft_words(
    data, lms, trained, tmp_path
):
    state = load(trained)
    state["cfg"]["criterion"] |= {"advaug_src_ratio": 0, "advaug_tgt_ratio": 0}
    state["cfg"]["task"]["augment"] = "sca:top-k=1:side=source"
    torch.save(state, model := tmp_path / "model.pt")
    # An attack on no word has the clean loss's own gradient, as the model has no dropout.
    flags = ["--terms=clean,advgen:weight=0.5", "--source-lm", lms / "src" / "checkpoint_best.pt"]
    *rows, (_, hits), (_, weight), augmented, advgen = diagnosis(data, model, *flags)
    assert advgen == ("advgen", [0.5, 1]) and all(cells == [0, 0] for _, cells in rows[1:7])
    assert augmented[0] == "clean, on the augmented batch" and 0 < augmented[1][1] < 1
    assert hits == weight and min(hits) > 0  # The soft word of top-k=1 is the likeliest word.


def test_a_diagnosis_runs_the_loaders_augmentations_too(data, trained, tmp_path):
    state = load(trained)
    state["cfg"]["criterion"]["advaug_terms"] = "clean,agree,simcut:share=0.5"
    state["cfg"]["task"]["augment"] = "typos,subwords,join,drop"
    torch.save(state, tmp_path / "model.pt")
    gradients = dict(diagnosis(data, tmp_path / "model.pt")[-2:])
    assert gradients["agree"][0] > 0 < gradients["simcut"][0]


def test_a_preview_says_what_it_lacks(data, lms, tmp_path):
    copied = shutil.copytree(lms, tmp_path / "lms", symlinks=True)
    train(data, tmp_path, *STOCK, *augment("sca", copied), updates=1)
    shutil.rmtree(copied)
    output = succeeds("preview", data, tmp_path / "checkpoint_last.pt", "--count=1", "--pairs=5")
    assert "no joint LM" in output and "--source-lm" in output and "adversarial 2" in output
    assert "no gradients can be measured" in output


def test_a_preview_needs_only_the_lm_of_training_and_is_quiet(data, lms, tmp_path):
    flags = [*augment("none"), "--augment-source-lm", lms / "src" / "checkpoint_best.pt"]
    train(
        data,
        tmp_path,
        *ADVAUG,
        *flags,
        "--advaug-proposal=frozen-lm",
        "--disable-validation",
        updates=1,
    )
    result = cli("preview", data, tmp_path / "checkpoint_last.pt", "--count=1", "--pairs=5")
    assert "adversarial 2" in result.stdout and "note" not in result.stdout and not result.stderr
