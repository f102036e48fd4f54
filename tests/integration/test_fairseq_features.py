"""The rest of fairseq keeps working with the plugin."""

import os
import shutil
import subprocess
import sys

import pytest
from harness import (
    ADVAUG,
    ROOT,
    SMALL_SHAPE,
    STOCK,
    Trainee,
    assert_close,
    augment,
    generate,
    load,
    terms,
    train,
)

from fairseq_advaug.terms.attack import attack


@pytest.fixture
def both(lms):
    return [*ADVAUG, *augment("sca", lms)]


def test_bleu_chooses_the_best_checkpoint_and_the_run_resumes(data, both, tmp_path):
    flags = [*both, "--eval-bleu", '--eval-bleu-args={"beam":1,"max_len_b":5}']
    flags += ["--best-checkpoint-metric=bleu", "--maximize-best-checkpoint-metric"]
    assert "bleu" in train(data, tmp_path, *flags, updates=2).stats("valid")[0]
    assert train(data, tmp_path, *flags, updates=3).column("num_updates") == [3]
    assert len(generate(data, tmp_path / "checkpoint_best.pt").hypotheses) == 21


def test_an_ema_follows_the_model(data, both, tmp_path):
    train(data, tmp_path, *both, "--store-ema", "--ema-decay=0")
    state = load(tmp_path / "checkpoint_last.pt")
    for key, weights in state["extra_state"]["ema"].items():
        assert key.endswith(".version") or weights.equal(state["model"][key])


def test_sharded_folders_take_turns(data, both, tmp_path):
    other = shutil.copytree(data, tmp_path / "other")
    run = train(f"{data}{os.pathsep}{other}", tmp_path, *both, "--max-tokens=4096", updates=5)
    assert f"{other}/train" in run.log and run.updates[-1]["epoch"] >= 2


def test_sentence_avg_changes_only_the_divisor(data, both):
    by_token, by_sentence = (Trainee(data, *both, *flags) for flags in ([], ["--sentence-avg"]))
    batch = by_token.batch()
    expected = by_token.learn(batch)[0] * batch["ntokens"] / 12
    assert_close(by_sentence.learn(batch)[0], expected)


def test_length_buckets_train(data, both, tmp_path):
    assert len(train(data, tmp_path, *both, "--num-batch-buckets=2").updates) == 3


def test_tensorboard_gets_each_term(data, both, tmp_path):
    from fairseq.logging import progress_bar

    if progress_bar.SummaryWriter is None:
        pytest.skip("needs tensorboard or tensorboardX")
    train(data, tmp_path, *both, "--tensorboard-logdir", tmp_path / "board")
    progress_bar._close_writers()
    progress_bar._tensorboard_writers.clear()  # A later run would write into this one's folder.
    events = next((tmp_path / "board" / "train_inner").iterdir()).read_bytes()
    assert all(name in events for name in (b"adv_loss", b"adv_kept", b"augmented"))


def test_the_shipped_yaml_trains_under_hydra_and_the_model_translates(data, tmp_path):
    command = [sys.executable, "-m", "fairseq_cli.hydra_train", "--config-name", "advaug"]
    settings = [f"task.data={data}", f"checkpoint.save_dir={tmp_path}", "task.augment=blank"]
    settings += ["optimization.max_update=2", "dataset.max_tokens=256", "common.cpu=true"]
    settings += [f"common.user_dir={ROOT / 'fairseq_advaug'}"]
    command += ["--config-dir", ROOT / "examples" / "hydra", *settings]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0 and "adv_loss" in result.stdout, result.stderr
    assert (
        load(tmp_path / "checkpoint_last.pt")["model"]["encoder.embed_tokens.weight"].size(1) == 128
    )
    assert len(generate(data, tmp_path / "checkpoint_last.pt").hypotheses) == 21


@pytest.mark.parametrize(
    "first", [STOCK, terms("clean,simcut"), ADVAUG], ids=["stock", "simcut", "advaug"]
)
def test_fine_tuning_starts_from_any_model_with_a_fresh_curriculum(data, tmp_path, first):
    before = train(data, tmp_path / "first", *first, updates=12)
    start = ["--finetune-from-model", tmp_path / "first" / "checkpoint_last.pt"]
    after = train(data, tmp_path, *ADVAUG, *start, "--arch=advaug_transformer", updates=2)
    assert after.updates[0]["nll_loss"] < before.updates[0]["nll_loss"] - 0.5
    assert after.updates[0]["adv_kept"] == 1
    assert load(tmp_path / "checkpoint_last.pt")["criterion"]["_extra_state"]["updates"] == 2


MULTILINGUAL = {
    "mbart": [
        *("--task=translation_from_pretrained_bart", "--langs=src,tgt", "-s=src", "-t=tgt"),
        *("--arch=mbart_base", *SMALL_SHAPE, "--layernorm-embedding"),
    ],
    "multilingual": [
        *("--task=translation_multi_simple_epoch", "--lang-pairs=src-tgt,tgt-src"),
        *("--encoder-langtok=src", "--decoder-langtok", "--langs=src,tgt"),
    ],
}


@pytest.mark.parametrize("flags", MULTILINGUAL.values(), ids=MULTILINGUAL)
def test_multilingual_tasks_match_stock_train_and_keep_their_tags(data, tmp_path, flags):
    stock = train(data, tmp_path / "stock", *STOCK, *flags, "--dropout=0", updates=1).updates[0]
    run = train(data, tmp_path / "ours", *ADVAUG, *flags, "--dropout=0")
    assert run.updates[0]["clean_loss"] == pytest.approx(stock["loss"], abs=0.0011)
    assert run.updates[0]["src_replaced"] == pytest.approx(0.15, abs=0.05)

    trainee = Trainee(data, *ADVAUG, *flags, "--advaug-src-ratio=1", "--advaug-tgt-ratio=1")
    step = trainee.step(trainee.batch())
    changed = attack(step, step.labels.weight.new_ones(step.sentences, 1))
    first_tag = len((data / "dict.src.txt").read_text().splitlines()) + 4
    for old, new in (
        (step.source.tokens, changed.source_tokens),
        (step.target.tokens, changed.target_tokens),
    ):
        assert (old >= first_tag).sum() == step.sentences
        assert (old >= first_tag).equal(new >= first_tag)
