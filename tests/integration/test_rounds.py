"""`compare` with text without translations, and one model for both directions."""

import shutil
from dataclasses import replace
from pathlib import Path
from unittest import mock

import pytest
import torch
from experiments import command, read_json
from harness import ROOT, SMALL_JOINT_LM, STOCK, Trainee, augment, load

from fairseq_advaug.corpus.binary import BinaryFolder
from fairseq_advaug.corpus.synthetic_pairs import add_both_directions
from fairseq_advaug.corpus.trained_on import TrainedOn
from fairseq_advaug.experiments.stages.rounds import Outcome, Round
from fairseq_advaug.experiments.stages.training import Position
from fairseq_advaug.experiments.stages.validating import Validator

# An untrained model's scores are noise. By these, the first round helps and the second does not.
SCORES = {"both-ways": 1, "round1": 2, "round2": 1.5}


def compare(*options, **keywords):
    corpus = ["--trainpref", "pairs", "-s", "src", "-t", "tgt", "--pieces", 60, "--out", "out"]
    texts = ["--monolingual", "more.tgt", "--source-monolingual", "more.src", "--tag", "<BT>"]
    lengths = ["--epochs", 1, "--round-epochs", 2, "--shard-lines", 8, "--beam", 1, "--lenpen", 1]
    with (
        mock.patch.object(Validator, "score", lambda _, model: SCORES[model.parent.name]),
        mock.patch("fairseq_advaug.corpus.synthetic_pairs.fault_of", return_value=None),
    ):
        options = (*corpus, *texts, *lengths, "--method", "baseline", *options)
        return command("compare", *options, shared="finish=1", **keywords)


@pytest.fixture(scope="module")
def finished(tmp_path_factory, text):
    folder = tmp_path_factory.mktemp("rounds")
    for lang, further in (("src", slice(100, 106)), ("tgt", slice(106, 118))):
        lines = (text / f"train.{lang}").read_text().splitlines(keepends=True)
        (folder / f"pairs.{lang}").write_text("".join(lines[:100]))
        (folder / f"more.{lang}").write_text("".join(lines[further] * 2))
        (folder / f"new.{lang}").write_text("".join(lines[200:203]))
        (folder / f"learnt.{lang}").write_text("".join(lines[105:108]))
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        plan = compare("--dry-run").stdout
        assert not Path("out").exists()
        return folder, plan, compare()


@pytest.fixture
def run(finished, tmp_path, monkeypatch):
    """The baseline's folder, in a copy of the finished comparison."""
    shutil.copytree(finished[0], tmp_path / "copy", symlinks=True)
    monkeypatch.chdir(tmp_path / "copy")
    return Path("out/baseline-seed1")


def test_each_round_starts_from_the_last_and_one_that_does_not_help_ends_them(finished, run):
    settings = {x: load(run / x / "checkpoint_last.pt")["cfg"] for x in ("round1", "round2", ".")}
    starts = [Path(each["checkpoint"]["finetune_from_model"]) for each in settings.values()]
    assert [path.resolve().parent.name for path in starts] == ["both-ways", "round1", "round1"]
    assert not list(run.glob("round3/checkpoint*")) and not (run / "round3/generated").exists()
    assert read_json(run / "round3/round.json")["scores"] == [1, 2, 1.5]
    assert "round2: 1.50 on validation, after 2.00, so it is not kept" in finished[2].stderr
    assert settings["round1"]["optimization"]["lr"] == [0.003, 0.001]
    assert "train1" not in (run / "train.log").read_text()  # It ends on the real pairs.


def test_the_cost_of_a_run_includes_a_round_that_was_not_kept(run):
    clocks = {"round1": 1000, "round2": 5000}
    (run / "round2/round.json").unlink()

    def position(path, real=Position.of):
        found = real(path)
        return replace(found, seconds=clocks.get(path.resolve().parent.name, found.seconds))

    with mock.patch.object(Position, "of", position):
        compare("--validate-only")
    assert 4000 < Outcome.load(run / "round2/round.json").further_seconds < 5000


@pytest.mark.parametrize(
    ("score", "kept", "words"),
    [
        (30.3, 0, "a tie with no lower loss, so it is not kept, and the rounds end"),
        (29.9, 1, "a tie with a lower loss, so it is kept"),
        (31, 1, "so it is kept"),
    ],
)
def test_the_log_says_why_a_round_is_kept_or_not(score, kept, words):
    (note,) = Round.notes(mock.Mock(outcome=lambda: Outcome([30, score], kept)))
    assert note.endswith(f"after 30.00, {words}")


def test_each_direction_learns_to_write_the_real_text_from_a_tagged_source(run):
    mixed = BinaryFolder(run / "round1/data", "src", "tgt")
    for part, lang in (("train2", "tgt"), ("train3", "src")):
        assert {pieces[0] for pieces in mixed.pieces(part, "src")} == {"<BT>"}
        written = {" ".join(pieces) for pieces in mixed.pieces(part, "tgt")}
        shards = Path("out/data-monolingual").glob(f"monolingual.{lang}.*.pieces")
        assert written == {line for shard in shards for line in shard.read_text().splitlines()}


