"""The fast path really leaves out the work that it should, and learns the same."""

import contextlib
import copy
import gc
import weakref
from dataclasses import replace
from unittest import mock

import pytest
import torch
from counts import count_step
from fairseq import utils
from fairseq.optim.adam import Adam
from harness import (
    ADVAUG,
    NO_DROPOUT,
    Trainee,
    as_on_a_gpu,
    assert_close,
    assert_same_learning,
    augment,
    cosine,
    multiplications,
    terms,
    training_flags,
)
from kernel_counter import KernelCounter, Work

from fairseq_advaug.model.execution import Execution
from fairseq_advaug.model.heads import FusedHead
from fairseq_advaug.model.lean_stack import LeanDecoder
from fairseq_advaug.ops import remembered_teachers
from fairseq_advaug.ops.targets import Labels, PassTeacher, Selection, mix_targets

both_branches = pytest.mark.parametrize("branches", [contextlib.nullcontext, as_on_a_gpu])


@both_branches
@pytest.mark.parametrize("flags", [[], augment("blank")], ids=["clean", "augmented"])
def test_the_teacher_is_projected_once_while_its_probabilities_fit(data, flags, branches):
    trainee = Trainee(data, *ADVAUG, *NO_DROPOUT, *flags)
    batch, results, work = trainee.batch(range(40)), [], []
    for room in (2**24, 100):
        with (
            branches(),
            mock.patch.multiple(remembered_teachers, CPU_ELEMENTS=room, GPU_ELEMENTS=room),
        ):
            work.append(multiplications(lambda: results.append(trainee.learn(batch))))
    assert_same_learning(*results)
    projection = batch["ntokens"] * trainee.model.decoder.output_projection.weight.numel()
    assert work[1] - work[0] >= 3 * projection


@both_branches
@pytest.mark.parametrize(("dtype", "error"), [(torch.float16, 0.002), (torch.bfloat16, 0.02)])
def test_half_precision_keeps_each_loss_and_its_gradients(branches, dtype, error):
    """For a large vocabulary and confident predictions, with a view that is near its teacher."""
    torch.manual_seed(0)
    output = (torch.randn(8000, 16) / 4).to(dtype).float()
    clean = (6 * torch.randn(8, 6, 16)).to(dtype).float()
    near = (clean + torch.randn_like(clean)).to(dtype).float()
    labels = Labels((clean @ output.T).argmax(-1), torch.ones(8, 6), 0.1)

    def outcomes(precision):
        table, teaching, view = (t.to(precision).requires_grad_() for t in (output, clean, near))
        head = FusedHead(table, Execution())
        teacher = PassTeacher(teaching, labels.weight, two_way=False)
        mixed = mix_targets(teacher, torch.arange(8).roll(1), torch.full((8,), 0.7))
        for states, score in (
            (teaching, head.score_teacher(teaching, labels)),
            (view, head.score(view, [teacher], Selection(-1))),
            (view, head.score(view, mixed)),
            (view, head.score(view, [replace(teacher, weight=labels.weight)])),
        ):
            yield score.total, torch.autograd.grad(score.total, [states, table])

    with branches():
        for rounded, exact in zip(outcomes(dtype), outcomes(torch.float32), strict=True):
            assert rounded[0].item() / 48 == pytest.approx(exact[0].item() / 48, abs=error)
            for first, second in zip(rounded[1], exact[1], strict=True):
                assert cosine({"": first}, {"": second}) > 1 - error / 4


def test_a_step_leaves_nothing_to_the_garbage_collector(data):
    trainee = Trainee(data, *terms("clean,aut,adv:share=0.5,simcut"))
    batch, heads, stock = trainee.batch(), [], FusedHead.forget
    gc.disable()
    try:
        with mock.patch.object(
            FusedHead, "forget", lambda h: (heads.append(weakref.ref(h)), stock(h))
        ):
            trainee.learn(batch)
        assert heads and heads[0]() is None
    finally:
        gc.enable()


