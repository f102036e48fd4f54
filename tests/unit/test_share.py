"""A term's option `share`: less work, for the same expected loss and gradient."""

import contextlib
import itertools
from collections import Counter
from unittest import mock

import pytest
import torch
from harness import (
    NO_DROPOUT,
    Trainee,
    as_on_a_gpu,
    assert_close,
    assert_same_learning,
    augment,
    multiplications,
    terms,
)

from fairseq_advaug.errors import UsageError
from fairseq_advaug.ops.draws import Draws
from fairseq_advaug.terms.base import parse_terms
from fairseq_advaug.terms.part import part_of

NO_NOISE = [*NO_DROPOUT, "--report-accuracy"]


def mean_of(results):
    losses, logs, gradients = zip(*results, strict=True)
    keys = [key for key in logs[0] if key.endswith("loss")]
    return (
        sum(losses) / len(results),
        {key: sum(log[key] for log in logs) / len(results) for key in keys},
        {name: sum(each[name] for each in gradients) / len(results) for name in gradients[0]},
    )


def assert_same_mean(results, expected):
    actual, expected = mean_of(results), mean_of([expected])
    assert_same_learning(actual, expected)
    assert_close(actual[1], expected[1], atol=1e-3)


@pytest.mark.parametrize(
    ("shared", "flags"),
    [
        ("clean:share=0.5", []),
        ("clean,miyato:share=0.5", []),
        ("clean:share=0.5,sato", []),
        ("clean:share=0.75,sato:share=0.5,rdrop:share=0.5", []),
        ("clean,simcut:prob=1:share=0.5", []),
        ("clean,agree:share=0.5", [*augment("blank"), "--augment-prob=1"]),
        # Every word is replaced, so the attack draws nothing that matters.
        ("clean,adv:share=0.5", ["--advaug-src-ratio=1", "--advaug-tgt-ratio=1"]),
    ],
)
def test_the_mean_over_all_parts_is_the_whole_batchs_loss_and_gradient(data, shared, flags):
    trainee = Trainee(data, *terms(shared), *flags, *NO_NOISE, "--advaug-curriculum-half-life=0")
    batch = trainee.batch(range(4))
    sizes = [4, *sorted({int(4 * t.share) for t in trainee.criterion.terms.values()} - {4})[::-1]]
    choices = (itertools.combinations(range(a), b) for a, b in itertools.pairwise(sizes))
    results = []
    for subsets in itertools.product(*choices):
        with mock.patch.object(Draws, "subset", side_effect=map(torch.tensor, subsets)):
            results.append(trainee.learn(batch))
    assert len({float(loss) for loss, _, _ in results}) > 5
    for term in trainee.criterion.terms.values():
        term.share = 1
    assert_same_mean(results, trainee.learn(batch))


def test_a_mix_within_a_part_has_the_mean_of_a_mix_within_the_batch(data):
    trainee = Trainee(data, *terms("clean,aut:share=0.6"), *NO_NOISE)
    batch, results = trainee.batch(range(3)), {"subset": [], "partners": []}
    with mock.patch.object(Draws, "beta", lambda _, alpha, count: torch.full((count,), 0.3)):
        for draw, values in (
            ("subset", [[0, 1], [0, 2], [1, 2]]),
            ("partners", [[1, 2, 0], [2, 0, 1]]),
        ):
            for value in values:
                with mock.patch.object(Draws, draw, return_value=torch.tensor(value)):
                    results[draw].append(trainee.learn(batch))
            trainee.criterion.terms["aut"].share = 1
    assert_same_mean(results["subset"], mean_of(results["partners"]))


def test_every_subset_is_equally_likely():
    torch.manual_seed(0)
    draws = Draws(torch.device("cpu"))
    counts = Counter(tuple(draws.subset(4, 2).tolist()) for _ in range(3000))
    assert counts == pytest.approx(
        dict.fromkeys(itertools.combinations(range(4), 2), 500), rel=0.15
    )


def test_the_terms_the_attack_and_the_lm_shrink_with_their_share(data):
    trainee = Trainee(data, *terms("clean,aut,adv"), "--advaug-curriculum-half-life=0")
    batch, work, lm_words = trainee.batch(range(200)), {}, {}
    for share in (1, 0.5):
        trainee.criterion.terms = parse_terms(f"clean,aut:share={share},adv:share={share}")
        work[share] = multiplications(trainee.learn, batch)
        lm_words[share] = trainee.learn(batch)[1]["lm_nll_whole"]
    trainee.criterion.terms = parse_terms("clean")
    clean = multiplications(trainee.learn, batch)
    assert (work[0.5] - clean) / (work[1] - clean) == pytest.approx(0.5, abs=0.04)
    assert lm_words[0.5] / lm_words[1] == pytest.approx(0.5, abs=0.04)


@pytest.mark.parametrize("branches", [contextlib.nullcontext, as_on_a_gpu])
@pytest.mark.parametrize("whole_is_run", [False, True])
def test_a_part_of_a_part_has_its_sentences_gradients(data, whole_is_run, branches):
    trainee = Trainee(data, *terms("clean"), *NO_DROPOUT)
    with branches():
        step = trainee.step(trainee.batch(range(40)))
        if whole_is_run:
            step.passes.expect(step.original)
        part = part_of(part_of(step, 30), 7)
        gradients = part.clean_gradients
        chosen = part.whole.chosen[part.chosen]
        assert (part.passes.origin(part.original)[0] is step.original) == whole_is_run
        assert_close(gradients, tuple(gradient[chosen] for gradient in step.clean_gradients))
    assert part.scale == pytest.approx(40 / 7)


@pytest.mark.parametrize("value", ["0", "1.5"])
def test_a_share_outside_its_range_is_refused(value):
    with pytest.raises(UsageError, match=r"aut:share is .* from 0.001 to 1"):
        parse_terms(f"clean,aut:share={value}")
