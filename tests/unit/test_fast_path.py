"""Each fast path equals the plain one, in values and gradients."""

import itertools
import logging
import random

import pytest
import torch
from harness import ADVAUG, NO_DROPOUT, Trainee, assert_close, assert_same_learning, augment, cosine
from methods import every_method, without_dropout

from fairseq_advaug.model import from_flags
from fairseq_advaug.ops import attention, chunks
from fairseq_advaug.ops import fused_loss as fused
from fairseq_advaug.ops.loss import plain_loss
from fairseq_advaug.ops.products import linear_any_rows
from fairseq_advaug.ops.targets import Labels, Selection, Teacher

KINDS = [
    kinds
    for count in (1, 2)
    for kinds in itertools.combinations_with_replacement(["labels", "teacher", "learner"], count)
]


def random_target(kind, shape, width, words):
    lengths = torch.randint(0, shape[1] + 1, (shape[0], 1))
    weight = (torch.arange(shape[1]) < lengths) * torch.rand(shape[0], 1)
    if kind == "labels":
        return Labels(torch.randint(words, shape), weight, random.choice([0, 0.1]))
    return Teacher(torch.randn(*shape, width, requires_grad=kind == "learner"), weight)


@pytest.mark.parametrize("kinds", KINDS, ids="+".join)
@pytest.mark.parametrize("seed", range(6))
def test_the_fused_loss_equals_the_plain_one(kinds, seed, monkeypatch):
    random.seed(seed)
    torch.manual_seed(seed)
    monkeypatch.setattr(chunks, "CPU_ROWS", random.choice([1, 20, 256]))
    shape = random.randint(1, 9), random.randint(1, 12)
    width, words = random.randint(2, 17), random.randint(3, 70)
    hidden, output = torch.randn(*shape, width, requires_grad=True), torch.randn(words, width)
    output.requires_grad_()
    targets = [random_target(kind, shape, width, words) for kind in kinds]
    selection = [None, Selection(2.0), Selection(3.0, by_cross_entropy=True)][seed % 3]
    learners = [
        target.hidden for target, kind in zip(targets, kinds, strict=True) if kind == "learner"
    ]

    def outcome(score):
        gradients = torch.autograd.grad(
            3 * score.total, [hidden, output, *learners], retain_graph=True
        )
        if kinds == ("labels",) and selection is None:
            gradients += torch.autograd.grad(score.nll, hidden)
        return score.total, score.nll, score.difficulty, score.kept, gradients

    plain = plain_loss(lambda h: (h @ output.T).log_softmax(-1), hidden, targets, selection)
    actual = outcome(fused.fused_loss(output, hidden, targets, selection))
    assert_close(actual, outcome(plain), atol=2e-4)


@pytest.mark.parametrize("words", [100, 4000, 10_000, 32_000, 40_000, 100_000])
def test_a_chunk_stays_below_the_size_that_malloc_maps_afresh(words):
    sizes = [len(part) for (part,) in chunks.in_chunks(torch.arange(1000), words=words, fast=True)]
    assert sum(sizes) == 1000
    assert 64 <= max(sizes) < 2**25 / 4 / words


@pytest.mark.parametrize("shape", [(0, 5), (1, 5), (3, 11, 5), (64, 5)])
def test_the_product_equals_torchs(shape):
    rows, weight = torch.randn(shape, requires_grad=True), torch.randn(7, 5, requires_grad=True)
    results = []
    for product in (linear_any_rows, torch.nn.functional.linear):
        result = product(rows, weight)
        results.append([result, *torch.autograd.grad(result.square().sum(), [rows, weight])])
    assert_close(*results, atol=1e-4)


def both_paths(data, flags, seed=0):
    results = []
    for path in ("fast", "plain"):
        trainee = Trainee(data, *flags, "--advaug-path", path)
        sentences = random.Random(seed).sample(range(len(trainee.pairs)), 3 + seed % 11)
        results.append(trainee.learn(trainee.batch(sentences)))
    return results


def test_the_default_model_and_lms_run_on_the_fast_path(data, lms, caplog):
    trainee = Trainee(data, *ADVAUG, *augment("sca", lms))
    with caplog.at_level(logging.INFO):
        trainee.learn(trainee.batch())
    assert caplog.text.count("runs on the fast path") == 6


@every_method
def test_every_method_learns_the_same_on_both_paths(data, lms, method, monkeypatch):
    monkeypatch.setattr(chunks, "CPU_ROWS", 7)
    assert_same_learning(*both_paths(data, without_dropout(method(lms)), seed=9))


