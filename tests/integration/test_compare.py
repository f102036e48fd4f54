"""`compare` with real trainings: what it reuses, what it refuses, and what it hands over."""

import shlex
import shutil

import pytest
import torch
from experiments import command, read_json, scores_in, warm_hydra  # noqa: F401
from harness import ROOT, fairseq, load

import fairseq_advaug
from fairseq_advaug.experiments.scoring import default_lenpens

pytestmark = pytest.mark.usefixtures("warm_hydra")
METHODS = "baseline,simcut@pretrain=1@average=2"
SIMCUT = "simcut@pretrain=1@average=2-seed1"


def compare(*options, **keywords):
    corpus = ["--trainpref", "pairs.tsv", "-s", "src", "-t", "tgt", "--pieces", 100]
    usual = ["--out", "out", "--method", METHODS, "--epochs", 2, "--beam", 1]
    return command("compare", *corpus, *usual, *options, **keywords)


@pytest.fixture(scope="module")
def finished(tmp_path_factory, text):
    folder = tmp_path_factory.mktemp("finished")
    sides = [(text / f"train.{lang}").read_text().splitlines()[:160] for lang in ("src", "tgt")]
    rows = [f"{source}\t{target}\n" for source, target in zip(*sides, strict=True)]
    (folder / "pairs.tsv").write_text("".join(["src\ttgt\n", *rows]))
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        plan = compare("--dry-run").stdout
        assert not (folder / "out").exists()
        return folder, plan, compare("--noise", "typos:0.2")


@pytest.fixture
def out(finished, tmp_path, monkeypatch):
    """A copy of the finished comparison, in another place."""
    shutil.copytree(finished[0], tmp_path / "copy", symlinks=True)
    monkeypatch.chdir(tmp_path / "copy")
    return tmp_path / "copy" / "out"


def test_one_file_becomes_a_verdict_and_a_bundle(finished, out):
    outcome, results = finished[2], read_json(out / "report-test" / "results.json")
    assert outcome.trained == ["baseline-seed1", "pretrain1-seed1", SIMCUT]
    assert "epoch 001" not in outcome.stdout + outcome.stderr
    valid = [read_json(out / name / "valid.json") for name in ("baseline-seed1", SIMCUT)]
    winner = max(valid, key=lambda each: each["score"])["system"]
    assert outcome.stdout.startswith(f"{winner} wins on validation")
    assert "Not converged: baseline" in outcome.stdout
    assert list(results["sources"]) == ["clean", "typos:0.2"]
    assert not set(results["references"][0]) & set((out / "text/train.tgt").read_text().split("\n"))
    (run,) = (each for each in results["runs"] if each["system"] == winner)
    translated = fairseq_advaug.load(out / "bundle").translate(results["sources"]["clean"], beam=1)
    assert translated == run["hypotheses"]["clean"]


def test_robust_has_its_own_casing_and_meets_the_standard_noise(out):
    options = ["--method", "robust@pretrain=1@average=0", "--epochs", 1]
    assert (
        compare(*options, standard_noise=True).trained[0] == "pretrain1-inline-casing-noisy-seed1"
    )
    # This text has no diacritics to lose.
    sets = ["clean", "typos:0.15", "uppercase:1", "punctuation:1", "spacing:0.1"]
    assert list(read_json(out / "report-test" / "results.json")["sources"]) == sets
    assert read_json(out / "bundle" / "prepare.json")["settings"]["inline_casing"]
    command(
        "compare",
        "--data",
        out / "data",
        "--method",
        "typos@inline-casing=true",
        fails="because of --data",
    )


def test_validation_alone_leaves_the_test_set_unseen_and_sparse_reaches_its_bundle(out):
    options = ["--method", "baseline,sparse@pieces=100@average=2"]
    run = out / "sparse@pieces=100@average=2-seed1"
    printed = compare(*options, "--validate-only").stdout
    assert f"{read_json(run / 'valid.json')['score']:.2f}" in printed and "test" not in printed
    assert (run / "valid.txt").is_file() and not (run / "translations-test.json").exists()
    assert "validate-only: false" in (out / "experiment.yaml").read_text()
    assert not compare("--method", options[1].partition(",")[2]).trained
    assert read_json(out / "bundle" / "bundle.json")["pointers"]


def test_the_dry_runs_command_trains_the_same_model_on_stock_fairseq(finished, out):
    line = next(line for line in finished[1].splitlines() if line.startswith("fairseq-train"))
    fairseq("train", *shlex.split(line)[1:], "--save-dir", "by-hand")
    ours, stock = (
        load(f / "checkpoint_last.pt") for f in (out / "baseline-seed1", out / "../by-hand")
    )
    torch.testing.assert_close(ours["model"], stock["model"], rtol=0, atol=0)


def test_a_rerun_from_the_written_file_does_nothing(out):
    before = {path: path.stat().st_mtime_ns for path in out.glob("stages/**/*.log")}
    assert command("compare", "--config", out / "experiment.yaml").trained == []
    assert before == {path: path.stat().st_mtime_ns for path in out.glob("stages/**/*.log")}
    assert "(to do)" not in compare("--noise", "typos:0.2", "--dry-run").stdout


