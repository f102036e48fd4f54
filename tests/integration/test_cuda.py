"""What only a GPU can show. In a rehearsal, a CPU takes the GPU's branches."""

import contextlib
import math
import statistics
import subprocess
import sys

import pytest
import torch
from harness import (
    ADVAUG,
    NO_DROPOUT,
    REHEARSES_CUDA,
    STOCK,
    Trainee,
    as_on_a_gpu,
    assert_same_learning,
    augment,
    cosine,
    flat,
    generate,
    load,
    train,
    training_flags,
)
from methods import METHODS, every_method, without_dropout
from ranks import assert_ranks_learn_as_one

pytestmark = pytest.mark.cuda
DEVICE = "cpu" if REHEARSES_CUDA else "cuda"
no_rehearsal = pytest.mark.skipif(REHEARSES_CUDA, reason="fairseq has these flags only on a GPU")
two_devices = pytest.mark.skipif(
    not REHEARSES_CUDA and torch.cuda.device_count() < 2, reason="needs two GPUs"
)
PRECISIONS = [
    *(pytest.param(f, marks=no_rehearsal) for f in ("--fp16", "--memory-efficient-fp16", "--amp")),
    "--advaug-bf16",
]


@pytest.fixture(autouse=True)
def gpu_branches(request):
    # Other processes take a CPU's own branches, with other dropout.
    forced = REHEARSES_CUDA and "rank" not in request.node.originalname
    with as_on_a_gpu() if forced else contextlib.nullcontext():
        yield


@contextlib.contextmanager
def waits_refused():
    set_mode = (lambda _: None) if REHEARSES_CUDA else torch.cuda.set_sync_debug_mode
    set_mode("error")
    try:
        yield
    finally:
        set_mode("default")


@every_method
def test_the_fast_path_equals_the_plain_one(data, lms, method):
    fast, plain = (
        Trainee(data, *without_dropout(method(lms)), "--advaug-path", path, device=DEVICE)
        for path in ("fast", "plain")
    )
    assert_same_learning(fast.learn(fast.batch()), plain.learn(plain.batch()), tolerance=1e-3)


@pytest.mark.parametrize("name", METHODS)
def test_an_fp16_step_is_finite_and_never_waits_for_the_device(data, lms, name):
    trainee = Trainee(data, *METHODS[name](lms), device=DEVICE, dtype=torch.float16)
    batch = trainee.batch()
    trainee.learn(batch)  # The first step moves the LMs and the vocabulary's masks.
    with waits_refused():
        loss, _, gradients = trainee.learn(batch)
    assert loss.isfinite() and flat(gradients).isfinite().all()


@pytest.mark.parametrize("path", ["fast", "plain"])
def test_the_attacks_gradient_survives_fp16(data, trained, path):
    gradients = []
    for dtype in (torch.float32, torch.float16):
        flags = [*ADVAUG, *NO_DROPOUT, "--advaug-path", path]
        trainee = Trainee(data, *flags, checkpoint=trained, device=DEVICE, dtype=dtype)
        step = trainee.step(trainee.batch(range(200)))
        gradients.append(step.clean_gradients[0][step.source.ordinary])
    assert torch.cosine_similarity(*gradients).quantile(0.01) > 0.98


def test_bf16_has_nearly_the_gradient_of_fp32(data):
    flags = [*ADVAUG, *NO_DROPOUT, "--advaug-terms=clean,aut"]
    exact, rounded = (Trainee(data, *flags, *f, device=DEVICE) for f in ([], ["--advaug-bf16"]))
    assert cosine(exact.learn(exact.batch())[2], rounded.learn(rounded.batch())[2]) > 0.995


@pytest.mark.parametrize("path", ["fast", "plain"])
@pytest.mark.parametrize("criterion", [ADVAUG, STOCK], ids=["advaug", "stock"])
@pytest.mark.parametrize("precision", PRECISIONS)
def test_each_precision_learns_as_fp32_does(data, lms, tmp_path, precision, criterion, path):
    flags = [*criterion, *augment("sca", lms), "--advaug-path", path]
    losses = [
        train(data, tmp_path / name, *flags, *more, updates=30, device=DEVICE).column("nll_loss")
        for name, more in (("full", []), ("low", [precision, "--fp16-init-scale=1"]))
    ]
    assert statistics.mean(losses[1][-10:]) == pytest.approx(
        statistics.mean(losses[0][-10:]), rel=0.05
    )
    assert losses[1][-1] < losses[1][0] - 1
    assert len(generate(data, tmp_path / "low" / "checkpoint_last.pt").hypotheses) == 21


@no_rehearsal
@pytest.mark.parametrize(
    "flags", [["--fp16", f"--fp16-init-scale={2**20}"], ["--amp", f"--amp-init-scale={2**20}"]]
)
def test_real_overflows_leave_the_curriculum_sound(data, tmp_path, flags):
    run = train(data, tmp_path, *ADVAUG, *flags, updates=5, device=DEVICE)
    assert "overflow" in run.log
    state = load(tmp_path / "checkpoint_last.pt")["criterion"]["_extra_state"]
    assert state["updates"] == 5 and math.isfinite(state["threshold"])


@pytest.mark.parametrize("wrapper", ["legacy_ddp", "pytorch_ddp"])
@pytest.mark.parametrize("ranks", [1, pytest.param(2, marks=two_devices)])
@pytest.mark.parametrize("name", ["sca+advaug", "clean,simcut"])
def test_ranks_on_nccl_have_the_gradient_of_one_process(data, lms, tmp_path, name, ranks, wrapper):
    assert_ranks_learn_as_one(ranks, data, tmp_path, METHODS[name](lms), wrapper, DEVICE)


@no_rehearsal
@two_devices
def test_fairseq_train_runs_two_ranks_in_fp16(data, lms, tmp_path):
    flags = [*METHODS["sca+advaug"](lms), "--fp16", "--distributed-world-size=2", "--max-update=10"]
    flags = training_flags(data, *flags, "--save-dir", tmp_path, device=DEVICE)
    subprocess.run([sys.executable, "-m", "fairseq_cli.train", *flags], check=True, timeout=200)
    assert load(tmp_path / "checkpoint_last.pt")["criterion"]["_extra_state"]["updates"] == 10
