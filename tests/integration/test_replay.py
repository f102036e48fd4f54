"""Training through recorded graphs is eager training, bit for bit, or stops using them."""

import logging
from dataclasses import dataclass
from unittest import mock

import pytest
import torch
from fairseq.distributed import LegacyDistributedDataParallel, ModuleProxyWrapper
from harness import (
    ADVAUG,
    EAGER,
    NO_DROPOUT,
    STOCK,
    Trainee,
    as_on_a_gpu,
    assert_close,
    assert_same_learning,
    augment,
    fp16_on_a_cpu,
    load,
    terms,
    train,
)
from methods import METHODS, every_method, without_dropout
from recorder import recorded_graphs
from torch.nn.parallel import DistributedDataParallel

from fairseq_advaug import graphs
from fairseq_advaug.api import Inputs, Side, Term, View, register_term
from fairseq_advaug.graphs import cuda, library, shapes

SHALLOW = ["--encoder-layers=1", "--decoder-layers=1"]
CHANGING = [*terms("clean,aut:ramp=20:share=0.75,adv:ramp=9"), "--advaug-curriculum-half-life=4"]


@pytest.fixture(autouse=True)
def whole_log(caplog):
    caplog.set_level(logging.INFO)


@pytest.fixture
def recordings():
    # One length for all, so that the number of sentences tells the shapes apart.
    with recorded_graphs() as found, mock.patch.object(shapes, "padded_length", _one_length):
        yield found


