"""train-lm, and the checks that a frozen LM must pass before the first update."""

import shutil

import pytest
import torch
from fairseq import checkpoint_utils
from harness import ADVAUG, STOCK, Trainee, assert_close, augment, fairseq, load, refusal, train

from fairseq_advaug.errors import UsageError


@pytest.fixture
def moved(lms, tmp_path):
    """The LMs as on another machine: each checkpoint with its dictionary, and no data."""
    for lang in ("src", "tgt"):
        (tmp_path / "lms" / lang).mkdir(parents=True)
        for name in ("checkpoint_best.pt", "dict.txt"):
            shutil.copy(lms / lang / name, tmp_path / "lms" / lang)
    return tmp_path / "lms"


def test_an_lm_is_as_wide_as_its_layers(lms):
    assert (
        load(lms / "src" / "checkpoint_best.pt")["model"]["decoder.embed_tokens.weight"].size(1)
        == 32
    )


def test_a_rerun_trains_nothing_and_other_data_is_refused(data, separate_data, lms, train_lms):
    checkpoint = lms / "tgt" / "checkpoint_last.pt"
    written = checkpoint.stat().st_mtime_ns
    assert train_lms(data, lms) == 0 and checkpoint.stat().st_mtime_ns == written
    assert "an LM of other text" in refusal("train-lm", separate_data, "--save-dir", lms)


def test_monolingual_text_joins_its_own_lm(data, text, tmp_path, train_lms):
    flags = ["--monolingual", "tgt", text / "train.tgt", "--max-update=999", "--max-epoch=1"]
    assert train_lms(data, tmp_path, *flags, "--batch-size=40", "--max-tokens=9999") == 0
    histories = [
        load(tmp_path / lang / "checkpoint_last.pt")["optimizer_history"] for lang in ("src", "tgt")
    ]
    assert [history[-1]["num_updates"] for history in histories] == [15, 30]


def test_one_lm_serves_both_sides(data, separate_data, tmp_path, train_lms):
    assert train_lms(data, tmp_path, "--joint") == 0
    parts = sorted(path.resolve().name for path in tmp_path.glob("joint/data/train*.bin"))
    assert parts == ["train.src-tgt.src.bin", "train.src-tgt.tgt.bin"]
    lms = [f"--augment-{x}-lm={tmp_path}/joint/checkpoint_best.pt" for x in ("source", "target")]
    run = train(data, tmp_path / "run", *ADVAUG, "--advaug-terms=clean", *augment("sca"), *lms)
    assert run.updates[-1]["augmented"] > 0
    assert "one dictionary" in refusal("train-lm", separate_data, "--save-dir", tmp_path, "--joint")


def test_separate_vocabularies_train_with_their_own_lms(separate_data, tmp_path, train_lms):
    train_lms(separate_data, tmp_path / "lms", "--max-update=10")
    run = train(separate_data, tmp_path, *ADVAUG, *augment("sca", tmp_path / "lms"))
    assert run.updates[-1]["augmented"] > 0


def swap_two_words(folder):
    words = (folder / "src" / "dict.txt").read_text().splitlines(keepends=True)
    (folder / "src" / "dict.txt").write_text("".join([words[1], words[0], *words[2:]]))


def undo_the_training(folder):
    state = load(path := folder / "src" / "checkpoint_best.pt")
    state["model"]["decoder.embed_tokens.weight"].normal_()
    torch.save(state, path)


def swap_the_lms(folder):
    for old, new in (("src", "other"), ("tgt", "src"), ("other", "tgt")):
        (folder / old).rename(folder / new)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (
            lambda folder: (folder / "tgt" / "checkpoint_best.pt").unlink(),
            "target-lm .* not a file",
        ),
        (lambda folder: (folder / "src" / "checkpoint_best.pt").write_bytes(b"PK"), "cut short"),
        (swap_two_words, "is not the source dictionary"),
        (undo_the_training, "source-lm .* worse than a uniform guess"),
        (swap_the_lms, "are the two LMs swapped"),
    ],
)
def test_a_missing_or_mismatched_lm_stops_the_run_before_an_update(
    data, moved, tmp_path, spoil, message
):
    spoil(moved)
    with pytest.raises(UsageError, match=message):
        train(data, tmp_path / "model", *STOCK, *augment("sca", moved), "--save-interval-updates=1")
    assert not list((tmp_path / "model").glob("*.pt"))


def test_a_translation_model_is_no_lm(data, lms, trained, tmp_path):
    with pytest.raises(UsageError, match="not trained by --task language_modeling"):
        train(data, tmp_path, *STOCK, *augment("sca", lms), "--augment-source-lm", trained)


@pytest.mark.parametrize(
    "flags",
    [
        [
            "--arch=lstm_lm",
            "--decoder-hidden-size=16",
            "--decoder-out-embed-dim=16",
            "--adaptive-softmax-cutoff=50",
        ],
        ["--arch=transformer_lm", "--add-bos-token"],
        ["--arch=transformer_lm", "--adaptive-softmax-cutoff=50", "--criterion=adaptive_loss"],
    ],
    ids=["lstm", "bos", "adaptive"],
)
def test_any_stock_lm_serves_and_predicts_as_on_its_own_data(data, lms, tmp_path, flags):
    shape = ["--decoder-layers=1", "--decoder-embed-dim=16", "--sample-break-mode=eos"]
    schedule = ["--optimizer=adam", "--lr=0.02", "--max-update=10", "--max-tokens=512", "--cpu"]
    common = [lms / "src" / "data", "--task=language_modeling", "--save-dir", tmp_path]
    fairseq(
        "train", *common, *shape, *schedule, "--num-workers=0", "--ddp-backend=legacy_ddp", *flags
    )
    path = tmp_path / "checkpoint_last.pt"
    trainee = Trainee(data, *STOCK, *augment("sca", lms), "--augment-source-lm", path)
    assert trainee.learn(trainee.batch())[0].isfinite()

    (model,), _, task = checkpoint_utils.load_model_ensemble_and_task([str(path)])
    task.load_dataset("train")
    item, words = task.dataset("train")[0], trainee.pairs[0]["source"]
    expected = model.get_normalized_probs(model.eval()(item["source"][None]), log_probs=True)
    table = trainee.model.encoder.embed_tokens
    prediction = trainee.task.frozen_lm("source").predict(
        words[None], table, trainee.task.execution
    )
    assert item["target"][-len(words) :].equal(words)
    assert_close(prediction.logits(prediction.states).log_softmax(-1), expected[:, -len(words) :])
