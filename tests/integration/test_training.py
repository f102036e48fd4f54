"""The three components under fairseq's real commands."""

import shutil
import statistics

import pytest
import torch
from fairseq import options
from fairseq.models.transformer import TransformerModel
from harness import (
    ADVAUG,
    PLUGIN,
    STOCK,
    Trainee,
    assert_close,
    augment,
    fairseq,
    generate,
    load,
    terms,
    train,
)

from fairseq_advaug.model.execution import Execution


def weights(folder):
    return load(folder / "checkpoint_last.pt")["model"]


@pytest.mark.parametrize(
    "flags",
    [[], ["--sentence-avg"], ["--update-freq=2", "--report-accuracy"], ["--ignore-prefix-size=1"]],
    ids=" ".join,
)
def test_the_clean_term_is_stock_training_update_for_update(data, tmp_path, flags):
    # Adam would turn the rounding in a gradient that should be 0 into a full step.
    flags = [*flags, "--dropout=0", "--optimizer=sgd", "--lr=0.05"]
    stock = train(data, tmp_path / "stock", *STOCK, *flags, updates=8)
    for path in ("fast", "plain"):
        ours = train(
            data, tmp_path / path, *terms("clean"), *flags, f"--advaug-path={path}", updates=8
        )
        for key in {"loss", "nll_loss", "gnorm", "accuracy"} & set(stock.updates[0]):
            assert ours.column(key) == pytest.approx(stock.column(key), abs=0.0011, rel=1e-4)
        assert_close(weights(tmp_path / path), weights(tmp_path / "stock"), atol=2e-4)


@pytest.mark.parametrize("name", ["sca", "none"])
def test_without_augmentation_the_task_gives_stocks_run_bit_for_bit(data, lms, tmp_path, name):
    train(data, tmp_path / "stock", *STOCK)
    flags = [*augment(name, lms), "--augment-prob=0"] if name == "sca" else augment(name)
    train(data, tmp_path / "ours", *STOCK, *flags)
    assert_close(weights(tmp_path / "ours"), weights(tmp_path / "stock"), rtol=0, atol=0)


def test_validation_loss_is_stocks(data, lms, tmp_path):
    ours = train(data, tmp_path / "ours", *ADVAUG, *augment("sca", lms)).stats("valid")[-1]
    start = ["--finetune-from-model", tmp_path / "ours" / "checkpoint_last.pt", "--lr=1e-30"]
    stock = train(data, tmp_path / "stock", *STOCK, *start, "--stop-min-lr=-1", updates=1)
    for key in ("loss", "nll_loss", "ppl"):
        assert ours[key] == stock.stats("valid")[-1][key]


@pytest.mark.parametrize("fast", [False, True])
@pytest.mark.parametrize("flags", [[], ["--share-all-embeddings", "--left-pad-target"]])
def test_one_hot_embeddings_through_the_wrapper_give_stocks_logits(data, flags, fast):
    stock = Trainee(data, *STOCK, *flags)
    ours = Trainee(data, *STOCK, *flags, "--arch=advaug_transformer").model.eval()
    assert list(ours.state_dict()) == list(stock.model.state_dict())
    ours.load_state_dict(stock.model.state_dict())
    inputs = stock.batch()["net_input"]
    source, target = (
        torch.nn.functional.one_hot(inputs[key], table.size(0)).float() @ table
        for key, table in (
            ("src_tokens", ours.encoder.embed_tokens.weight),
            ("prev_output_tokens", ours.decoder.embed_tokens.weight),
        )
    )
    # Given embeddings, the tokens only mark the padding.
    blanked = {key: value.clamp_max(3) for key, value in inputs.items()}
    logits, _ = ours(
        **blanked, src_embeddings=source, tgt_embeddings=target, execution=Execution(fast)
    )
    real = inputs["prev_output_tokens"] != 1
    assert_close(logits[real], stock.model.eval()(**inputs)[0][real])