COVERED = [
    "--encoder-normalize-before",
    "--decoder-normalize-before",
    "--encoder-learned-pos",
    "--decoder-learned-pos",
    "--layernorm-embedding",
    "--no-scale-embedding",
    "--no-token-positional-embeddings",
    "--activation-fn=gelu",
    "--share-all-embeddings",
    "--left-pad-source",
    "--left-pad-target",
    "--encoder-attention-heads=4",
    "--decoder-layers=1",
    "--ignore-prefix-size=1",
    "--required-seq-len-multiple=8",
]


@pytest.mark.parametrize("seed", range(10))
def test_random_architectures_learn_the_same_on_both_paths(data, seed, caplog):
    options = random.Random(seed).sample(COVERED, 6)
    with caplog.at_level(logging.INFO):
        assert_same_learning(*both_paths(data, [*ADVAUG, *NO_DROPOUT, *options], seed))
    assert "the decoder runs on the fast path" in caplog.text


@pytest.mark.parametrize(
    "option",
    [
        "--cross-self-attention",
        "--decoder-output-dim=16",
        "--decoder-layerdrop=0.001",
        "--adaptive-softmax-cutoff=50",
    ],
)
def test_other_architectures_take_fairseqs_layers_and_the_log_says_so(data, option, caplog):
    with caplog.at_level(logging.INFO):
        assert_same_learning(*both_paths(data, [*ADVAUG, *NO_DROPOUT, option]))
    assert "the decoder runs on fairseq's own layers" in caplog.text or "softmax" in option


def test_long_sentences_take_another_attention_kernel_and_learn_the_same(data, monkeypatch):
    monkeypatch.setattr(attention, "_MOST_KEYS_FOR_PRODUCTS", 0)
    assert_same_learning(*both_paths(data, [*ADVAUG, *NO_DROPOUT]))


def test_an_adaptive_softmax_gives_fairseqs_own_probabilities(data):
    trainee = Trainee(data, *ADVAUG, "--adaptive-softmax-cutoff=30,60")
    hidden, step = torch.randn(2, 3, 32), trainee.step(trainee.batch())
    expected = trainee.model.decoder.adaptive_softmax.get_log_prob(hidden, None)
    assert_close(step.passes.head.logits(hidden), expected)


@pytest.mark.parametrize("path", ["fast", "plain"])
def test_bf16_keeps_fp32_weights_and_nearly_their_gradient(data, path):
    flags = [*ADVAUG, *NO_DROPOUT, "--advaug-terms=clean,aut", "--advaug-path", path]
    exact, rounded = Trainee(data, *flags), Trainee(data, *flags, "--advaug-bf16")
    expected, actual = exact.learn(exact.batch()), rounded.learn(rounded.batch())
    assert {gradient.dtype for gradient in actual[2].values()} == {torch.float32}
    assert actual[0] != expected[0]
    assert actual[0].item() == pytest.approx(expected[0].item(), rel=0.01)
    assert cosine(actual[2], expected[2]) > 0.995


def test_bf16_gives_a_norm_its_gradients_on_a_large_batch(data):
    flags = [*ADVAUG, *NO_DROPOUT, "--advaug-terms=clean"]
    exact, rounded = (
        trainee.learn(trainee.batch(list(range(200)) * 3))[2]
        for trainee in (Trainee(data, *flags), Trainee(data, *flags, "--advaug-bf16"))
    )
    for part in ("weight", "bias"):
        name = f"decoder.layers.1.final_layer_norm.{part}"
        assert (rounded[name] - exact[name]).norm() < 0.01 * exact[name].norm()


def test_bf16_on_a_device_without_it_is_called_slow(data, monkeypatch, caplog):
    from_flags.warn_if_slow.cache_clear()
    monkeypatch.setattr(from_flags, "has_bf16", lambda device: False)
    trainee = Trainee(data, *ADVAUG, "--advaug-bf16")
    trainee.learn(trainee.batch())
    assert "--advaug-bf16 is slower here" in caplog.text


@pytest.mark.parametrize("kind", ["dropout", "attention-dropout", "activation-dropout"])
def test_each_dropout_spreads_the_states_as_fairseqs_does(data, kind):
    spreads = []
    for path in ("fast", "plain"):
        trainee = Trainee(data, *ADVAUG, *NO_DROPOUT, f"--{kind}=0.3", "--advaug-path", path)
        step = trainee.step(trainee.batch(range(200)))
        noise = step.passes.run(step.original).hidden - step.states_without_dropout
        spreads.append(noise[step.original.target.mask].std().item())
    assert spreads[1] > 0
    assert spreads[0] == pytest.approx(spreads[1], rel=0.05)


def test_both_libraries_of_products_learn_alike_on_any_processor(data, monkeypatch):
    learned = []
    for onednn in (False, True):
        monkeypatch.setattr("fairseq_advaug.ops.products._ONEDNN_IS_FASTER", onednn)
        trainee = Trainee(data, *ADVAUG, *NO_DROPOUT)
        learned.append(trainee.learn(trainee.batch()))
    assert_same_learning(*learned)
