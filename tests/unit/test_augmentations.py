"""What defines each augmentation of the task."""

import pytest
import torch
from harness import STOCK, Trainee, assert_close, augment, succeeds

from fairseq_advaug.corpus.codec import Codec
from fairseq_advaug.ops.padding import pad_on_right

KEYS = {"source": "src_tokens", "target": "prev_output_tokens"}
both_sides = pytest.mark.parametrize("side", KEYS)


class Outcome:
    def __init__(self, data, flags, side="source", sentences=range(600)):
        self.trainee = trainee = Trainee(data, *STOCK, *flags)
        batch, self.log = trainee.batch(sentences), {}
        torch.manual_seed(0)
        augmented = trainee.augmented(batch, self.log)
        assert augmented["target"].equal(batch["target"])
        self.old = pad_on_right(batch["net_input"][KEYS[side]], 1)
        self.new = augmented["net_input"][KEYS[side]]
        self.embeddings = augmented["net_input"][
            "src_embeddings" if side == "source" else "tgt_embeddings"
        ]
        self.table = getattr(
            trainee.model, "encoder" if side == "source" else "decoder"
        ).embed_tokens
        self.dictionary = trainee.task.source_dictionary

    def assert_picks(self, changed, share):
        assert not changed[self.old < 3].any()
        assert changed.sum() / (self.old > 2).sum() == pytest.approx(share, abs=0.02)

    def lm_probabilities(self, side):
        task = self.trainee.task
        prediction = task.frozen_lm(side).predict(self.old, self.table, task.execution)
        logits = prediction.logits(prediction.states)
        for word, symbol in enumerate(self.dictionary.symbols):
            if symbol.startswith(("<", "madeupword")):
                logits[..., word] = -torch.inf
        return logits.softmax(-1)


@both_sides
def test_sca_gives_picked_words_the_lms_expected_embedding(data, lms, side):
    outcome = Outcome(data, augment("sca", lms), side)
    changed = (outcome.embeddings != outcome.table(outcome.old)).any(-1)
    outcome.assert_picks(changed, 0.15)
    expected = outcome.lm_probabilities(side) @ outcome.table.weight
    assert_close(outcome.embeddings[changed], expected[changed])
    assert outcome.new.equal(outcome.old)


def test_sca_trains_the_models_table_and_never_its_lms(data, lms):
    trainee = Trainee(data, *STOCK, *augment("sca", lms))
    batch = trainee.batch(range(4))
    rows = trainee.learn(batch)[2]["encoder.embed_tokens.weight"].any(1)
    assert rows.sum() > 2 * len(batch["net_input"]["src_tokens"].unique())
    for side in KEYS:
        lm = trainee.task.frozen_lm(side).model
        assert not any(part.training for part in lm.modules())
        assert all(p.grad is None and not p.requires_grad for p in lm.parameters())


@both_sides
def test_lm_sample_draws_from_the_lms_distribution(data, lms, side):
    flags = [*augment("lm-sample", lms), "--augment-prob=1"]
    outcome = Outcome(data, flags, side, sentences=[0] * 3000)
    drawn = outcome.new[:, 2].bincount(minlength=len(outcome.dictionary)) / 3000
    assert_close(drawn, outcome.lm_probabilities(side)[0, 2], atol=0.03)


@both_sides
def test_smooth_draws_from_the_unigrams_of_its_own_side(data, side):
    outcome = Outcome(data, [*augment("smooth"), "--augment-prob=1"], side)
    old, new = (
        tokens[outcome.old > 2].bincount(minlength=len(outcome.dictionary))
        for tokens in (outcome.old, outcome.new)
    )
    assert_close(new / new.sum(), old / old.sum(), atol=0.012)
    assert not new[old == 0].any()
    assert (outcome.new != outcome.old)[outcome.old > 2].float().mean() > 0.9


@both_sides
def test_blank_writes_unk(data, side):
    outcome = Outcome(data, augment("blank"), side)
    outcome.assert_picks(outcome.new != outcome.old, 0.15)
    assert set(outcome.new[outcome.new != outcome.old].tolist()) == {3}