@pytest.mark.parametrize(
    ("size", "shape"),
    [
        ("tiny", (3, 128, 256, 4)),
        ("iwslt", (6, 512, 1024, 4)),
        ("base", (6, 512, 2048, 8)),
        ("big", (6, 1024, 4096, 16)),
    ],
)
def test_each_arch_has_its_size(size, shape):
    arguments = ["data", "--arch", f"advaug_transformer_{size}"]
    args = vars(options.parse_args_and_arch(options.get_training_parser(), arguments))
    for side in ("encoder", "decoder"):
        names = ("layers", "embed_dim", "ffn_embed_dim", "attention_heads")
        assert tuple(args[f"{side}_{name}"] for name in names) == shape


def test_the_log_shows_each_term_and_shares_that_match_their_flags(data, lms, tmp_path):
    flags = ["--advaug-src-ratio=0.25", "--advaug-tgt-ratio=0.5", "--augment-prob=0.1"]
    flags += ["--advaug-curriculum-half-life=30"]
    run = train(data, tmp_path, *ADVAUG, *augment("sca", lms), *flags, updates=60)
    for key, share in (("src_replaced", 0.25), ("tgt_replaced", 0.5), ("augmented", 0.1)):
        assert statistics.mean(run.column(key)) == pytest.approx(share, abs=0.01)
    for key in ("clean_loss", "lm_loss"):
        assert run.column(key)[-1] < run.column(key)[0] - 1
    assert run.column("aut_loss")[-1] > 0 and run.column("adv_loss")[-1] > 0


def test_adv_kept_follows_the_curriculum_down(data, trained, tmp_path):
    # While the weights stand still, so does the loss that the threshold trails.
    flags = ["--finetune-from-model", trained, "--lr=1e-9", "--advaug-curriculum-half-life=60"]
    kept = train(data, tmp_path, *ADVAUG, *flags, updates=120).column("adv_kept")
    assert kept[0] == 1
    for update in (20, 60, 100):
        # The moving average lags by nine updates.
        expected = 0.5 ** ((update - 9) / 60)
        assert statistics.mean(kept[update - 15 : update + 15]) == pytest.approx(expected, abs=0.1)


def test_fine_tuning_drops_the_stored_threshold_before_its_first_update(data, trained, tmp_path):
    state = load(trained)
    state["criterion"]["_extra_state"]["threshold"] = 1e9
    torch.save(state, tmp_path / "start.pt")
    run = train(data, tmp_path, *ADVAUG, "--finetune-from-model", tmp_path / "start.pt", updates=1)
    assert run.column("adv_kept") == [1]


def test_a_half_life_of_zero_keeps_every_sentence(data, tmp_path):
    run = train(data, tmp_path, *ADVAUG, "--advaug-curriculum-half-life=0", updates=5)
    assert set(run.column("adv_kept")) == {1}


@pytest.mark.parametrize("arch", ["transformer", "advaug_transformer"])
def test_a_model_translates_after_its_lms_are_deleted(data, lms, tmp_path, arch):
    copied = shutil.copytree(lms, tmp_path / "lms", symlinks=True)
    train(data, tmp_path, *ADVAUG, *augment("sca", copied), "--arch", arch)
    shutil.rmtree(copied)
    checkpoint = tmp_path / "checkpoint_last.pt"
    assert set(load(checkpoint)["model"]) == set(Trainee(data, *STOCK).model.state_dict())

    assert len(generate(data, checkpoint).hypotheses) == 21
    common = [data, "--user-dir", PLUGIN, "--path", checkpoint, "--cpu"]
    (tmp_path / "input").write_text("the dog sees a cat .\n")
    assert len(fairseq("interactive", *common, "--input", tmp_path / "input").hypotheses) == 1
    validation = ["--task=augmented_translation", "--max-tokens=256", "--log-format=json"]
    validated = fairseq("validate", *common, *validation)
    assert '"valid_loss": ' in validated.stdout + validated.log
    hub = TransformerModel.from_pretrained(str(tmp_path), checkpoint.name, str(data))
    assert isinstance(hub.translate("the dog sees a cat .", beam=1, max_len_b=5), str)
