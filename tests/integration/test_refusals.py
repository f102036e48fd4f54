"""What cannot work is refused before the first update, by flag and with a remedy."""

import re

import pytest
from harness import ADVAUG, STOCK, Trainee, augment, fairseq, terms, train

from fairseq_advaug.errors import UsageError

REFUSALS = [
    (terms("clean,avd"), "'avd' is unknown; choose from adv, advgen, agree, aut"),
    (terms("clean,"), "'' is unknown"),
    (terms("clean,adv,adv"), "twice"),
    (terms("aut,adv"), "no term of 'aut,adv' learns the labels; add one of advgen, clean"),
    (terms("clean:weight=0,aut"), "learns the labels"),
    (terms("clean,adv:beta=1"), "no option 'beta'; choose from weight, ramp, share, alpha"),
    (terms("clean,adv:mix=2"), "takes true or false"),
    (terms("clean,aut:alpha=0"), "aut:alpha is 0.0; it must be 0.001 or more"),
    (terms("clean,aut:weight=nan"), "aut:weight is nan"),
    (terms("clean,simcut:prob=2"), "from 0 to 1"),
    (terms("clean,agree"), "agree needs --task augmented_translation"),
    ([*terms("mixup"), *augment("blank")], "add clean or agree"),
    ([*ADVAUG, "--advaug-src-ratio=15"], "--advaug-src-ratio is 15.0; it must be from 0 to 1"),
    ([*ADVAUG, "--advaug-curriculum-half-life=-1"], "0 or more"),
    ([*ADVAUG, "--advaug-proposal=frozen-lm"], "--augment-source-lm"),
    ([*ADVAUG, "--advaug-proposal=neighbours", "--advaug-tgt-lm-share=0.5"], "bilm or frozen-lm"),
    ([*ADVAUG, "--advaug-lm-share-embeddings"], "needs --advaug-lm-embed-dim 32"),
    ([*ADVAUG, "--advaug-lm-attention-heads=3"], "must divide"),
    ([*ADVAUG, "--advaug-protect=<BT>"], "neither dictionary has '<BT>'"),
    ([*ADVAUG, "--advaug-protect=*"], "shorten --advaug-protect"),
    ([*ADVAUG, "--advaug-synthetic-part=1"], "no split train1"),
    ([*ADVAUG, "--advaug-bf16", "--amp"], "give only one"),
    ([*ADVAUG, "--checkpoint-activations"], "--checkpoint-activations gives no gradient"),
    ([*STOCK, *augment("soft")], "'soft' is unknown; choose from blank, bpe-dropout, casing"),
    ([*STOCK, *augment("sca")], "needs --augment-source-lm; train it with"),
    ([*STOCK, *augment("blank"), "--augment-prob=15"], "from 0 to 1"),
    ([*STOCK, *augment("swap"), "--augment-side=target"], "only with --augment-side source"),
    ([*STOCK, *augment("bpe-dropout"), "--augment-bpe-codes=missing"], "--augment-bpe-codes"),
]


@pytest.mark.parametrize(("flags", "message"), REFUSALS, ids=[row[1] for row in REFUSALS])
def test_a_senseless_setting_is_refused(data, tmp_path, flags, message):
    with pytest.raises(UsageError) as raised:
        train(data, tmp_path, *flags, "--save-interval-updates=1")
    assert message in str(raised.value)
    assert not list(tmp_path.glob("checkpoint*"))


@pytest.mark.parametrize(("criterion", "name"), [(STOCK, "none"), (ADVAUG, "blank")])
def test_lms_that_nothing_reads_are_refused(data, lms, tmp_path, criterion, name):
    with pytest.raises(UsageError, match="nothing reads --augment-source-lm and --augment-target"):
        train(data, tmp_path, *criterion, *augment(name, lms), "--save-interval-updates=1")
    assert not list(tmp_path.glob("checkpoint*"))


@pytest.mark.parametrize("flags", [ADVAUG, [*STOCK, *augment("blank")]], ids=["criterion", "task"])
def test_sharding_and_other_models_are_refused(data, tmp_path, flags):
    common = [data, "--cpu", "--max-tokens=256", "--optimizer=adam", "--save-dir", tmp_path, *flags]
    with pytest.raises(UsageError, match="need a Transformer"):
        fairseq("train", *common, "--arch=lstm", "--num-workers=0")
    with pytest.raises(UsageError, match="use pytorch_ddp or legacy_ddp"):
        Trainee(data, *flags, "--ddp-backend=fully_sharded")


@pytest.mark.parametrize(
    ("flags", "idle"),
    [
        ("--augment swap --augment-prob 0.01", ["--augment-prob"]),
        ("--augment blank --augment-prob 0.01 --advaug-src-ratio 0.3", ["--advaug-src-ratio"]),
        ("--advaug-terms clean,adv --advaug-src-ratio 0.3", []),
    ],
)
def test_a_flag_without_effect_is_warned_of(data, tmp_path, flags, idle):
    usual = [
        "--criterion=advaug",
        "--advaug-terms=clean",
        *augment("none"),
        "--no-save",
        "--disable-validation",
    ]
    log = train(data, tmp_path, *usual, *flags.split(), updates=1).log
    assert re.findall(r"(\S+) has no effect", log) == idle