def test_drop_closes_the_gaps_in_the_source(data):
    outcome = Outcome(data, augment("drop"))
    for old, new in zip(outcome.old.tolist(), outcome.new.tolist(), strict=True):
        remaining, kept = iter(old), new[: new.index(2) + 1]
        assert all(token in remaining for token in kept) and set(new[len(kept) :]) <= {1}
    assert (outcome.new > 2).sum() / (outcome.old > 2).sum() == pytest.approx(0.85, abs=0.02)


def test_drop_zeroes_the_decoders_input_in_place(data):
    outcome = Outcome(data, augment("drop"), "target")
    changed = (outcome.embeddings != outcome.table(outcome.old)).any(-1)
    outcome.assert_picks(changed, 0.15)
    assert not outcome.embeddings[changed].any()


@pytest.mark.parametrize("window", [1, 3])
def test_swap_moves_tokens_up_to_its_window_and_no_further(data, window):
    trainee = Trainee(data, *STOCK, *augment("swap"), f"--augment-swap-window={window}")
    sentence = torch.tensor([*range(10, 30), 2])
    batch = trainee.collate([{"id": 0, "source": sentence, "target": sentence}] * 300)
    inputs = trainee.augmented(batch)["net_input"]
    swapped = inputs["src_tokens"]
    assert (swapped[:, -1] == 2).all() and (swapped[:, :-1].sort().values == sentence[:-1]).all()
    # A move of the whole window needs a draw at each end of its range, so it is all but unseen.
    assert max(window - 1, 1) <= (swapped - sentence).abs().max() <= window
    assert inputs["prev_output_tokens"].equal(batch["net_input"]["prev_output_tokens"])


def test_bpe_dropout_spells_the_same_words_in_more_pieces(data):
    lengths = []
    for prob in (0.1, 0.5):
        outcome = Outcome(data, [*augment("bpe-dropout"), f"--augment-prob={prob}"])
        old, new = (
            outcome.dictionary.string(tokens, "@@ ", extra_symbols_to_ignore=[1])
            for tokens in (outcome.old, outcome.new)
        )
        assert old == new
        lengths.append((outcome.new > 2).sum())
    assert (outcome.old > 2).sum() < lengths[0] < lengths[1]


@pytest.mark.parametrize("chosen", KEYS)
@both_sides
def test_an_augmentation_keeps_to_the_chosen_side(data, side, chosen):
    outcome = Outcome(data, [*augment("blank"), "--augment-side", chosen], side, range(50))
    assert outcome.new.equal(outcome.old) == (side != chosen)


def test_one_side_needs_only_its_own_lm(data, lms):
    flags = [*augment("sca"), "--augment-side=source"]
    outcome = Outcome(data, [*flags, "--augment-source-lm", lms / "src" / "checkpoint_best.pt"])
    assert outcome.log["augmented_whole"] == (outcome.old > 2).sum()


def test_bpe_dropout_keeps_gaps_and_bytes_and_no_byte_is_proposed(text, tmp_path):
    data, line = tmp_path / "data", "the (clever) physician€s , follow 🙂 ."
    flags = ["--trainpref", text / "train", "--bpe-merges=200", "--destdir", data]
    succeeds("prepare", "-ssrc", "-ttgt", *flags)
    trainee = Trainee(data, *STOCK, *augment("bpe-dropout"), "--augment-prob=0.5")
    codec, dictionary = Codec(data, "src"), trainee.task.source_dictionary
    old = dictionary.encode_line(codec.encode(line), add_if_not_exist=False).long()
    batch = trainee.collate([{"id": 0, "source": old, "target": old[-1:]}] * 20)
    new = trainee.augmented(batch)["net_input"]["src_tokens"]
    spelt = dictionary.string(new, extra_symbols_to_ignore=[1]).splitlines()
    assert len(set(spelt)) > 3 and {codec.decode(pieces) for pieces in spelt} == {line}
    assert not trainee.task.vocabularies["source"].candidate[dictionary.index("<0xF0>@@")]
