"""The equations against values derived by hand."""

import math

import pytest
import torch
from harness import assert_close

from fairseq_advaug.augment.contextual import soft_words, word_distribution
from fairseq_advaug.ops.draws import Draws
from fairseq_advaug.ops.dropout import Dropout
from fairseq_advaug.ops.fused_loss import fused_loss
from fairseq_advaug.ops.loss import plain_loss
from fairseq_advaug.ops.mixing import mix_versions, mix_with_partners
from fairseq_advaug.ops.padding import pad_on_right
from fairseq_advaug.ops.sampling import best_words, round_at_random, sample_positions, sample_words
from fairseq_advaug.ops.targets import Labels, Score, Selection, Teacher, mix_targets
from fairseq_advaug.terms.attack import most_harmful
from fairseq_advaug.terms.curriculum import Curriculum, rescaled

PAD = 1
t = torch.tensor


@pytest.fixture(params=["plain", "fused"])
def score(request):
    """With an identity for the output layer, states are logits."""
    if request.param == "plain":
        return lambda *arguments: plain_loss(lambda states: states.log_softmax(-1), *arguments)
    return lambda hidden, *rest: fused_loss(torch.eye(hidden.size(-1)), hidden, *rest)


def test_left_padded_sentences_of_unequal_length_mix_from_their_first_token():
    table = t([[0.0], [99.0], [2.0], [4.0], [8.0], [16.0]])  # The pad's row has drifted from 0.
    tokens = pad_on_right(t([[3, 4, 2], [PAD, 5, 2]]), PAD)
    mixed, mask = mix_with_partners(table[tokens], tokens != PAD, t([1, 0]), t([0.75, 0.5]))
    assert mixed[..., 0].tolist() == [[3 + 4, 6 + 0.5, 1.5 + 0], [8 + 2, 1 + 4, 0 + 1]]
    assert mask.all()


def test_a_position_stays_padding_only_where_both_sentences_are():
    mask = t([[True, False, False], [True, True, False], [True, True, True]])
    _, mixed = mix_with_partners(torch.ones(3, 3, 1), mask, t([1, 0, 0]), torch.full((3,), 0.5))
    assert mixed.sum(1).tolist() == [2, 2, 3]


def test_versions_of_a_sentence_mix_by_their_shares():
    versions = t([1.0, 3.0, 10.0, 20.0]).view(4, 1, 1)
    assert mix_versions(versions, t([[0.25, 0.75], [0.5, 0.5]])).flatten().tolist() == [2.5, 15]


def test_the_kl_runs_from_the_teacher_to_the_view(score):
    teacher = Teacher(t([[[0.5, 0.5]]]).log(), torch.ones(1, 1))
    hidden = t([[[0.25, 0.75]]]).log().requires_grad_()
    total = score(hidden, [teacher]).total
    assert total.item() == pytest.approx(0.5 * math.log(2) + 0.5 * math.log(2 / 3))
    assert_close(torch.autograd.grad(total, hidden)[0], t([[[-0.25, 0.25]]]))


def test_teachers_mix_as_probabilities_and_a_lone_one_keeps_only_its_share(score):
    probabilities = t([[[0.9, 0.1], [0.8, 0.2]], [[0.1, 0.9], [0.3, 0.7]]])
    teacher = Teacher(probabilities.log(), t([[1.0, 1.0], [1.0, 0.0]]))
    targets = mix_targets(teacher, t([1, 0]), t([0.75, 1.0]))

    def kl_from_even(p):
        return p * math.log(2 * p) + (1 - p) * math.log(2 * (1 - p))

    expected = kl_from_even(0.75 * 0.9 + 0.25 * 0.1) + 0.75 * kl_from_even(0.8) + kl_from_even(0.1)
    assert score(torch.zeros(2, 2, 2), targets).total.item() == pytest.approx(expected, rel=1e-5)


def test_smoothing_spreads_over_the_wrong_words_as_in_fairseq(score):
    result = score(t([[[0.5, 0.25, 0.25]]]).log(), [Labels(t([[0]]), torch.ones(1, 1), 0.2)])
    assert result.nll.item() == pytest.approx(math.log(2))
    assert result.total.item() == pytest.approx(0.8 * math.log(2) + 0.2 * math.log(4))


def test_the_curriculum_ranks_sentences_by_their_mean_and_not_their_length(score):
    hidden = t([[[0.5, 0.5]] * 3, [[0.25, 0.75]] * 3]).log()
    labels = Labels(torch.zeros(2, 3).long(), t([[1.0, 1, 1], [1, 0, 0]]))
    result = score(hidden, [labels], Selection(threshold=1.0))
    assert_close(result.difficulty, t([math.log(2), math.log(4)]))
    assert result.kept.tolist() == [False, True]
    assert rescaled(result, labels.weight).item() == pytest.approx(4 * math.log(4))


def test_the_papers_ranking_adds_the_teachers_entropy(score):
    even = torch.zeros(1, 1, 2)
    for by_cross_entropy, expected in ((False, 0), (True, math.log(2))):
        result = score(even, [Teacher(even, torch.ones(1, 1))], Selection(0, by_cross_entropy))
        assert result.difficulty.item() == pytest.approx(expected, abs=1e-6)


