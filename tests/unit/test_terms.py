"""What defines each term of the criterion."""

import pytest
import torch
from harness import NO_DROPOUT, Trainee, assert_close, augment, terms
from torch.nn import functional

from fairseq_advaug.model.inputs import Inputs, Side
from fairseq_advaug.ops.targets import Labels


def views_of(data, text, *flags, sentences=12, checkpoint=None):
    """The step, and the views of the last term."""
    trainee = Trainee(data, *terms(text), *flags, checkpoint=checkpoint)
    batch = trainee.batch(range(sentences))
    if getattr(trainee.task, "augments", False):
        batch = trainee.augmented(batch)
    step = trainee.step(batch)
    return step, list(list(trainee.criterion.terms.values())[-1].views(step))


def log_probs(step, inputs):
    return step.passes.head.logits(step.passes.run(inputs).hidden).log_softmax(-1)


def kl(step, teacher, student):
    each = functional.kl_div(student, teacher, reduction="none", log_target=True).sum(-1)
    return (each * step.labels.weight).sum()


@pytest.mark.parametrize("path", ["fast", "plain"])
@pytest.mark.parametrize(
    ("term", "teacher_learns"),
    [
        *((name, False) for name in ("aut", "adv", "agree", "sato:virtual=true")),
        *((f"{name}:two-way=true", True) for name in ("aut", "adv", "agree")),
        ("simcut", True),
    ],
)
def test_only_a_two_way_term_sends_a_gradient_to_its_teacher(data, term, teacher_learns, path):
    flags = augment("blank") if "agree" in term else []
    step, (view,) = views_of(data, f"clean,{term}", *flags, "--advaug-path", path)
    states = [step.passes.run(inputs).hidden for inputs in (step.original, view.inputs)]
    by_teacher, by_view = torch.autograd.grad(step.score(view).total, states, allow_unused=True)
    assert by_view.any()
    assert (by_teacher is not None and bool(by_teacher.any())) == teacher_learns


def test_the_cut_batch_learns_the_labels_in_the_same_pass(data):
    step, (agreeing, learning) = views_of(data, "clean,simcut:labels=0.5")
    assert learning.inputs is agreeing.inputs is not step.original
    assert learning.targets == [step.labels] and learning.weight == 0.5


@pytest.mark.parametrize(("teacher", "repeats"), [("clean", False), ("no-dropout", True)])
def test_the_teacher_has_dropout_unless_it_is_asked_not_to(data, teacher, repeats):
    trainee = Trainee(data, *terms("clean,aut"), "--advaug-teacher", teacher)
    first, second = (trainee.step(trainee.batch(), seed).teacher().hidden for seed in (1, 2))
    assert first.equal(second) == repeats


@pytest.mark.parametrize("term_list", ["mixup:alpha=8", "clean,aut"])
def test_one_share_mixes_the_source_the_decoders_input_and_the_target(data, term_list):
    step, (view,) = views_of(data, term_list, *NO_DROPOUT, sentences=2)
    share = view.targets[0].weight[:, :1, None]
    for mixed, own in (
        (view.inputs.source, step.original.source),
        (view.inputs.target, step.original.target),
    ):
        own = own.embeddings * own.mask[..., None]
        assert_close(mixed.embeddings, share * own + (1 - share) * own.flip(0))

    student = log_probs(step, view.inputs)
    if term_list == "clean,aut":
        own = log_probs(step, step.original).exp()
    else:
        wrong = 0.1 / (student.size(-1) - 1)
        own = functional.one_hot(step.labels.tokens, student.size(-1)) * (0.9 - wrong) + wrong
    own = own * step.labels.weight[..., None]
    target = share * own + (1 - share) * own.flip(0)
    expected = -(target * student).sum()
    if term_list == "clean,aut":
        expected += target.xlogy(target / target.sum(-1, keepdim=True)).sum()
    assert_close(step.score(view).total, expected)


def test_advgen_keeps_the_labels_of_one_unmixed_version(data):
    step, (view,) = views_of(data, "clean,advgen")
    assert view.targets == [step.labels] and not view.curriculum
    distances = view.inputs.source.embeddings[:, :, None] - step.passes.source_table.weight
    assert distances.abs().amax(-1).amin(-1).max() == 0
    assert not view.inputs.source.embeddings.equal(step.original.source.embeddings)


