"""`compare` with real trainings: what it reuses, what it refuses, and what it hands over."""

import shlex
import shutil

import pytest
import torch
from experiments import command, read_json, scores_in
from harness import ROOT, fairseq, load

import fairseq_advaug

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
    shutil.rmtree(out / "bundle")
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
    shutil.rmtree(out / "bundle")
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
    assert len(list(out.glob("report-test/translations/*.txt"))) == 1
    fewer = compare("--epochs", 1, "--method", "rdrop,baseline", fails="where you ask for 1 epoch")
    assert fewer.trained == []


def test_a_run_on_both_directions_goes_on_and_is_finished_anew(out):
    options = ["--method", "baseline@finish=2@anneal=true", "--validate-only"]
    run = out / "baseline@finish=2@anneal=true-seed1"

    def rates(folder):
        return load(folder / "checkpoint_last.pt")["cfg"]["optimization"]["lr"]

    assert compare(*options).trained == [f"{run.name}/both-ways", run.name]
    assert (rates(run / "both-ways"), rates(run)) == ([0.003, 0.001], [0.0006, 0.0002])
    assert "train1" not in (run / "train.log").read_text()
    assert len(compare(*options, "--epochs", 3).trained) == 2
    logs = [(folder / "train.log").read_text() for folder in (run / "both-ways", run)]
    assert [[log.count(f"end of epoch {n}") for n in (1, 3)] for log in logs] == [[1, 1], [2, 0]]
    finished = (run / "checkpoint_last.pt").read_bytes()
    compare(*options, fails="where you ask for 2 epochs")
    compare(*options, "--epochs", 3, flags=["--dropout", 0.3], fails="made with --dropout 0.1")
    assert (run / "checkpoint_last.pt").read_bytes() == finished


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


def test_a_comparison_of_the_loser_alone_loses_neither_the_bundle_nor_the_table(out):
    report, model = out / "report-test" / "results.json", out / "bundle" / "model.pt"
    before = report.read_bytes(), model.read_bytes()
    (loser,) = set(METHODS.split(",")) - {read_json(report)["verdict"]["winner"]}
    (notes := out / "report-test" / "translations" / "postedits.txt").write_text("mine")
    assert "is still that of" in compare("--method", loser).stdout
    (kept,) = out.glob("earlier/report-test-*/results.json")
    assert (kept.read_bytes(), model.read_bytes()) == before and notes.read_text() == "mine"
    assert [run["system"] for run in read_json(report)["runs"]] == [loser]


@pytest.mark.parametrize(
    "name", ["text/test.tgt", "bundle/model.pt", "bundle/dict.src.txt", "report-test/scores.csv"]
)
def test_a_changed_file_is_refused_before_any_training(out, name):
    (out / name).write_bytes(changed := (out / name).read_bytes().replace(b"a", b"e"))
    assert compare("--seeds", 2, fails=name).trained == [] and (out / name).read_bytes() == changed


@pytest.mark.parametrize("is_link", [False, True])
def test_a_bundle_that_is_not_ours_is_refused_before_any_training(out, is_link):
    (other := out.with_name("other")).mkdir()
    (other / "bundle").symlink_to(out / "bundle") if is_link else (out / "bundle").rename(
        other / "bundle"
    )
    assert compare("--out", other, fails="would be lost").trained == []


def test_a_corpus_inside_the_prepared_folder_is_not_removed(out):
    for run in out.glob("*-seed1"):
        shutil.rmtree(run)
    corpus = shutil.copy("pairs.tsv", out / "data")
    compare("--trainpref", corpus, "--pieces", 90, fails="would be lost")
    out.with_name("pairs.tsv").unlink()
    shutil.move(corpus, "pairs.tsv")
    assert compare("--pieces", 90, "--method", "baseline", "--validate-only").trained


def write_set(folder, name, text, lines):
    """The pairs of these numbers from the synthetic corpus, as the words of --test."""
    for lang in ("src", "tgt"):
        sentences = (text / f"train.{lang}").read_text().splitlines()[lines]
        (folder / f"{name}.{lang}").write_text("".join(f'"{each}!"\n' for each in sentences))
    return ["--test", name, folder / f"{name}.src", folder / f"{name}.tgt"]


def test_a_test_set_can_be_added_later_unless_the_models_were_trained_on_it(out, text):
    assert compare(*write_set(out.parent, "news", text, slice(500, 503))).trained == []
    assert (out / "report-news" / "report.html").is_file() and scores_in(out)
    compare(*write_set(out.parent, "seen", text, slice(20)), fails="lines of the set 'seen'")