def test_a_term_that_keeps_nothing_is_zero():
    nothing = Score(t(0.0), t(0.0), t([1.0]), t([False]))
    assert rescaled(nothing, torch.ones(1, 4)) == 0


@pytest.mark.parametrize(("updates", "expected"), [(0, 0), (10, 50), (20, 75)])
def test_each_half_life_halves_the_share_above_the_percentile(updates, expected):
    assert Curriculum(half_life=10).percentile(torch.arange(101.0), lambda: updates) == expected


def test_the_threshold_starts_at_the_first_percentile_then_averages_the_finite_ones():
    curriculum, thresholds = Curriculum(half_life=10), []
    for percentile in (2, 4, math.nan, math.inf, 0):
        curriculum.advance(percentile)
        thresholds.append(curriculum.threshold)
    assert thresholds == pytest.approx([2, 2.2, 2.2, 2.2, 1.98])


def test_the_attack_picks_by_cosine_and_never_the_original():
    table = torch.nn.Embedding.from_pretrained(t([[1.0, 1], [11, 11], [2, 1.1], [0, 1]]))
    # Word 1 moves furthest along the gradient, and word 2 most nearly in its direction.
    assert most_harmful(table, t([0]), t([[1, 2, 3]]), t([[1.0, 0]])) == 2
    assert most_harmful(table, t([0]), t([[0, 3]]), t([[1.0, 0]])) == 3


def test_a_soft_word_is_the_expected_embedding_and_trains_each_row_by_its_probability():
    table = t([[4.0, 0], [0, 8], [2, 2]], requires_grad=True)
    word = soft_words(t([[0.5, 0.25, 0.25]]), table)
    assert word.tolist() == [[2.5, 2.5]]
    assert torch.autograd.grad(word[0, 0], table)[0].tolist() == [[0.5, 0], [0.25, 0], [0.25, 0]]


@pytest.mark.parametrize(
    ("temperature", "top_k", "weights"),
    [(1, 0, [1, 4, 9]), (2, 0, [1, 2, 3]), (1, 2, [0, 4, 9]), (2, 1, [0, 0, 1]), (1, 9, [1, 4, 9])],
)
def test_temperature_and_top_k_reshape_the_lms_distribution(temperature, top_k, weights):
    actual = word_distribution(t([[1.0, 4, 9]]).log(), temperature, top_k)
    assert_close(actual, t([weights]) / sum(weights))


def test_positions_are_drawn_by_weight_without_replacement():
    torch.manual_seed(0)
    rows = 20_000
    weights, eligible = t([[1.0, 1, 2, 50]]).expand(rows, 4), t([[True, True, True, False]])
    counts = torch.full((rows,), 2)
    positions, picked = sample_positions(weights, eligible, counts, 4, torch.rand(rows, 4))
    # The heavy position is left out only if both light ones come first: 1/2 * 1/3.
    shares = positions[picked].bincount(minlength=4) / rows
    assert shares.tolist() == pytest.approx([7 / 12, 7 / 12, 5 / 6, 0], abs=0.015)


def test_random_rounding_keeps_the_mean():
    counts = round_at_random(torch.full((1000,), 1.3), torch.linspace(0, 0.999, 1000))
    assert set(counts.tolist()) == {1, 2}
    assert counts.mean().item() == pytest.approx(1.3, abs=0.002)


def test_a_word_without_weight_is_never_drawn():
    cumulative = t([0.0, 1, 0, 3, 0]).cumsum(0)
    assert sample_words(cumulative, t([0.0, 0.7, 0.8, 0.9999])).tolist() == [3, 3, 1, 1]


@pytest.mark.parametrize("words", [10, 97, 120, 4096])
def test_best_words_equal_topk(words):
    scores = torch.randn(5, 3, words, generator=torch.Generator().manual_seed(words))
    assert best_words(scores, 10).sort().values.equal(scores.topk(10).indices.sort().values)


@pytest.mark.parametrize("count", [2, 3, 50])
def test_no_sentence_is_its_own_partner(count):
    partners = Draws(torch.device("cpu")).partners(count)
    assert sorted(partners.tolist()) == list(range(count))
    assert (partners != torch.arange(count)).all()


@pytest.mark.parametrize("alpha", [0.2, 8])
def test_shares_follow_the_beta_distribution(alpha):
    torch.manual_seed(0)
    shares = Draws(torch.device("cpu")).beta(alpha, 20_000)
    assert shares.mean().item() == pytest.approx(0.5, abs=0.01)
    assert shares.var().item() == pytest.approx(1 / (8 * alpha + 4), rel=0.04)


@pytest.mark.parametrize("rate", [0, 0.1, 0.3, 1])
@pytest.mark.parametrize("with_residual", [False, True])
def test_dropout_has_torchs_rate_and_scale(rate, with_residual):
    torch.manual_seed(0)
    values, dropout = torch.ones(401, 499, requires_grad=True), Dropout()
    residual = torch.zeros_like(values) if with_residual else None
    first, second = dropout(values, rate, residual), dropout(values, rate, residual)
    assert (first == 0).float().mean().item() == pytest.approx(rate, abs=0.004)
    assert (first + second == 0).float().mean().item() == pytest.approx(rate**2, abs=0.004)
    assert_close(first, (first != 0) / max(1 - rate, 1e-9))
    assert_close(torch.autograd.grad(first.sum(), values)[0], first)
