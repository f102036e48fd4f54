"""The term `soft`: which words it replaces, and by what."""

import pytest
import torch
from harness import NO_DROPOUT, Trainee, terms


def soft_view(data, options, checkpoint=None):
    trainee = Trainee(data, *terms(f"clean,soft:{options}"), *NO_DROPOUT, checkpoint=checkpoint)
    step = trainee.step(trainee.batch(range(60)))
    if trainee.criterion.proposals:
        trainee.criterion.proposals(step)
    (view,) = trainee.criterion.terms["soft"].views(step)
    return step, view.inputs


def changed(side, original):
    return (side.embeddings != original.embeddings).any(-1)


@pytest.mark.parametrize(("source", "target"), [(0, 0.3), (0.3, 1), (1, 0)])
def test_it_softens_its_share_of_the_ordinary_words(data, source, target):
    step, soft = soft_view(data, f"source={source}:target={target}")
    assert (step.source.prediction is None) == (source == 0)  # No LM is trained in vain.
    for name, prob in (("source", source), ("target", target)):
        is_soft = changed(getattr(soft, name), getattr(step.original, name))
        ordinary = getattr(step, name).ordinary
        assert not (is_soft & ~ordinary).any()
        assert float(is_soft.sum() / ordinary.sum()) == pytest.approx(prob, abs=0.02)


def test_a_soft_word_is_the_expected_embedding_at_its_own_position(data, trained):
    step, soft = soft_view(data, "source=1:target=1:temperature=2", trained)
    passes = step.passes
    lm = step.source.prediction
    # The decoder predicts its input's word j at step j - 1.
    own = passes.head.logits(passes.run(step.original).hidden).roll(1, 1)
    for side, words, logits, table in (
        (soft.source, step.source, lm.logits(lm.states), passes.source_table),
        (soft.target, step.target, own, passes.target_table),
    ):
        logits = logits.masked_fill(~words.vocabulary.candidate, -torch.inf)
        expected = ((logits / 2).softmax(-1) @ table.weight)[words.ordinary]
        torch.testing.assert_close(side.embeddings[words.ordinary], expected, atol=1e-5, rtol=1e-4)
