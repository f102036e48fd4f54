"""What earlier releases and other builds of fairseq stored still opens, whole."""

import json
import shutil

import pytest
import torch
from harness import ROOT, augment, cli, fairseq, generate, load, refusal, succeeds, training_flags

import fairseq_advaug
from fairseq_advaug.errors import UsageError

BUILDS = ["fixed", "conda", "pypi"]


@pytest.fixture
def stored(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(ROOT / "tests" / "fixtures" / "v1", tmp_path / "stored"))
    return tmp_path / "stored"


def resume(stored, updates):
    sizes = ("layers=1", "embed-dim=16", "ffn-embed-dim=16")
    flags = [f"--{side}-{size}" for side in ("encoder", "decoder") for size in sizes]
    flags += ["--share-all-embeddings", "--criterion=advaug", *augment("sca", stored / "lm")]
    flags += ["--advaug-lm-embed-dim=8", "--advaug-lm-ffn-embed-dim=8", f"--max-update={updates}"]
    return fairseq("train", *training_flags("data", *flags), "--save-dir", "fixed")


@pytest.mark.parametrize("build", BUILDS)
def test_a_checkpoint_of_each_build_translates_as_it_did(stored, build):
    expected = (stored / build / "translations").read_text().splitlines()
    assert len(set(expected)) > 4
    assert generate("data", f"{build}/checkpoint_last.pt").hypotheses == expected
    succeeds("export", f"{build}/checkpoint_last.pt", "--output", "model.pt")
    assert generate("data", "model.pt").hypotheses == expected


def test_a_fingerprint_knows_its_dictionary(stored):
    checkpoint = ROOT / "tests" / "fixtures" / "fingerprint-v1" / "checkpoint_last.pt"
    assert len(set(generate("data", checkpoint).hypotheses)) > 4
    dictionary = stored / "data" / "dict.tgt.txt"
    dictionary.write_text("".join(reversed(dictionary.read_text().splitlines(keepends=True))))
    assert "target dictionary has other" in refusal("evaluate", "data", "--system", "a", checkpoint)


@pytest.mark.parametrize("kind", ["bundle", "ctranslate2"])
def test_a_bundle_translates_as_its_checkpoint_did(stored, kind):
    if kind == "ctranslate2":
        pytest.importorskip(kind)
    folder = shutil.copytree(ROOT / "tests" / "fixtures" / "bundle-v1" / kind, stored / kind)
    expected = json.loads((stored / "results.json").read_text())["runs"][0]["hypotheses"]["clean"]
    command = ["translate", folder, "--input=data/test.raw.src", "--beam=1"]
    assert succeeds(*command).splitlines() == expected
    manifest = json.loads((folder / "bundle.json").read_text())
    (folder / "bundle.json").write_text(json.dumps(manifest | {"format_version": 99}))
    assert "upgrade fairseq-advaug" in refusal(*command)


def test_a_bundle_keeps_the_habits_of_its_training_text():
    habits = fairseq_advaug.load(ROOT / "tests" / "fixtures" / "bundle-v3").habits
    assert (habits.sentences, habits.invisibles) == (2, "\u200c")
    assert habits.spellings == {"2": "du"} and habits.decimal_marks == (",", ".")


@pytest.mark.parametrize("kind", ["stored", "bundle", "ctranslate2"])
def test_a_bundle_with_pointers_copies_an_unknown_word(tmp_path, kind):
    sample = ROOT / "tests" / "fixtures" / "bundle-v2"
    folder = sample / "bundle"
    if kind == "ctranslate2":
        pytest.importorskip(kind)
    if kind != "stored":
        succeeds(
            "export", folder / "model.pt", "--format", kind, "--output", folder := tmp_path / kind
        )
    translated = succeeds("translate", folder, "--input", sample / "sources", "--beam=1")
    assert translated == (sample / "translations").read_text() and translated.count("Ñuñoa") > 2


def test_training_resumes_with_its_lms_and_its_curriculum(stored):
    before = load("fixed/checkpoint_last.pt")["criterion"]["_extra_state"]
    assert "starts untrained" not in resume(stored, 401).log
    after = load("fixed/checkpoint_last.pt")["criterion"]["_extra_state"]
    assert (before["updates"], after["updates"]) == (400, 401)
    assert after["threshold"] == pytest.approx(before["threshold"], rel=0.3)


def test_prepared_data_encodes_as_it_did(stored):
    generated = generate("data", "fixed/checkpoint_last.pt").stdout.splitlines()
    binarised = sorted(line.split("\t")[1] for line in generated if line.startswith("S-"))
    encoded = succeeds("encode", "data", "--input", "data/test.raw.src")
    assert sorted(encoded.splitlines()) == binarised


def test_finished_lms_are_not_trained_again(stored):
    flags = json.loads((stored / "lm" / "src" / "train-lm.json").read_text())["flags"]
    assert cli("train-lm", "data", "--save-dir", "lm", *flags).stderr.count("finished earlier") == 2


@pytest.mark.parametrize("version", ["v1", "results-v2", "results-v3"])
def test_results_give_a_report(tmp_path, version):
    path = ROOT / "tests" / "fixtures" / version / "results.json"
    succeeds("report", path, "--output", tmp_path)
    page = (tmp_path / "report.html").read_text()
    for scores in json.loads(path.read_text())["runs"][0]["scores"].values():
        assert all(f"{scores[metric]:.2f}" in page for metric in ("bleu", "chrf", "tokenized_bleu"))


@pytest.mark.parametrize(
    ("name", "command"),
    [
        ("data/prepare.json", "encode data --input data/test.raw.src"),
        ("lm/src/train-lm.json", "train-lm data --save-dir lm"),
        ("results.json", "report ."),
    ],
)
def test_a_later_format_is_refused(stored, name, command):
    content = json.loads((stored / name).read_text())
    (stored / name).write_text(json.dumps(content | {"format_version": 99}))
    assert "upgrade fairseq-advaug" in refusal(*command.split())


def test_a_later_checkpoint_is_not_resumed(stored):
    state = load("fixed/checkpoint_last.pt")
    state["criterion"]["_extra_state"]["format_version"] = 99
    torch.save(state, "fixed/checkpoint_last.pt")
    with pytest.raises(Exception, match="Cannot load model") as failure:
        resume(stored, 401)
    assert isinstance(failure.value.__context__, UsageError)
