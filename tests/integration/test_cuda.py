"""What only a GPU can show. In a rehearsal, a CPU takes the GPU's branches."""

import contextlib
import math
import statistics
import subprocess
import sys
from unittest import mock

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
    succeeds,
    terms,
    train,
    training_flags,
)
from methods import METHODS, every_method, without_dropout
from ranks import assert_ranks_learn_as_one
from recorder import capturing_early, recorded_graphs

import fairseq_advaug
from fairseq_advaug.errors import UsageError
from fairseq_advaug.graphs import library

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


@pytest.fixture
def graphs(caplog):
    caplog.set_level("INFO")
    with recorded_graphs() if REHEARSES_CUDA else capturing_early():
        yield "--advaug-graphs=auto"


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


@every_method
def test_graphs_learn_as_eager_steps_do(data, lms, method, graphs, caplog):
    """With dropout, on batches of two shapes, of which the last two are not self-checked."""
    captured, eager = (Trainee(data, *method(lms), graphs, device=DEVICE) for _ in range(2))
    for update, size in enumerate([3, 4] * 4):
        batch = captured.batch(range(size) if update < 4 else range(size - 1, -1, -1))
        actual = captured.learn(batch, seed=update, update=update)
        with mock.patch.object(library, "MOST_GRAPHS", 0):
            expected = eager.learn(batch, seed=update, update=update)
        assert actual[0].item() == pytest.approx(expected[0].item(), rel=1e-3)
        assert cosine(actual[2], expected[2]) > 0.999
    assert "without graphs" not in caplog.text


@pytest.mark.parametrize(
    "precision",
    [
        *(pytest.param(f, marks=no_rehearsal) for f in ("--fp16", "--memory-efficient-fp16")),
        "--advaug-bf16",
    ],
)
def test_graphs_train_through_overflows_and_a_resume(data, lms, tmp_path, precision, graphs):
    flags = [*terms("clean,aut:ramp=9,adv"), *augment("sca", lms), precision, graphs]
    flags += ["--advaug-curriculum-half-life=9", "--update-freq=2", "--num-workers=1"]
    flags += ["--fp16-init-scale=64", "--fp16-scale-window=2"]
    updates = 4 if REHEARSES_CUDA else 30

    def last_losses(name):
        for count in (updates, 2 * updates):
            run = train(data, tmp_path / name, *flags, updates=count, device=DEVICE)
            assert "without graphs" not in run.log
        assert ("captured graph 1" in run.log) == (name == "graphs")
        assert ("overflow" in run.log) == ("fp16" in precision)
        return statistics.mean(run.column("nll_loss")[-10:])

    with mock.patch.object(library, "MOST_GRAPHS", 0):
        expected = last_losses("eager")
    assert last_losses("graphs") == pytest.approx(expected, rel=0.03)


@no_rehearsal
def test_a_gpu_without_room_for_graphs_trains_without_them(data, graphs, caplog):
    trainee = Trainee(data, *ADVAUG, graphs, device=DEVICE)
    batch = trainee.batch(range(200))
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    with mock.patch("torch.cuda.mem_get_info", return_value=(0, 0)):
        losses = [trainee.learn(batch, seed=1)[0].item() for _ in range(4)]
    assert "too little memory" in caplog.text and "captured" not in caplog.text
    assert losses[3] == pytest.approx(losses[0], rel=1e-3)


def test_a_graph_holds_a_batch_of_real_size(data, lms, graphs, caplog):
    """Beyond 3,072 tokens, the backward of an embedding is another kernel, which sorts."""
    flags = [*METHODS["sca+advaug"](lms), graphs]
    trainee = Trainee(data, *flags, device=DEVICE, dtype=torch.float16)
    batch = trainee.batch(range(20 if REHEARSES_CUDA else 200))
    losses = [trainee.learn(batch, seed=seed)[0].item() for seed in (1, 2, 3, 1)]
    assert "captured graph 1" in caplog.text and "without graphs" not in caplog.text
    assert losses[3] == pytest.approx(losses[0], rel=1e-3)