@pytest.mark.parametrize(
    "listed", ["clean,aut,simcut", "simcut,clean,aut", "clean,rdrop:share=0.5,aut:share=0.25"]
)
def test_a_gpu_runs_all_views_in_one_pass(data, listed):
    trainee = Trainee(data, *terms(listed))
    spy = mock.patch.object(
        LeanDecoder, "__call__", autospec=True, side_effect=LeanDecoder.__call__
    )
    with as_on_a_gpu(), spy as decoder:
        trainee.learn(trainee.batch())
    assert decoder.call_count == 1


@pytest.mark.parametrize("kept", [0, 0.3])
@pytest.mark.parametrize("two_way", ["false", "true"])
def test_dropped_sentences_are_left_out_of_the_backwards_products(data, kept, two_way):
    trainee = Trainee(data, *terms(f"clean,adv:two-way={two_way}"), *NO_DROPOUT)
    batch, criterion = trainee.batch(range(120)), trainee.criterion
    step = trainee.step(batch)
    (view,) = criterion.terms["adv"].views(step)
    hidden, head = step.passes.run(view.inputs).hidden, step.passes.head
    difficulty = head.score(hidden, view.targets, Selection(0)).difficulty
    threshold = float(difficulty.quantile(1 - kept)) + 1e-5

    def backward(threshold):
        score = head.score(hidden, view.targets, Selection(threshold))
        return multiplications(lambda: score.total.backward(retain_graph=True))

    assert backward(threshold) / backward(-1) == pytest.approx(kept, abs=0.1)
    results = []
    for fast in (True, False):
        criterion.execution, criterion.curriculum.threshold = Execution(fast), threshold
        results.append(trainee.learn(batch))
    assert results[0][1]["adv_kept_part"] == pytest.approx(120 * kept, abs=2)
    assert_same_learning(*results)


@pytest.mark.parametrize("weight_decay", [0, 0.1])
def test_adam_over_all_parameters_at_once_is_fairseqs(weight_decay):
    torch.manual_seed(0)
    start = [torch.nn.Parameter(torch.randn(shape)) for shape in ((3, 4), (5,), (2, 2))]
    outcomes = []
    for branches in (contextlib.nullcontext, as_on_a_gpu):
        parameters, norms = copy.deepcopy(start), []
        adam = Adam(parameters, lr=0.1, betas=(0.9, 0.98), weight_decay=weight_decay)
        torch.manual_seed(1)
        spy = mock.patch("torch._foreach_addcdiv_", wraps=torch._foreach_addcdiv_)
        with branches(), spy as joined:
            for update in range(5):
                for parameter in parameters:
                    parameter.grad = torch.randn_like(parameter)
                if update == 2:  # So their counts of steps differ.
                    parameters[1].grad = None
                expected = torch.cat([p.grad.flatten() for p in parameters if p.grad is not None])
                norms.append(utils.clip_grad_norm_(parameters, 1.0))
                assert_close(norms[-1], expected.norm())
                adam.step()
        assert joined.call_count == (4 if branches is as_on_a_gpu else 0)
        outcomes.append((parameters, adam.state_dict()["state"], norms))
    assert_close(*outcomes, rtol=1e-6, atol=1e-6)


def test_the_counter_counts_a_known_piece_of_work():
    states, table = (torch.empty(rows, 8, device="meta", dtype=torch.half) for rows in (10, 100))
    with KernelCounter(words=100, widths={8}) as counter:
        (states @ table.t()).exp_().gather(1, torch.empty(10, 1, device="meta", dtype=torch.long))
    assert counter.total == Work(launches=3, flops=2 * 10 * 8 * 100, wide_bytes=3 * 10 * 100 * 2)


def test_bf16_launches_about_as_many_kernels_as_fp16_with_its_optimiser(data):
    launches = []
    for precision in ("--fp16", "--advaug-bf16"):
        counters = count_step(training_flags(data, *ADVAUG, precision), sentences=6, length=7)
        launches.append(sum(counter.total.launches for counter in counters))
    assert 0.8 < launches[1] / launches[0] < 1.15
