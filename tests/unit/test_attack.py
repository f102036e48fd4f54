"""AdvGen's attack, and the models that propose its words."""

import pytest
import torch
from harness import ADVAUG, NO_DROPOUT, Trainee, assert_close, augment, terms

from fairseq_advaug.model.execution import Execution
from fairseq_advaug.model.inputs import Inputs, Pass
from fairseq_advaug.ops.padding import pad_on_right
from fairseq_advaug.terms import attack as attacks
from fairseq_advaug.terms.step import Words


def attacked(trainee, batch, versions=1, seed=1):
    step = trainee.step(batch, seed)
    return step, attacks.attack(step, torch.full((step.sentences, versions), 1 / versions))


def random_candidate(table, originals, candidates, gradient):
    keys = torch.rand(candidates.shape).masked_fill(candidates == originals[..., None], -1)
    return candidates.gather(-1, keys.argmax(-1, keepdim=True))[..., 0]


@pytest.mark.parametrize(
    "flags",
    [
        ["--advaug-tgt-ratio=0"],
        ["--advaug-tgt-ratio=0", "--advaug-proposal=neighbours"],
        ["--advaug-src-ratio=0"],
        ["--advaug-src-ratio=0", "--advaug-attack=clean"],
        ["--advaug-attack=mixed"],
        [],
    ],
    ids=" ".join,
)
def test_the_attack_raises_the_loss_more_than_a_random_candidate(data, trained, flags, monkeypatch):
    trainee = Trainee(data, *ADVAUG, *NO_DROPOUT, *flags, checkpoint=trained)
    batch = trainee.batch(range(600))

    def loss_under_attack():
        step, adversaries = attacked(trainee, batch)
        hidden = step.passes.run(adversaries.mixed).hidden
        return step.passes.head.nll(hidden, step.labels) - step.score(step.clean).nll

    guided = loss_under_attack()
    monkeypatch.setattr(attacks, "most_harmful", random_candidate)
    assert guided > 1.05 * loss_under_attack() > 0


