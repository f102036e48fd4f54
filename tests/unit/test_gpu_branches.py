"""A CPU takes every branch that is meant for a GPU, and learns what the plain path learns."""

import itertools
import re
from dataclasses import replace

import pytest
import torch
from harness import (
    ADVAUG,
    NO_DROPOUT,
    PLUGIN,
    Trainee,
    as_on_a_gpu,
    assert_close,
    assert_same_learning,
    augment,
    terms,
)
from methods import every_method, without_dropout
from torch.nn import functional

from fairseq_advaug.model.execution import Execution
from fairseq_advaug.model.inputs import Inputs
from fairseq_advaug.ops import attention, chunks
from fairseq_advaug.terms.base import parse_terms

TERMS = ["aut", "adv", "mixup", "advgen", "miyato", "simcut", "rdrop", "agree"]
# After the default probe, an untrained model moves so little that rounding sets the direction.
TERMS.append("sato:virtual=true:xi=3")


@pytest.fixture(autouse=True)
def several_chunks(monkeypatch):
    monkeypatch.setattr(chunks, "GPU_ELEMENTS", 2**14)


def assert_learns_as_the_plain_path(trainee):
    results, batch = [], trainee.batch(range(6))
    for fast in (True, False):
        trainee.criterion.execution = trainee.task.execution = Execution(fast)
        with as_on_a_gpu():
            results.append(trainee.learn(batch))
    assert_same_learning(*results)
    assert_close(results[0][1], results[1][1], atol=2e-3)


def test_only_one_function_tells_a_cpu_from_a_gpu():
    """Otherwise these tests would miss a branch."""
    asking = {
        path.name
        for folder in ("augment", "common", "fairseq_patches", "lm", "model", "ops", "terms")
        for path in (PLUGIN / folder).glob("*.py")
        if re.search(r"\.is_cpu|\.is_cuda|device\.type [!=]=|import on_host", path.read_text())
    }
    # The last two use what only CUDA has: its generator, pinned memory and fairseq's --amp.
    assert asking == {"devices.py", "draws.py", "execution.py"}


@every_method
def test_every_method(data, lms, method):
    assert_learns_as_the_plain_path(Trainee(data, *without_dropout(method(lms))))


@pytest.fixture(scope="module")
def reusable(data):
    """Building a trainee takes longer than its step, so all pairs of terms share one."""
    return Trainee(data, *terms("clean,adv,agree"), *augment("blank"), *NO_DROPOUT)


@pytest.mark.parametrize("pair", list(itertools.permutations(TERMS, 2)), ids=",".join)
def test_pairs_of_terms_in_both_orders(reusable, pair):
    criterion = reusable.criterion
    attacks = any(name.startswith("adv") for name in pair)
    for index, guide in enumerate(["clean", "mixed", "exact"] if attacks else ["exact"]):
        names = list(pair)
        names.insert(index, "clean")
        criterion.terms, criterion.cfg.advaug_attack = parse_terms(",".join(names)), guide
        assert_learns_as_the_plain_path(reusable)


@pytest.mark.parametrize("encoded", [False, True])
def test_a_stacked_pass_gives_each_view_its_own_attention(data, encoded):
    trainee = Trainee(data, *ADVAUG, *NO_DROPOUT)
    with as_on_a_gpu():
        step = trainee.step(trainee.batch())
        passes, (source, target) = step.passes, (step.original.source, step.original.target)
        source = replace(source, embeddings=-source.embeddings)
        other = Inputs(source, target, passes.encoder(source, True) if encoded else None)
        passes.run_together([step.original, other])
        for inputs in (step.original, other):
            expected = passes.run_without_dropout(inputs).attention()
            assert_close(passes.run(inputs).attention(), expected)


@pytest.mark.parametrize(("sentences", "groups"), [(6, {2, 3, 6}), (7, {1})])
def test_short_sentences_attend_in_groups_as_they_do_alone(data, sentences, groups, monkeypatch):
    trainee, sizes = Trainee(data, *ADVAUG, *NO_DROPOUT), []
    batch, stock = trainee.batch(range(sentences)), attention.group_size
    with as_on_a_gpu():
        monkeypatch.setattr(attention, "group_size", lambda *_: 1)
        alone = trainee.learn(batch)
        monkeypatch.setattr(
            attention, "group_size", lambda *x: sizes.append(stock(*x)) or sizes[-1]
        )
        assert_same_learning(trainee.learn(batch), alone)
    assert groups & {*sizes}


@pytest.mark.parametrize(
    ("shape", "keys", "width", "size"),
    [
        ((24, 10), 0, 32, 6),
        ((24, 10), 20, 64, 3),
        ((24, 10), 0, 128, 12),
        ((22, 10), 0, 32, 2),
        ((24, 200), 0, 128, 1),
    ],
)
def test_a_group_divides_the_batch_and_fits_a_tile(shape, keys, width, size):
    assert attention.group_size(torch.ones(shape), keys, width) == 1
    with as_on_a_gpu():
        assert attention.group_size(torch.ones(shape), keys, width) == size


@pytest.mark.parametrize("path", ["fast", "plain"])
def test_our_attention_avoids_cudnn_and_leaves_the_setting_as_it_was(data, path, monkeypatch):
    stock, allowed = functional.scaled_dot_product_attention, []

    def attend(*arguments, **keywords):
        allowed.append(torch.backends.cuda.cudnn_sdp_enabled())
        return stock(*arguments, **keywords)

    monkeypatch.setattr(functional, "scaled_dot_product_attention", attend)
    trainee = Trainee(data, *ADVAUG, "--advaug-path", path)
    with as_on_a_gpu():
        trainee.learn(trainee.batch())
    assert allowed and not any(allowed)
    assert torch.backends.cuda.cudnn_sdp_enabled()