@pytest.mark.parametrize("kind", ["bundle", "ctranslate2"])
def test_an_export_translates_as_on_a_cpu(data, trained, tmp_path, kind):
    if kind == "ctranslate2":
        pytest.importorskip(kind)
    succeeds("export", trained, "--format", kind, "--output", tmp_path / kind)
    lines = (data / "test.raw.src").read_text().splitlines()
    expected = fairseq_advaug.load(tmp_path / kind, cpu=True).translate(lines)
    try:
        actual = fairseq_advaug.load(tmp_path / kind).translate(lines)
    except UsageError as error:
        assert "nvidia-cublas-cu12" in str(error)
        pytest.skip("CTranslate2 needs CUDA 12, and has said so")
    assert len(set(expected)) > 15
    assert sum(first != second for first, second in zip(actual, expected, strict=True)) <= 2


@pytest.mark.parametrize("kind", ["nllb", "t5"])
def test_a_pretrained_miniature_is_tuned_and_translates(text, tmp_path, kind, graphs):
    pytest.importorskip("transformers")
    pytest.importorskip("peft")
    from tiny_models import write_model

    sides = [(text / f"train.{side}").read_text().splitlines()[:60] for side in ("src", "tgt")]
    for lang, lines in zip(("en", "de"), sides, strict=True):
        for split, part in {"train": lines[8:], "valid": lines[:8]}.items():
            (tmp_path / f"{split}.{lang}").write_text("".join(f"{line}\n" for line in part))
    write_model(kind, [*sides[0], *sides[1]], tmp_path / "model")
    data, splits = tmp_path / "data", [f"--{x}pref={tmp_path / x}" for x in ("train", "valid")]
    succeeds(
        "prepare", "-sen", "-tde", *splits, "--pretrained", tmp_path / "model", "--destdir", data
    )

    flags = [*ADVAUG, "--advaug-bf16", "--advaug-lora-rank=2", "--lr=0.02", graphs]
    run = train(data, tmp_path, *flags, "--validate-interval=99", updates=12, device=DEVICE)
    assert "without graphs, as the model is a pretrained one" in run.log
    losses = run.column("nll_loss")
    assert statistics.mean(losses[-4:]) < statistics.mean(losses[:4])
    succeeds(
        "export", tmp_path / "checkpoint_last.pt", "--format=bundle", "--output", tmp_path / "out"
    )
    assert all(fairseq_advaug.load(tmp_path / "out").translate(sides[0][:2], beam=2))


@pytest.mark.parametrize("wrapper", ["legacy_ddp", "pytorch_ddp"])
@pytest.mark.parametrize("ranks", [1, pytest.param(2, marks=two_devices)])
@pytest.mark.parametrize("name", ["sca+advaug", "clean,simcut"])
def test_ranks_on_nccl_have_the_gradient_of_one_process(data, lms, tmp_path, name, ranks, wrapper):
    assert_ranks_learn_as_one(ranks, data, tmp_path, METHODS[name](lms), wrapper, DEVICE)


@no_rehearsal
@two_devices
@pytest.mark.parametrize("more", [[], ["--ddp-backend=legacy_ddp", "--advaug-graphs=auto"]])
def test_fairseq_train_runs_two_ranks_in_fp16(data, lms, tmp_path, more):
    flags = [
        *METHODS["sca+advaug"](lms),
        *more,
        "--fp16",
        "--distributed-world-size=2",
        "--max-update=10",
    ]
    flags = training_flags(data, *flags, "--save-dir", tmp_path, device=DEVICE)
    subprocess.run([sys.executable, "-m", "fairseq_cli.train", *flags], check=True, timeout=200)
    assert load(tmp_path / "checkpoint_last.pt")["criterion"]["_extra_state"]["updates"] == 10