def test_the_attack_equals_a_loop_over_the_papers_steps(data, trained):
    trainee = Trainee(data, *ADVAUG, *NO_DROPOUT, checkpoint=trained)
    step, adversaries = attacked(trainee, trainee.batch(), versions=2)
    plain = type(step.passes)(trainee.model, Execution(fast=False))

    def gradients_and_logits(source, target, labels):
        inputs = Inputs(plain.source(source[None]), plain.target(target[None]))
        logits = plain.head.logits(plain.run(inputs).hidden)[0]
        loss = torch.nn.functional.cross_entropy(logits, labels, ignore_index=1, reduction="sum")
        embeddings = [inputs.source.embeddings, inputs.target.embeddings]
        return *(gradient[0] for gradient in torch.autograd.grad(loss, embeddings)), logits

    def best(words, table, scores, original, gradient):
        proposed = words.vocabulary.only_candidates(scores).topk(10).indices.tolist()
        return max(
            (word for word in proposed if word != original),
            key=lambda w: torch.cosine_similarity(table[w] - table[original], gradient, 0),
        )

    lm_logits = step.source.prediction.logits(step.source.prediction.states)
    checked = [0, 0]
    versions = zip(adversaries.source_tokens, adversaries.target_tokens, strict=True)
    for row, (new_source, new_target) in enumerate(versions):
        source, target, labels = (
            s.tokens[row // 2] for s in (step.source, step.target, step.labels)
        )
        by_source = gradients_and_logits(source, target, labels)[0]
        for i in (new_source != source).nonzero()[:, 0]:
            scores, table = lm_logits[row // 2, i], plain.source_table.weight
            assert new_source[i] == best(step.source, table, scores, source[i], by_source[i])
            checked[0] += 1
        _, by_target, logits = gradients_and_logits(new_source, target, labels)
        for j in (new_target != target).nonzero()[:, 0]:
            scores, table = logits[j - 1], plain.target_table.weight
            assert new_target[j] == best(step.target, table, scores, target[j], by_target[j])
            checked[1] += 1
    assert min(checked) > 20


@pytest.mark.parametrize("ratio", [0.15, 1])
def test_only_ordinary_tokens_change_and_only_into_real_words(data, ratio):
    trainee = Trainee(data, *ADVAUG, f"--advaug-src-ratio={ratio}", f"--advaug-tgt-ratio={ratio}")
    batch, symbols = trainee.batch(range(300)), trainee.task.source_dictionary.symbols
    step, adversaries = attacked(trainee, batch)
    assert step.labels.tokens.equal(batch["target"])
    for old, new in (
        (step.source.tokens, adversaries.source_tokens),
        (step.target.tokens, adversaries.target_tokens),
    ):
        changed = old != new
        assert not changed[old < 3].any()
        assert not any(symbols[word].startswith(("<", "madeupword")) for word in new[changed])
        assert changed.sum() / (old > 2).sum() == pytest.approx(ratio, abs=0.01)


def test_the_two_versions_differ_and_their_mix_is_what_the_model_reads(data):
    trainee = Trainee(data, *ADVAUG)
    step = trainee.step(trainee.batch())
    adversaries = attacks.attack(step, torch.tensor([[0.25, 0.75]]).expand(step.sentences, 2))
    for tokens, table, side in (
        (adversaries.source_tokens, step.passes.source_table, adversaries.mixed.source),
        (adversaries.target_tokens, step.passes.target_table, adversaries.mixed.target),
    ):
        assert not tokens[0::2].equal(tokens[1::2])
        assert_close(side.embeddings, 0.25 * table(tokens[0::2]) + 0.75 * table(tokens[1::2]))


def test_a_target_word_is_weighted_by_the_step_that_predicted_it():
    attention = torch.tensor([[[0.7, 0.3], [0.2, 0.8], [0.5, 0.5]]])
    run = Pass(torch.zeros(1, 3, 4), lambda: attention)
    weights = attacks.attention_to_changes(run, torch.tensor([[False, True], [False, False]]))
    assert_close(weights, torch.tensor([[0, 0.3, 0.8], [0, 0, 0]]))


def test_the_attack_leaves_no_gradient_on_any_parameter(data):
    trainee = Trainee(data, *ADVAUG)
    attacked(trainee, trainee.batch(), versions=2)
    assert all(parameter.grad is None for parameter in trainee.parameters().values())


@pytest.mark.parametrize("path", ["fast", "plain"])
def test_the_joint_lm_sees_every_word_but_the_one_that_it_predicts(data, path):
    trainee = Trainee(data, *ADVAUG, *NO_DROPOUT, "--advaug-path", path)
    step, lm = trainee.step(trainee.batch()), trainee.criterion.proposals.joint["source"]
    tokens = step.source.tokens.clone()
    tokens[:, 3] += 1
    other, _ = lm(Words(tokens, step.source.vocabulary), None, trainee.criterion.execution)
    moved = (other.states - step.source.prediction.states).abs().amax(-1) > 1e-5
    assert not moved[:, 3].any()
    assert moved[:, [0, 1, 2, 4, 5]].all()


def test_the_joint_lm_learns_from_its_own_loss_alone(data):
    trainee = Trainee(data, *terms("clean,adv"), *NO_DROPOUT)
    together = trainee.learn(trainee.batch())[2]
    alone = Trainee(data, *terms("clean,adv:weight=0"), *NO_DROPOUT).learn(trainee.batch())[2]
    names = [name for name in together if name.startswith("proposals.")]
    assert together["proposals.joint.source.table.weight"].any()
    assert_close([together[name] for name in names], [alone[name] for name in names])


@pytest.mark.parametrize("side", ["source", "target"])
@pytest.mark.parametrize("path", ["fast", "plain"])
def test_a_frozen_lm_predicts_each_word_from_those_before_it_as_fairseq_does(data, lms, side, path):
    trainee = Trainee(data, *ADVAUG, *augment("sca", lms), "--advaug-path", path)
    lm, batch = trainee.task.frozen_lm(side), trainee.batch()["net_input"]
    tokens = pad_on_right(batch["src_tokens" if side == "source" else "prev_output_tokens"], 1)
    prediction = lm.predict(tokens, trainee.model.encoder.embed_tokens, trainee.task.execution)
    logits, first_word = prediction.logits(prediction.states), int(side == "target")
    for row, sentence in enumerate(tokens):
        for position in (sentence > 2).nonzero()[:, 0]:
            before = torch.cat([torch.tensor([2]), sentence[first_word:position]])
            assert_close(logits[row, position], lm.model(before[None])[0][0, -1], atol=1e-4)