def test_a_prepared_folder_is_trained_on_without_the_test_sets_pairs(out, text):
    options = ["--data", out / "data", "--out", "again", "--method", "baseline", "--updates", 1]
    options += [*write_set(out.parent, "seen", text, slice(40)), "--beam", 1]
    trained_on = set((out / "text" / "train.src").read_text().splitlines())
    shared = len(trained_on & set((text / "train.src").read_text().splitlines()[:40]))
    said, again = command("compare", *options).stdout, out.with_name("again")
    log = (again / "baseline-seed1" / "train.log").read_text()
    assert f"train src-tgt {len(trained_on) - shared} examples" in log and shared > 30
    background = read_json(again / "report-seen" / "results.json")["background"]
    assert (background["left_out"], background["kept"]) == (shared, 0) and f"{shared} " in said
    assert command("compare", *options).trained == []

    shutil.copytree(out / "data", "changed")
    with open("changed/dict.src.txt", "a") as dictionary:
        dictionary.write("further 1\n")
    command("compare", *options, "--data", "changed", fails="another dict.src.txt")

    valid = ["--test", "twice", out / "data/valid.raw.src", out / "data/valid.raw.tgt"]
    command("compare", *options, *valid, "--out", "kept", "--keep-split")
    kept = [read_json(x)["background"] for x in sorted(out.parent.glob("kept/*/results.json"))]
    assert [(x["kept"], x["test_is_validation"]) for x in kept] == [(shared, 0), (0, 0), (0, 1)]


def test_monolingual_text_is_read_from_each_file_without_the_references(out, text):
    test = write_set(out.parent, "news", text, slice(500, 503))
    write_set(out.parent, "more", text, slice(510, 514))
    options = ["--data", out / "data", "--out", "Smith, J", "--method", "baseline", "--updates", 1]
    options += ["--monolingual", "more.tgt", "--monolingual", "news.tgt", out / "text/test.tgt"]
    command("compare", *options, *test, "--reverse-epochs", 1, "--beam", 1, "--fp32")
    log = (out.with_name("Smith, J") / "baseline-seed1" / "train.log").read_text()
    assert "train1 src-tgt 4 examples" in log


def test_a_run_that_ends_in_nan_hides_no_other(out):
    outcome = compare("--method", "baseline,baseline@lr=1e30")
    assert "baseline@lr=1e30, seed 1" in outcome.stdout
    assert [run[0] for run in scores_in(out)] == ["baseline"]


def test_a_bundle_is_trained_further_and_compared_with(out, text):
    compare("--method", "pointers@lenpen=2.5", "--epochs", 1, "--out", "Smith, J")
    old = out.with_name("Smith, J")
    sides = [(text / f"train.{lang}").read_text().splitlines()[100:220] for lang in ("src", "tgt")]
    rows = [f"{source} ẹ̀\t{target} ж\n" for source, target in zip(*sides, strict=True)]
    corrected = (old / "text" / "train.src").read_text().splitlines()[:60]
    rows = [
        *rows[60:],
        *(f"{x}\t{y.split(chr(9))[1]}" for x, y in zip(corrected, rows, strict=False)),
    ]
    out.with_name("new.tsv").write_text("".join(rows))
    options = ["--from", old / "bundle", "--trainpref", "new.tsv", "--out", "further", "--beam", 1]
    options += ["--test", "old", old / "text/test.src", old / "text/test.tgt", "--epochs", 1]
    options += ["--method", "baseline@lr=0", "--accept", "shifted"]
    outcome, further = (
        command("compare", *options, flags=None, shared=None),
        out.with_name("further"),
    )

    assert outcome.trained == ["baseline@lr=0-seed1"] and "old bundle" in outcome.stdout
    weights = [load(each / "bundle" / "model.pt")["model"] for each in (old, further)]
    torch.testing.assert_close(*weights)
    assert read_json(further / "bundle" / "bundle.json")["pointers"]
    assert "<unk>" not in fairseq_advaug.load(further / "bundle").source.encode("ẹ̀")
    assert not set(corrected) & set((further / "text" / "test.src").read_text().splitlines())
    for name in ("test", "old"):
        *_, start = read_json(further / f"report-{name}" / "results.json")["runs"]
        assert (start["system"], start["lenpen"]) == ("old bundle", 2.5)
    seen = ["--test", "seen", old / "text/train.src", old / "text/train.tgt"]
    command("compare", *options, *seen, fails="lines of the set 'seen'")
    command("compare", *options, "--out", old, fails="is where the new bundle goes")
