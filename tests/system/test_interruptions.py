"""Kills, several ranks, and updates that fail."""

import math
import os
import signal
from unittest import mock

import pytest
import torch
from fairseq.optim.fairseq_optimizer import FairseqOptimizer
from fairseq.trainer import Trainer
from harness import (
    ADVAUG,
    NO_DROPOUT,
    STOCK,
    assert_close,
    augment,
    load,
    terms,
    train,
)
from methods import SURFACE
from ranks import as_rank, assert_ranks_learn_as_one, on_ranks

from fairseq_advaug.model.lean_stack import LeanDecoder
from fairseq_advaug.ops import draws

METHODS = {
    "advaug": lambda lms: ADVAUG,
    "sca": lambda lms: [*STOCK, *augment("sca", lms)],
    "both": lambda lms: [*ADVAUG, *augment("sca", lms)],
}


def train_rank(rank, count, data, folder, flags, killed_at):
    """Leaves this rank's final weights in the folder."""
    torch.set_num_threads(1)
    folder.mkdir(exist_ok=True)
    stock_step = Trainer.train_step

    def train_step(trainer, samples):
        if trainer.get_num_updates() == killed_at:
            if count > 1:
                torch.distributed.barrier()
            os.kill(os.getpid(), signal.SIGKILL)
        log = stock_step(trainer, samples)
        state = trainer.get_model().state_dict() | trainer.get_criterion().state_dict()
        torch.save(state, folder / f"rank{rank}")
        return log

    if count > 1:
        flags = [
            *(*flags, "--distributed-backend=gloo", "--ddp-backend=legacy_ddp"),
            *("--distributed-no-spawn", "--distributed-world-size=2", f"--distributed-rank={rank}"),
            f"--distributed-init-method=file://{folder}/store-{killed_at}",
        ]
    Trainer.train_step = train_step
    train(data, folder, *flags, updates=7)


@pytest.mark.parametrize(("method", "ranks"), [*((name, 1) for name in METHODS), ("both", 2)])
def test_a_killed_run_resumes_bit_for_bit(data, lms, tmp_path, method, ranks):
    # 21 pairs make 3 updates an epoch. On two ranks, one of them has no last batch.
    batches = ["--train-subset=test", f"--batch-size={4 // ranks}", "--update-freq=2"]
    flags = [*METHODS[method](lms), *batches, "--save-interval-updates=4", "--validate-interval=9"]
    whole, broken = tmp_path / "whole", tmp_path / "broken"
    assert on_ranks(ranks, train_rank, data, whole, flags, -1) == [0] * ranks
    assert -signal.SIGKILL in on_ranks(ranks, train_rank, data, broken, flags, 5)
    position = load(broken / "checkpoint_last.pt")["extra_state"]["train_iterator"]
    assert (position["epoch"], position["iterations_in_epoch"]) == (2, 2)
    assert on_ranks(ranks, train_rank, data, broken, flags, -1) == [0] * ranks

    expected = load(whole / "rank0")
    assert method == "sca" or expected["_extra_state"]["updates"] == 7
    for rank in range(ranks):
        assert_close(load(broken / f"rank{rank}"), expected, rtol=0, atol=0)
    moments = [
        load(f / "checkpoint_last.pt")["last_optimizer_state"]["state"] for f in (whole, broken)
    ]
    assert_close(*moments, rtol=0, atol=0)


@pytest.mark.parametrize("backend", ["legacy_ddp", "pytorch_ddp"])
@pytest.mark.parametrize("method", [*METHODS, "simcut"])
def test_two_ranks_have_the_gradient_of_one_over_the_same_batches(
    data, lms, tmp_path, method, backend
):
    flags = METHODS[method](lms) if method in METHODS else terms("clean,simcut")
    assert_ranks_learn_as_one(2, data, tmp_path, flags, backend)


def test_ranks_draw_differently_from_the_same_seed():
    drawn = []
    for rank in (0, 0, 1):
        torch.manual_seed(1)
        with as_rank(rank):
            each = draws.Draws(torch.device("cpu"))
            drawn.append([each.uniform(9), each.beta(8, 9), each.normal(9)])
    assert_close(drawn[0], drawn[1])
    assert not any(first.equal(other) for first, other in zip(drawn[0], drawn[2], strict=True))


def failing(owner, name, call, fault):
    """Patch a method so that one of its calls goes through `fault`."""
    stock, calls = getattr(owner, name), iter(range(10**6))

    def method(*arguments, **keywords):
        result = stock(*arguments, **keywords)
        return fault(result) if next(calls) == call else result

    return mock.patch.object(owner, name, method)


def raises(error):
    return mock.Mock(side_effect=error)


def curriculum_of(checkpoint):
    state = load(checkpoint)["criterion"]["_extra_state"]
    assert math.isfinite(state["threshold"])
    return state["updates"]


@pytest.mark.parametrize("call", [20, 21, 22, 23, 24, 25])  # The six passes of one step.
def test_running_out_of_memory_skips_the_batch(data, tmp_path, call):
    error = RuntimeError("CUDA out of memory")
    with (
        failing(LeanDecoder, "__call__", call, raises(error)),
        mock.patch.object(Trainer, "_log_oom"),  # It asks every GPU for a summary.
    ):
        run = train(data, tmp_path, *ADVAUG, updates=6)
    assert "attempting to recover from OOM" in run.log
    assert curriculum_of(tmp_path / "checkpoint_last.pt") == 6


def test_an_overflow_skips_the_update_and_does_not_move_the_curriculum(data, tmp_path):
    with (
        failing(FairseqOptimizer, "clip_grad_norm", 2, raises(OverflowError("scale halved"))),
        mock.patch.object(torch.Tensor, "cuda", lambda tensor: tensor),  # fairseq assumes a GPU.
    ):
        run = train(data, tmp_path, *ADVAUG, updates=5)
    assert "gradient overflow detected" in run.log
    assert curriculum_of(tmp_path / "checkpoint_last.pt") == 5


def test_a_nan_stops_the_run_as_in_stock_with_a_sound_crash_checkpoint(data, tmp_path):
    def spoil(run):
        return type(run)(run.hidden * math.nan, run.attention)

    with (
        failing(LeanDecoder, "__call__", 14, spoil),  # The third update's clean pass.
        pytest.raises(FloatingPointError, match="Nan/Inf"),
    ):
        train(data, tmp_path, *ADVAUG, *NO_DROPOUT, updates=5)
    assert curriculum_of(tmp_path / "crash.pt") == 2


def test_noise_resumes_bit_for_bit_and_is_the_same_in_a_loaders_workers(data, tmp_path):
    flags = [*terms("clean,simcut:noisy=true"), *augment(SURFACE)]
    flags += ["--train-subset=test", "--batch-size=8", "--validate-interval=9"]
    train(data, tmp_path / "whole", *flags, updates=8)
    for updates in (4, 8):  # A worker serves the second epoch and the third.
        train(data, tmp_path / "broken", *flags, "--num-workers=1", updates=updates)
    whole, broken = (load(tmp_path / name / "checkpoint_last.pt") for name in ("whole", "broken"))
    assert_close(broken["model"], whole["model"], rtol=0, atol=0)