def test_text_of_one_language_teaches_both_directions_and_bad_pairs_neither(run, tmp_path):
    real = BinaryFolder(Path("out/data-monolingual"), "src", "tgt")
    text = Path("out/data-monolingual/monolingual.src.00001.pieces").read_text().splitlines()
    good, held_out = (" ".join(next(real.pieces(x, "tgt"))) for x in ("train", "valid"))
    translations = zip(text, [good, held_out, text[2], f"{good} " * 9], strict=False)
    lines = (f"S-{n}\t{a}\nH-{n}\t-1\t{b}\n" for n, (a, b) in enumerate(translations))
    (generated := tmp_path / "generated").write_text("".join(lines))
    mixed = BinaryFolder(shutil.copytree(real.path, tmp_path / "mixed"), "src", "tgt")
    add_both_directions(real, {"src": [generated]}, mixed, tmp_path, False, None, 1)
    found = [
        [" ".join(pieces) for lang in mixed.langs for pieces in mixed.pieces(part, lang)]
        for part in ("train2", "train3")
    ]
    assert found == [[text[0], good], [good, text[0]]]


def test_the_verdict_says_what_the_text_gave_and_the_bundle_knows_that_text(finished, run):
    outcome = finished[2]
    assert "What the text without translations gave:" in outcome.stdout
    assert outcome.trained.count("baseline-seed1/both-ways") == 1
    assert "baseline@rounds=0-seed1" in outcome.trained and len(outcome.trained) == 6
    assert "12 sentences in tgt, dropped 12 as repeated" in outcome.stderr
    trained_on = TrainedOn.load(Path("out/bundle"))
    assert all(trained_on.has_any([line]) for line in Path("more.tgt").read_text().splitlines())
    assert finished[1].count("fairseq-interactive") == 9 and "all 3 rounds" in finished[1]


def test_a_further_test_set_is_refused_only_if_the_text_had_it(run):
    assert compare("--test", "new", "new.src", "new.tgt").trained == []
    compare(
        "--test", "old", "learnt.src", "learnt.tgt", fails="trained on 3 lines of the set 'old'"
    )
    compare("--generation", "greedy", fails="made with --generation top10")
    Path("more.src").write_text(Path("new.src").read_text())
    compare(fails="another file 1 of text in src")


@pytest.mark.parametrize("lost", ["generated/*tgt.00002 data checkpoint*", "checkpoint*", ""])
def test_a_round_that_was_cut_off_gives_the_same_model(run, lost):
    """In its translating, before its training, and before its score."""
    folder, expected = run / "round1", load(run / "round1/checkpoint_last.pt")["model"]
    kept = (first := folder / "generated/monolingual.tgt.00001").stat().st_mtime_ns
    for path in (x for each in [*lost.split(), "kept.pt", "round.json"] for x in folder.glob(each)):
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    record = (folder / "stage.json").read_text()
    (folder / "stage.json").write_text(record.replace('"finished": true', '"finished": false'))
    assert compare("--validate-only").trained[0] == "baseline-seed1/round1"
    found = load(folder / "checkpoint_last.pt")["model"]
    torch.testing.assert_close(found, expected, rtol=0, atol=0)
    assert first.stat().st_mtime_ns == kept


def test_rounds_can_be_added_later_but_not_taken_away(run):
    """`tune` relies on it, as its first looks at a trial come before the rounds."""
    options = ["--method", "baseline@lr=0.002", "--validate-only", "--round-epochs", 1]
    name = "baseline@lr=0.002-seed1"
    assert compare(*options, "--rounds", 0).trained == [f"{name}/both-ways", name]
    assert compare(*options, "--rounds", 1).trained[:2] == [f"{name}/round1", name]
    compare(*options, "--rounds", 0, fails=f"made with another {name}/round1")


def test_an_attack_has_its_lower_ratios_in_the_rounds_and_an_lm_reads_the_text(run):
    methods = "advaug@rounds=1,sca@rounds=0"
    lines = compare("--method", methods, "--dry-run", flags=SMALL_JOINT_LM).stdout.splitlines()
    (attack,) = (line for line in lines if "--advaug-synthetic-part" in line)
    assert "--advaug-synthetic-part 2" in attack and "round1/data" in attack and ",adv" in attack
    (lms,) = (line for line in lines if line.startswith("fairseq-advaug train-lm"))
    assert " --joint " in lms
    assert "--monolingual src out/data-monolingual/monolingual.src.txt --monolingual tgt" in lms


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--reverse-epochs 3", "--source-monolingual needs one model for both directions"),
        ("--method sparse", "the rounds cannot work with pointers"),
        ("--monolingual missing", "missing not found"),
        ("--source-monolingual more.tgt --out other", "more.tgt is not in src"),
    ],
)
def test_what_cannot_work_is_refused(run, options, message):
    assert compare(*options.split(), fails=message).trained == []


@pytest.mark.parametrize(
    ("score", "loss", "is_kept"), [(31, 5, True), (29.9, 3, True), (30.1, 5, False), (29, 3, False)]
)
def test_the_loss_decides_only_between_like_scores(score, loss, is_kept):
    states = [{"extra_state": {"val_loss": each}} for each in (4, loss)]
    with mock.patch("fairseq_advaug.experiments.stages.rounds.read_checkpoint", side_effect=states):
        assert Round._is_better(mock.Mock(), score, 30) == is_kept


def test_phrases_are_swapped_in_the_real_pairs_alone(run):
    trainee = Trainee(run / "round1/data", *STOCK, *augment("phrases:prob=1"))
    (swap,) = trainee.task.rewriter.augmentations
    assert list(map(bool, swap._tables)) == [True, True, False, False]


def test_a_stored_outcome_opens():
    outcome = Outcome.load(ROOT / "tests" / "fixtures" / "round-v1" / "round.json")
    assert outcome.kept_rounds == 1 and outcome.has_ended and len(outcome.scores) == 3