def _one_length(length, *_):
    return -(-length // 48) * 48


def never_capturing():
    return mock.patch.object(library, "MOST_GRAPHS", 0)


def course(trainee, sizes=(3, 4) * 4):
    """Each update's log and gradients, under SGD, on batches that all differ."""
    results = []
    for update, size in enumerate(sizes):
        batch = trainee.batch(range(4 * update, 4 * update + size))
        _, log, gradients = trainee.learn(batch, seed=update, update=update)
        with torch.no_grad():
            for name, parameter in trainee.parameters().items():
                parameter.sub_(0.1 * gradients[name])
        trainee.task.reduce_metrics([log], trainee.criterion)
        results.append((log, gradients))
    return results


def eager_course(data, *flags, **keywords):
    with never_capturing():
        return course(Trainee(data, *flags), **keywords)


def assert_equal(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=0, atol=0)


def learned(folder):
    state = load(folder / "checkpoint_last.pt")
    return state["model"], state["criterion"]


@every_method
def test_replays_learn_as_eager_steps_do(data, lms, method, recordings, caplog):
    flags = [*method(lms), *SHALLOW]
    flags += ["--advaug-curriculum-half-life=4"] * ("advaug" in flags)
    # Joined or not, two pairs give two shapes by themselves.
    sizes = (2,) * 16 if any("join" in flag for flag in flags) else (2, 3) * 4
    assert_equal(course(Trainee(data, *flags), sizes), eager_course(data, *flags, sizes=sizes))
    assert "without graphs" not in caplog.text
    assert sum(each.replays > 1 for each in recordings) >= 2  # The first is only a check.


@pytest.mark.parametrize(
    "flags",
    [
        CHANGING,
        [*CHANGING, "--advaug-bf16", "--report-accuracy", "--sentence-avg"],
        [*ADVAUG, "--encoder-learned-pos", "--max-source-positions=44", "--left-pad-target"],
    ],
    ids=["ramps", "bf16", "learned positions"],
)
def test_replays_follow_the_options(data, flags, recordings):
    assert_equal(course(Trainee(data, *flags, *SHALLOW)), eager_course(data, *flags, *SHALLOW))
    assert [each.replays for each in recordings] == [2, 2]


@pytest.mark.parametrize("name", ["clean,aut,adv", "clean,simcut", "sca", "lm-sample"])
def test_a_replayable_step_is_the_usual_one_on_a_padded_batch(data, lms, name):
    flags = without_dropout(METHODS[name](lms))
    usual, replayable = Trainee(data, *flags, EAGER), Trainee(data, *flags)
    batch = usual.batch()
    with recorded_graphs():
        expected = usual.learn(shapes.padded(batch, 1, 256))
        actual = replayable.learn(batch)
    assert_same_learning(actual, expected)
    assert_close(actual[1], expected[1], check_dtype=False)


def test_the_padding_for_replays_changes_no_gradient(data, recordings):
    flags = [*terms("clean,aut"), *NO_DROPOUT]
    usual, replayable = Trainee(data, *flags, EAGER), Trainee(data, *flags)
    assert_same_learning(replayable.learn(usual.batch()), usual.learn(usual.batch()))


def test_fairseq_train_replays_through_overflows_and_a_resume(data, lms, tmp_path, recordings):
    flags = [*CHANGING, *SHALLOW, *augment("sca,typos", lms), "--disable-validation"]
    # The scale doubles with each update, so it overflows again and again.
    flags += ["--fp16", "--fp16-init-scale=4096", "--fp16-scale-window=1"]
    flags += ["--batch-size=3", "--update-freq=2"]

    def runs(name):
        with fp16_on_a_cpu():
            return [train(data, tmp_path / name, *flags, updates=count) for count in (4, 7)]

    with never_capturing():
        expected = runs("eager")
    for replayed, eager in zip(runs("replayed"), expected, strict=True):
        assert replayed.log.rindex("overflow") > replayed.log.index("captured graph 1")
        assert "without graphs" not in replayed.log
        for key in ("loss", "gnorm", "adv_kept", "loss_scale"):
            assert replayed.column(key) == eager.column(key)
    assert sum(each.replays for each in recordings) > 12
    assert_equal(learned(tmp_path / "replayed"), learned(tmp_path / "eager"))


def test_a_run_with_replays_resumes_exactly(data, tmp_path, recordings):
    flags = [*CHANGING, *SHALLOW, "--batch-size=4", "--disable-validation"]
    for name, updates in (("whole", 10), ("broken", 5), ("broken", 10)):
        train(data, tmp_path / name, *flags, updates=updates)
    assert_equal(learned(tmp_path / "broken"), learned(tmp_path / "whole"))
    assert len(recordings) == 3


def test_replays_add_up_scaled_gradients_and_a_dummy_batch_adds_none(data, recordings):
    flags, sums = [*terms("clean"), *NO_DROPOUT], []
    for trainee in (Trainee(data, *flags, *SHALLOW), Trainee(data, *flags, *SHALLOW, EAGER)):
        for index in range(6):
            optimizer = mock.Mock(backward=lambda loss, i=index: (loss * 2**i).backward())
            batch = trainee.batch(range(index, index + 3))
            trainee.task.train_step(
                batch, trainee.model, trainee.criterion, optimizer, 0, index == 4
            )
        sums.append([each.grad for each in trainee.model.parameters()])
    assert_close(*sums, atol=2e-3)
    assert recordings[0].replays == 3


def extension(noise, **attributes):
    """The flags for a term that adds `noise(step, shape)` to the source."""

    def views(self, step):
        source = step.original.source
        noisy = Side(source.embeddings + noise(step, source.embeddings.shape), source.mask)
        yield View(Inputs(noisy, step.original.target), [step.labels])

    register_term("own")(dataclass(type("Own", (Term,), {"views": views, **attributes})))
    return [*terms("clean,own"), *SHALLOW]


@pytest.mark.parametrize(
    ("noise", "message"),
    [
        (lambda step, shape: step.draws.normal(*shape), None),
        (lambda step, _: step.draws.generator.normal(), "cannot be captured"),
        (lambda step, _: step.labels.weight.sum().item() / 99, "waits for the device"),
        (lambda step, _: step.labels.weight[step.labels.weight > 0].sum(), "waits for the device"),
        (lambda step, shape: torch.tensor([0.5] * shape[-1]), "between the host and the device"),
        (lambda step, _: torch.initial_seed() * step.original.source.embeddings, "differed"),
    ],
    ids=["sound", "own draw", "value", "shape", "upload", "frozen scalar"],
)
def test_a_term_that_cannot_be_replayed_is_found_out(
    data, noise, message, recordings, own_registries, caplog
):
    flags = extension(noise, capturable=True)
    assert_equal(course(Trainee(data, *flags)), eager_course(data, *flags))
    assert message in caplog.text if message else "without graphs" not in caplog.text


@pytest.mark.parametrize(
    "frozen",
    [
        mock.patch("fairseq_advaug.graphs.slots.Slots.refill", lambda _: torch.randint(2**62, ())),
        mock.patch("fairseq_advaug.terms.objective.changing", lambda number: number()),
        mock.patch("fairseq_advaug.terms.curriculum.changing", lambda number: number()),
    ],
    ids=["draws", "ramp", "curriculum"],
)
def test_the_self_check_stops_a_replay_with_frozen_values(data, frozen, recordings, caplog):
    with frozen:
        actual = course(Trainee(data, *CHANGING, *SHALLOW))
        assert_equal(actual, eager_course(data, *CHANGING, *SHALLOW))
    assert "a replay differed from the eager step" in caplog.text


def test_a_replay_is_checked_again_later(data, recordings, caplog):
    trainee = Trainee(data, *terms("clean"), *SHALLOW)
    course(trainee, [2] * 4)
    recordings[0].replay = lambda: None
    for _ in range(3 * library.CHECK_INTERVAL_GROWTH - 4):
        assert "differed" not in caplog.text
        loss, *_ = trainee.learn(trainee.batch(range(2)))
    assert "differed" in caplog.text and loss.isfinite()


def test_a_replay_that_leaves_out_the_gradient_is_found_out(data, recordings, caplog):
    trainee = Trainee(data, *terms("clean"), *SHALLOW)
    course(trainee, [2] * 2)
    calls = recordings[0].calls
    calls[:] = [call for call in calls if call[0] is not torch.ops.aten.cat.out]
    course(trainee, [2])
    assert "differed" in caplog.text


def test_a_replay_is_kept_if_eager_steps_differ_as_much(data, recordings, own_registries, caplog):
    unordered = torch.Generator().manual_seed(0)  # As a GPU's sums, it follows no seed of the run.
    flags = extension(lambda _, shape: torch.randn(shape, generator=unordered), capturable=True)
    course(Trainee(data, *flags), [3] * 4)
    assert "without graphs" not in caplog.text and recordings[0].replays > 2


@pytest.mark.parametrize("failing_call", [3, 4, 5], ids=["audit", "capture", "check"])
def test_without_memory_for_replays_training_goes_on(
    data, failing_call, recordings, own_registries, caplog
):
    calls = []

    def noise(step, shape):
        calls.append(None)
        if len(calls) == failing_call:
            raise torch.OutOfMemoryError
        return step.draws.uniform(*shape)

    flags, sizes = extension(noise, capturable=True), [3] * 4
    assert_equal(course(Trainee(data, *flags), sizes), eager_course(data, *flags, sizes=sizes))
    assert "too little memory" in caplog.text


def test_a_step_that_only_fits_without_its_padding_is_taken_so(data, recordings, caplog):
    trainee, usual = (Trainee(data, *ADVAUG, *NO_DROPOUT, *SHALLOW, *x) for x in ([], [EAGER]))
    with mock.patch.object(library.Library, "run", side_effect=torch.OutOfMemoryError) as run:
        assert_equal(course(trainee, [3] * 3), course(usual, [3] * 3))
    assert run.call_count == 1 and "as with --advaug-graphs off" in caplog.text


def test_a_much_shorter_side_keeps_its_own_length():
    assert shapes.padded_lengths((500, 30), 8, 4096) == [512, 32]
    assert shapes.padded_lengths((12, 19), 200, 4096) == [20, 20]


@pytest.mark.parametrize("owner", ["task", "criterion"])
def test_the_tasks_flag_and_the_criterions_each_turn_graphs_off(data, recordings, owner):
    stock = graphs.attach

    def attach(task, cfg):
        is_own = (cfg is task.cfg) == (owner == "task")
        stock(task, mock.Mock(advaug_graphs="off" if is_own else "auto", advaug_max_tokens=256))

    with mock.patch.object(graphs, "attach", attach):
        course(Trainee(data, *terms("clean"), *augment("blank"), *SHALLOW), [3] * 3)
    assert not recordings


def test_a_replay_follows_a_shard_with_other_synthetic_pairs(data, recordings):
    def course_of_shards():
        trainee = Trainee(data, *ADVAUG, *SHALLOW, "--advaug-synthetic-part=1")
        trainee.criterion._first_id_of = lambda _: 999 * (trainee.criterion.updates > 3)
        return course(trainee, [3] * 8)

    with never_capturing():
        expected = course_of_shards()
    assert_equal(course_of_shards(), expected)
    assert recordings[0].replays == 6


def test_nothing_is_captured_if_that_would_leave_validation_no_memory(data, recordings, caplog):
    with mock.patch.object(cuda.Capturer, "has_room", return_value=False):
        course(Trainee(data, *terms("clean"), *SHALLOW), [3] * 4)
    assert not recordings and caplog.text.count("too little memory") == 1


@pytest.mark.parametrize(("free", "has_room"), [(5, False), (7, True)])
def test_a_capture_needs_room_for_three_steps(free, has_room):
    """The model takes 10, and a step 3 more, which stay reserved."""
    figures = {"memory_allocated": 10, "max_memory_allocated": 13, "memory_reserved": 13}
    figures["mem_get_info"] = free, 99
    with mock.patch.multiple(torch.cuda, **{k: lambda v=v: v for k, v in figures.items()}):
        assert cuda.Capturer.has_room() == has_room


def test_a_shape_is_captured_only_once_it_has_recurred_often(data, recordings):
    trainee = Trainee(data, *terms("clean"), *SHALLOW)
    with mock.patch.object(library, "BATCHES_BEFORE_CAPTURE", 4):
        course(trainee, [2, 3] * 3 + [2] * 3)
    assert [each.replays for each in recordings] == [2]


def test_replays_end_when_the_weights_move(data, recordings):
    flags = [*terms("clean"), *NO_DROPOUT, *SHALLOW]
    trainee, fresh = Trainee(data, *flags), Trainee(data, *flags)
    course(trainee, [3] * 4)
    for parameter, new in zip(trainee.model.parameters(), fresh.model.parameters(), strict=True):
        parameter.data = new.data.clone()
    assert_equal(*(each.learn(each.batch(range(3))) for each in (trainee, fresh)))


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        ([*ADVAUG, "--advaug-path=plain"], "--advaug-path plain"),
        ([*ADVAUG, "--decoder-layerdrop=0.1"], "because of LayerDrop"),
        ([*STOCK, *augment("none")], "use --criterion advaug --advaug-terms clean"),
        (None, "own is not built in"),
    ],
)
def test_what_cannot_be_replayed_runs_as_usual_and_the_log_says_why(
    data, flags, reason, own_registries, caplog
):
    flags = flags or extension(lambda *_: 0)
    with recorded_graphs():
        actual = course(Trainee(data, *flags, *SHALLOW), [3] * 3)
    with as_on_a_gpu():
        assert_equal(actual, course(Trainee(data, *flags, *SHALLOW, EAGER), [3] * 3))
    (said,) = [each for each in caplog.messages if "without graphs" in each]
    assert reason in said


@pytest.mark.parametrize("wrapper", [LegacyDistributedDataParallel, DistributedDataParallel])
def test_only_legacy_ddp_is_replayed(data, wrapper, recordings, caplog, tmp_path):
    trainee = Trainee(data, *terms("clean"), *SHALLOW)
    torch.distributed.init_process_group("gloo", f"file://{tmp_path}/store", world_size=1, rank=0)
    try:
        model = ModuleProxyWrapper(wrapper(trainee.model, process_group=None))
        for _ in range(3):
            trainee.learn(trainee.batch(range(2)), model=model)
    finally:
        torch.distributed.destroy_process_group()
    is_legacy = wrapper is LegacyDistributedDataParallel
    assert bool(recordings) == is_legacy == ("use --ddp-backend legacy_ddp" not in caplog.text)


def test_a_cpu_replays_nothing_and_says_nothing_of_graphs(data, caplog):
    actual = course(Trainee(data, *ADVAUG, *SHALLOW), [3] * 3)
    assert_equal(actual, course(Trainee(data, *ADVAUG, *SHALLOW, EAGER), [3] * 3))
    assert not [each for each in caplog.records if "graphs" in each.name]