def test_the_unmixed_ablation_averages_two_versions(data):
    _, (first, second) = views_of(data, "clean,adv:mix=false")
    assert (first.weight, second.weight) == (0.5, 0.5)
    assert not first.inputs.source.embeddings.equal(second.inputs.source.embeddings)


@pytest.mark.parametrize(("term", "moves_target"), [("miyato", False), ("sato", True)])
def test_a_perturbation_has_norm_eps_and_the_gradients_direction(data, term, moves_target):
    step, (view,) = views_of(data, f"clean,{term}:eps=0.5", *NO_DROPOUT)
    sides = step.original.source, step.original.target
    loss = functional.nll_loss(
        log_probs(step, step.original).transpose(1, 2), step.labels.tokens, ignore_index=1
    )
    gradients = torch.autograd.grad(loss, [side.embeddings for side in sides])
    moved = view.inputs.source, view.inputs.target
    for index, words in enumerate((step.source, step.target)):
        gradient = gradients[index] * (words.tokens > 2)[..., None]
        expected = 0.5 * gradient / gradient.square().sum((1, 2), keepdim=True).sqrt()
        shift = moved[index].embeddings - sides[index].embeddings
        assert_close(shift, expected * (index == 0 or moves_target))


def test_the_virtual_direction_moves_the_prediction_more_than_a_random_one(data, trained):
    text = "clean,sato:virtual=true:eps=0.1"
    step, (view,) = views_of(data, text, *NO_DROPOUT, sentences=64, checkpoint=trained)
    sides = []
    for moved, side in zip(
        (view.inputs.source, view.inputs.target),
        (step.original.source, step.original.target),
        strict=True,
    ):
        shift = moved.embeddings - side.embeddings
        assert_close(shift.flatten(1).norm(dim=1), torch.full((64,), 0.1))
        sides.append(Side(side.embeddings + shift * torch.randn_like(shift).sign(), side.mask))
    at_random = kl(step, log_probs(step, step.original), log_probs(step, Inputs(*sides)))
    assert step.score(view).total > 3 * at_random


def test_simcut_zeroes_its_share_of_ordinary_tokens_and_rescales_none(data):
    step, (view,) = views_of(data, "clean,simcut:prob=0.2", sentences=400)
    for cut, side, words in (
        (view.inputs.source, step.original.source, step.source),
        (view.inputs.target, step.original.target, step.target),
    ):
        changed = (cut.embeddings != side.embeddings).any(-1)
        assert not cut.embeddings[changed].any() and not changed[words.tokens < 3].any()
        assert changed.sum() / (words.tokens > 2).sum() == pytest.approx(0.2, abs=0.02)
    expected = kl(step, log_probs(step, step.original), log_probs(step, view.inputs))
    assert_close(step.score(view).total, expected)


def test_rdrop_is_a_second_smoothed_loss_and_the_mean_of_both_kls(data):
    step, views = views_of(data, "clean,rdrop", "--dropout=0.3")
    first, second = log_probs(step, step.original), log_probs(step, views[0].inputs)
    assert not first.equal(second)
    smoothed = step.passes.head.score(
        step.passes.run(views[0].inputs).hidden,
        [Labels(step.labels.tokens, step.labels.weight, 0.1)],
    )
    expected = smoothed.total + 5 * (kl(step, first, second) + kl(step, second, first)) / 2
    actual = sum(view.weight * step.score(view).total for view in views)
    table = step.passes.source_table.weight
    assert_close(actual, expected)
    gradients = [torch.autograd.grad(x, table, retain_graph=True) for x in (actual, expected)]
    assert_close(*gradients, atol=1e-3)


def test_agree_takes_the_augmented_batch_and_leaves_clean_the_original(data):
    step, (view,) = views_of(data, "clean,agree", *augment("blank"))
    assert view.inputs is step.augmented and step.clean.inputs is step.original
    step, _ = views_of(data, "clean,aut", *augment("blank"))
    assert step.clean.inputs is step.augmented
    assert (step.source.tokens != 3).all()  # Mixes and attacks start from the original words.


def test_terms_add_up_by_their_weights_and_ramps(data):
    trainee = Trainee(data, *terms("clean:weight=2,aut:weight=3:ramp=8,simcut"))
    _, log, _ = trainee.learn(trainee.batch(), update=2)
    expected = 2 * log["clean_loss"] + 3 / 4 * log["aut_loss"] + 3 * log["simcut_loss"]
    assert_close(log["loss"], expected)
