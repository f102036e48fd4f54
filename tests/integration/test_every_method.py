"""What must hold whichever method is chosen."""

import copy
from unittest import mock

import pytest
import torch
from harness import (
    STOCK,
    Trainee,
    assert_close,
    assert_same_learning,
    augment,
    copies_of,
    cosine,
    draws_repeated,
    flat,
    terms,
)
from methods import AUGMENTS, TERM_LISTS, every_method, without_dropout

from fairseq_advaug.augment.base import AUGMENTATIONS
from fairseq_advaug.ops.draws import Draws
from fairseq_advaug.terms.base import TERMS


def test_the_list_of_methods_is_complete():
    named = {entry.split(":")[0] for text in TERM_LISTS for entry in text.split(",")}
    ours = {name for name in TERMS.names() if TERMS[name].__module__.startswith("fairseq_advaug")}
    assert named | {"agree"} == ours
    assert {*AUGMENTS, "none"} <= set(AUGMENTATIONS.names())


@every_method
def test_a_batch_twice_over_has_the_same_normalised_gradient(data, lms, method):
    trainee = Trainee(data, *without_dropout(method(lms)))
    batch = trainee.batch()
    once = trainee.learn(batch)
    with draws_repeated(2):
        assert_same_learning(trainee.learn(copies_of(batch, 2)), once)


@every_method
def test_degenerate_batches_train_and_no_batch_is_altered(data, lms, method):
    trainee = Trainee(data, *method(lms))
    empty, word = torch.tensor([2]), torch.tensor([9, 2])
    pairs = [
        {"id": 0, "source": source, "target": target}
        for source in (empty, word)
        for target in (empty, word)
    ]
    for chosen in ([*pairs, trainee.pairs[0]], [trainee.pairs[0]], *([pair] for pair in pairs)):
        batch = trainee.collate(chosen)
        before = copy.deepcopy(batch)
        loss, _, gradients = trainee.learn(batch)
        assert loss.isfinite() and flat(gradients).isfinite().all() and flat(gradients).any()
        assert_close(batch, before)


NO_ATTACK = ["--advaug-src-ratio=0", "--advaug-tgt-ratio=0"]
AT_ZERO_STRENGTH = [
    terms("clean,aut:weight=0"),
    terms("clean,aut:ramp=100,adv:ramp=100"),
    terms("clean,mixup:weight=0"),
    [*terms("clean,adv"), *NO_ATTACK],
    [*terms("clean,advgen"), *NO_ATTACK],
    terms("clean,miyato:eps=0"),
    terms("clean,sato:eps=0"),
    terms("clean,sato:eps=0:virtual=true"),
    terms("clean,simcut:prob=0"),
    terms("clean,rdrop:alpha=0"),
    [*terms("clean,agree"), *augment("blank"), "--augment-prob=0"],
    [*terms("clean"), *augment("swap"), "--augment-swap-window=0"],
    # Not 0, at which the task does not call the augmentation at all.
    *(
        [*terms("clean"), "--augment", name, "--augment-prob=1e-12"]
        for name in AUGMENTS
        if name != "swap"
    ),
]


@pytest.mark.parametrize("flags", AT_ZERO_STRENGTH, ids=lambda flags: " ".join(flags[5:]))
def test_zero_strength_gives_the_baselines_gradient_direction(data, lms, flags):
    baseline = Trainee(data, *STOCK, "--dropout=0")
    task = augment("none", lms if {"sca", "lm-sample"} & set(flags) else None)
    trainee = Trainee(data, *task, *without_dropout(flags))
    expected, actual = baseline.learn(baseline.batch())[2], trainee.learn(trainee.batch())[2]
    assert cosine({name: actual[name] for name in expected}, expected) > 0.99999


@every_method
def test_protected_and_special_tokens_are_never_replaced_moved_or_proposed(data, lms, method):
    trainee = Trainee(data, *method(lms), "--advaug-protect", "the,.,l*")
    dictionary, batch = trainee.task.source_dictionary, trainee.batch(range(40))
    symbols = dictionary.symbols
    fixed = ["<s>", "</s>", "the", ".", *(symbol for symbol in symbols if symbol.startswith("l"))]
    fixed = torch.tensor([dictionary.index(symbol) for symbol in fixed])

    def fixed_tokens(tokens):
        return [row[torch.isin(row, fixed)].tolist() for row in tokens]

    sides = [batch["net_input"][key] for key in ("src_tokens", "prev_output_tokens")]
    seen = []
    for table in (trainee.model.encoder.embed_tokens, trainee.model.decoder.embed_tokens):
        seen.append([])
        table.register_forward_pre_hook(lambda _, tokens, calls=seen[-1]: calls.append(tokens[0]))
    # Terms with a share then get the batch's first sentences.
    with mock.patch.object(Draws, "subset", lambda _, whole, count: torch.arange(count)):
        trainee.learn(batch)
    for original, lookups in zip(sides, seen, strict=True):
        # Narrower lookups are an attack's candidates, and flat ones SCA's.
        sentences = [t for t in lookups if t.dim() == 2 and t.size(1) >= original.size(1)]
        if "--advaug-lm-share-embeddings" in method(lms):
            sentences = sentences[2:] if lookups is seen[0] else sentences
        for tokens in sentences:
            once, twice = (original.repeat_interleave(n, 0)[: len(tokens)] for n in (1, 2))
            assert fixed_tokens(tokens) in (fixed_tokens(once), fixed_tokens(twice))
        assert lookups