def test_more_epochs_go_on_and_fewer_are_refused(out):
    outcome = compare("--epochs", 3, "--method", "baseline")
    assert outcome.trained == ["baseline-seed1"] and "Continued: baseline" in outcome.stdout
    log = (out / "baseline-seed1" / "train.log").read_text()
    assert [log.count(f"end of epoch {epoch}") for epoch in (1, 2, 3)] == [1, 1, 1]
    assert len(list(out.glob("report-test/translations/*"))) == 1
    fewer = compare("--epochs", 1, "--method", "rdrop,baseline", fails="where you ask for 1 epoch")
    assert fewer.trained == []


@pytest.mark.parametrize(
    ("options", "flags", "message"),
    [
        ("", "--dropout 0.3", "made with --dropout 0.1, where you ask for --dropout 0.3"),
        ("--pieces 90", "", "made with --bpe-merges 100"),
        ("--method aut", "--droput 0.3", "unrecognized arguments: --droput"),
        ("--method aut,adv", "--checkpoint-activations", "adv-seed1: --checkpoint-activations"),
        ("--method aut", "--finetune-from-model missing.pt", "missing.pt not found"),
        ("--method aut --noise mispell:0.1", "", "invalid choice"),
        ("--method aut --noise misspell:0.1", "", "--misspellings FILE"),
        ("--method aut@lenpen=15", "", "from -10 to 10"),
        ("--method aut --validpref pairs.tsv,pairs.tsv", "", "takes one set"),
        ("--method aut --monolingual pairs.tsv", "", "has real pairs alone"),
        ("--method aut --metric blue", "", "'blue' is unknown"),
        ("--method aut --test news out/text/test.src pairs.tsv", "", "pairs.tsv"),
    ],
)
def test_what_can_be_refused_is_refused_before_any_update(out, options, flags, message):
    before = scores_in(out)
    assert compare(*options.split(), flags=flags.split(), fails=message).trained == []
    assert scores_in(out) == before


def test_an_old_model_is_never_scored_with_new_data(out):
    pairs = out.with_name("pairs.tsv")
    pairs.write_text("".join(pairs.read_text().splitlines(keepends=True)[:-1]))
    compare(fails="another train text")
    for name in ("text", "data"):
        shutil.rmtree(out / name)
    compare(fails="baseline-seed1 was made with another")


def test_a_run_that_was_trained_on_by_hand_is_not_passed_off(finished, out):
    line = next(line for line in finished[1].splitlines() if line.startswith("fairseq-train"))
    fairseq("train", *shlex.split(line)[1:], "--max-epoch", 3)
    compare(fails="has had 3 epochs")


def test_a_run_killed_after_its_last_update_makes_no_further_one(data, tmp_path):
    options = ["--data", data, "--out", tmp_path, "--method", "baseline@average=2", "--beam", 1]
    command("compare", *options, "--updates", 12, flags=["--tensorboard-logdir", tmp_path / "tb"])
    folder = tmp_path / "baseline@average=2-seed1"
    assert [path.name for path in (tmp_path / "tb").iterdir()] == [folder.name]
    first, last, mean = (
        load(folder / f"{name}.pt")["model"]["encoder.embed_tokens.weight"]
        for name in ("checkpoint1", "checkpoint_last", "average")
    )
    assert not first.equal(last)  # The last epoch is a partial one, and counts.
    torch.testing.assert_close(mean, (first + last) / 2)

    record, before = folder / "stage.json", (folder / "checkpoint_last.pt").read_bytes()
    record.write_text(record.read_text().replace('"finished": true', '"finished": false'))
    command("compare", *options, "--updates", 12)
    assert (folder / "checkpoint_last.pt").read_bytes() == before


def test_a_users_own_term_runs_and_its_code_is_part_of_the_run(out, tmp_path, own_registries):
    package = tmp_path / "own_terms"
    package.mkdir()
    code = (ROOT / "examples/my_methods/__init__.py").read_text()
    code = code.replace('"jitter"', '"shake"').replace('"fade"', '"dim"')
    (package / "__init__.py").write_text(code)
    options = ["--user-dir", package, "--method", "baseline,shake@std=0.1@lenpen=2"]
    assert compare(*options).trained == ["shake@std=0.1@lenpen=2-seed1"]
    assert "shake_loss" in (out / "shake@std=0.1@lenpen=2-seed1" / "train.log").read_text()
    (package / "__init__.py").write_text(code.replace("self.std *", "2 * self.std *"))
    compare(*options, fails="another source file")


def test_the_bundle_gets_the_length_penalty_that_validation_chose(out):
    (out / "bundle" / "LICENCE").write_text("mine")
    compare("--method", "baseline", "--lenpen", "3,4", "--beam", 2)
    assert (out / "bundle" / "LICENCE").read_text() == "mine"
    chosen = read_json(out / "baseline-seed1" / "valid.json")["lenpen"]
    assert fairseq_advaug.load(out / "bundle").lenpen == chosen > 1


def test_the_penalty_is_chosen_unless_the_folder_was_scored_at_1_alone(out):
    assert len(default_lenpens(out)) > 1
    compare("--lenpen", 1, "--validate-only")
    assert default_lenpens(out) == [1]
