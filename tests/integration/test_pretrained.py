"""Models from transformers, on tiny ones with random weights. Nothing here needs a network."""

import contextlib
import json
import multiprocessing
import os
import re
import shutil
import sys
from functools import cache
from unittest import mock

import pytest
import torch
from experiments import command
from harness import (
    ADVAUG,
    PLUGIN,
    ROOT,
    STOCK,
    Trainee,
    as_on_a_gpu,
    assert_same_learning,
    augment,
    cli,
    contents,
    cosine,
    fairseq,
    flat,
    generate,
    load,
    refusal,
    succeeds,
    terms,
    train,
)
from methods import METHODS, without_dropout
from ranks import assert_ranks_learn_as_one

import fairseq_advaug
from fairseq_advaug.corpus.codec import Codec
from fairseq_advaug.errors import UsageError
from fairseq_advaug.experiments.experiment import Experiment
from fairseq_advaug.experiments.space import default_space
from fairseq_advaug.model.execution import Execution
from fairseq_advaug.pretrained.description import ABSENT, Description

pytest.importorskip("transformers")
pytest.importorskip("peft")
from tiny_models import KINDS, PREFIX, PREFIXES, TAGS, open_model, write_model

LORA = ["--advaug-lora-rank=2"]
# For a language that no model has: its words, and the model's language that it starts from.
FOREIGN = ["Ẹ̀kọ́ ɛna baɛta", "ɓɗ привет 你好"]
RELATED = {"marian": "nld", "m2m100": "es", "nllb": "spa", "mbart25": "es", "mbart50": "es_XX"}
RELATED |= {"madlad": "es", "bilingual": "de"}


class Shelf:
    """Models and prepared folders, each made when it is first asked for."""

    def __init__(self, folder, text):
        self.folder = folder
        self.sides = [(text / f"train.{x}").read_text().splitlines()[:60] for x in ("src", "tgt")]
        foreign = [f"{line} {FOREIGN[i % 2]}" for i, line in enumerate(self.sides[1])]
        for lang, lines in {"en": self.sides[0], "de": self.sides[1], "bzd": foreign}.items():
            for split, part in {"train": lines[8:], "valid": lines[:4], "test": lines[4:8]}.items():
                (folder / f"{split}.{lang}").write_text("".join(f"{x}\n" for x in part))
        self.model, self.data = cache(self._model), cache(self._data)

    def _model(self, kind):
        write_model(kind, [*self.sides[0], *self.sides[1]], self.folder / kind)
        return self.folder / kind

    def splits(self):
        return [f"--{split}pref={self.folder / split}" for split in ("train", "valid", "test")]

    def arguments(self, kind, destdir, *flags):
        flags = [f"--pretrained={self.model(kind)}", *self.splits(), *flags]
        prefix = ["--source-prefix", PREFIX] if PREFIXES.get(kind) == PREFIX else []
        return ["prepare", "-sen", "-tde", *prefix, *flags, "--destdir", destdir]

    def _data(self, kind, *flags):
        folder = self.folder / "_".join([kind, "data", *flags])
        succeeds(*self.arguments(kind, folder, *flags))
        return folder

    def foreign_data(self, kind, *flags):
        related = [f"--target-related={RELATED[kind]}"] if kind in RELATED else []
        return self.data(kind, "-tbzd", *related, *flags)


@pytest.fixture(scope="module")
def shelf(tmp_path_factory, text):
    return Shelf(tmp_path_factory.mktemp("pretrained"), text)


def their_inputs(tokenizer, model, sources, targets, prefix):
    """A padded batch as transformers' documentation makes it, and how many labels are tags."""
    sources = [prefix + line for line in sources]
    inputs = dict(tokenizer(sources, text_target=targets, padding=True, return_tensors="pt"))
    labels = inputs.pop("labels")
    if model.config.model_type == "m2m_100":
        start = torch.full_like(labels[:, :1], model.config.decoder_start_token_id)
        inputs["decoder_input_ids"] = torch.cat([start, labels[:, :-1]], 1)
    else:
        inputs["decoder_input_ids"] = model.prepare_decoder_input_ids_from_labels(labels)
    return inputs, len(getattr(tokenizer, "prefix_tokens", []))


def pairs_of(shelf, batch, lang):
    files = (shelf.folder / f"train.{each}" for each in ("en", lang))
    return ([path.read_text().splitlines()[i] for i in batch["id"]] for path in files)


def assert_same_logits(ours, theirs, batch, data):
    ids, real = torch.tensor(Description.load(data).ids), batch["target"] != 1
    theirs = theirs[:, : real.size(1)][real][:, ids[ids != ABSENT]]
    torch.testing.assert_close(ours[real][:, ids != ABSENT], theirs, rtol=0, atol=1e-4)


@pytest.mark.parametrize("kind", KINDS)
def test_logits_and_gradients_are_those_of_transformers(shelf, kind):
    data, (tokenizer, model) = shelf.data(kind), open_model(shelf.model(kind), kind)
    trainee = Trainee(data, *terms("clean"), "--dropout=0", "--label-smoothing=0")
    batch, ours = trainee.batch(), trainee.model
    given, real = batch["net_input"], batch["target"] != 1
    assert (given["src_tokens"] == 1).any() and not real.all()
    prefix = PREFIXES.get(kind, "")
    inputs, tags = their_inputs(tokenizer, model, *pairs_of(shelf, batch, "de"), prefix)
    expected = model(**inputs, output_attentions=False).logits[:, tags:]

    embeddings = {
        "src_embeddings": ours.encoder.embed_tokens(given["src_tokens"]),
        "tgt_embeddings": ours.decoder.embed_tokens(given["prev_output_tokens"]),
    }
    for extra in ({}, embeddings, embeddings | {"execution": Execution(fast=True)}):
        assert_same_logits(ours(**given, **extra)[0], expected, batch, data)

    ids = torch.tensor(Description.load(data).ids)
    loss = torch.nn.functional.cross_entropy(
        expected[:, : real.size(1)][real], ids[batch["target"][real]]
    )
    loss.backward()
    own_loss, _, gradients = trainee.learn(batch)
    torch.testing.assert_close(own_loss, loss.detach(), rtol=0, atol=1e-4)
    wanted = {"decoder.output_projection.weight": model.lm_head.weight.grad[ids]}
    for name, stack in {"encoder": model.get_encoder(), "decoder": model.get_decoder()}.items():
        wanted |= {f"{name}.body.{key}": each.grad for key, each in stack.named_parameters()}
        wanted[f"{name}.embed_tokens.weight"] = stack.embed_tokens.weight.grad[ids]
    if model.config.model_type == "marian":  # Its <pad> and its sinusoids stay as they are.
        wanted["encoder.embed_tokens.weight"][(ids == ABSENT) | (ids == ids[1])] = 0
        wanted |= {name: None for name in wanted if "embed_positions" in name}
    for name, gradient in gradients.items():
        if name != "anchor" and wanted[name] is not None:
            torch.testing.assert_close(gradient, wanted[name], rtol=0, atol=1e-4, msg=name)


@pytest.mark.parametrize("kind", ["marian", "nllb", "mbart25", "t5"])
def test_the_attack_sees_the_attention_of_transformers_without_the_frame(shelf, kind):
    tokenizer, model = open_model(shelf.model(kind), kind)
    model.set_attn_implementation("eager")
    for stack in (model.get_encoder(), model.get_decoder()):
        stack.config._attn_implementation = "eager"
    trainee = Trainee(shelf.data(kind), *terms("clean"), "--dropout=0")
    batch = trainee.batch()
    step, prefix = trainee.step(batch), PREFIXES.get(kind, "")
    inputs, tags = their_inputs(tokenizer, model, *pairs_of(shelf, batch, "de"), prefix)
    expected = model(**inputs, output_attentions=True).cross_attentions[-1].mean(1)
    actual, mask = step.passes.run(step.original).attention(), step.original.source.mask
    first = len(Description.load(shelf.data(kind)).frame.before_source)
    expected = expected[:, tags : tags + actual.size(1), first : first + mask.size(1)]
    real = batch["target"] != 1
    torch.testing.assert_close(actual[real], (expected * mask[:, None])[real], rtol=0, atol=1e-5)


@pytest.mark.parametrize("kind", KINDS)
def test_a_new_language_is_trained_exported_and_converted(shelf, kind, tmp_path):
    """With trimming for every kind, and with LoRA for every other one."""
    data, flags = (
        shelf.foreign_data(kind, "--trim-vocabulary"),
        LORA * (list(KINDS).index(kind) % 2),
    )
    description, checkpoint = Description.load(data), tmp_path / "checkpoint_last.pt"
    assert len(set(description.ids) - {ABSENT}) < description.size
    train(data, tmp_path, *terms("clean"), *flags, "--lr=0.02", "--disable-validation", updates=2)
    succeeds("export", checkpoint, "--format=transformers", "--output", tmp_path / "out")

    tokenizer, model = open_model(tmp_path / "out")
    for line in FOREIGN:
        ids = tokenizer(text_target=line).input_ids
        assert tokenizer.decode(ids, skip_special_tokens=True) == line
    trainee = Trainee(data, *terms("clean"), *flags, "--dropout=0", checkpoint=checkpoint)
    batch, prefix = trainee.batch(), description.prefix
    inputs, tags = their_inputs(tokenizer, model, *pairs_of(shelf, batch, "bzd"), prefix)
    ours = trainee.model(**batch["net_input"])[0]
    assert_same_logits(ours, model(**inputs).logits[:, tags:], batch, data)
    start = [model.generation_config.decoder_start_token_id]
    start += [model.generation_config.forced_bos_token_id] * tags
    assert inputs["decoder_input_ids"][0, : 1 + tags].tolist() == start

    old_tokenizer, old_model = open_model(shelf.model(kind))
    old, new = old_tokenizer.get_vocab(), tokenizer.get_vocab()
    trimmed = [token for token in old if new[token] not in description.ids]
    assert model.lm_head.weight[[new[token] for token in trimmed]].equal(
        old_model.lm_head.weight[[old[token] for token in trimmed]]
    )

    ctranslate2 = pytest.importorskip("ctranslate2")
    ctranslate2.converters.TransformersConverter(str(tmp_path / "out")).convert(tmp_path / "fast")
    source = tokenizer.convert_ids_to_tokens(tokenizer(prefix + "the dog").input_ids)
    forced = tokenizer.convert_ids_to_tokens(start[0 if kind == "mbart25" else 1 :])
    length = len(forced) + 3
    (found,) = ctranslate2.Translator(str(tmp_path / "fast")).translate_batch(
        [source], [forced], beam_size=1, min_decoding_length=length, max_decoding_length=length
    )
    own = model.generate(
        **tokenizer(prefix + "the dog", return_tensors="pt"),
        min_new_tokens=tags + 3,
        max_new_tokens=tags + 3,
        forced_eos_token_id=None,
    )
    assert found.hypotheses[0][-3:] == tokenizer.convert_ids_to_tokens(own[0, -3:])


@pytest.mark.parametrize("kind", ["marian", "nllb", "mbart25", "t5"])
def test_search_with_the_cache_scores_as_a_whole_pass_does(shelf, kind):
    trainee = Trainee(shelf.data(kind), *STOCK)
    batch, model = trainee.batch(range(5)), trainee.model.eval()
    generator = trainee.task.build_generator([model], mock.Mock(spec=[], beam=3, max_len_b=8))
    with torch.no_grad():
        # Sentences that end at different steps make the batch shrink.
        prefixes = torch.tensor([[9, 2], [9, 9], [8, 9], [8, 2], [7, 7]])
        found = generator.generate([model], batch, prefix_tokens=prefixes)
        for source, best in zip(batch["net_input"]["src_tokens"], found, strict=True):
            tokens = best[0]["tokens"]
            logits = model(source[source != 1][None], None, tokens.roll(1)[None])[0][0]
            expected = logits.log_softmax(-1).gather(1, tokens[:, None])[:, 0]
            torch.testing.assert_close(best[0]["positional_scores"], expected, rtol=0, atol=1e-4)


@pytest.fixture(scope="module")
def own_lms(shelf, train_lms):
    folder = shelf.folder / "lms"
    assert train_lms(shelf.data("marian"), folder, "--max-update=12") == 0
    for lang, name in {"en": "src", "de": "tgt"}.items():
        (folder / lang).rename(folder / name)
    return folder


@pytest.mark.parametrize("name", METHODS)
def test_every_method_learns_the_same_with_the_fused_loss(shelf, own_lms, name):
    """On Marian, whose output layer has a bias, and whose source has a tag."""
    flags = [flag.replace("dim=32", "dim=16") for flag in without_dropout(METHODS[name](own_lms))]
    trainee = Trainee(shelf.data("marian"), *flags)
    batch = trainee.batch(range(6))
    with as_on_a_gpu() if "," in name else contextlib.nullcontext():  # That stacks the views.
        fused = trainee.learn(batch)
    trainee.task.execution = trainee.criterion.execution = Execution(fast=False)
    plain = trainee.learn(batch)
    assert_same_learning(fused, plain, tolerance=1e-3)
    assert flat(plain[2]).any()


@pytest.mark.parametrize("method", ["blank", "drop", "swap", "typos"])
def test_no_augmentation_reaches_the_prefix(shelf, method):
    trainee = Trainee(
        shelf.data("t5"), *terms("clean,aut,adv"), *augment(method), "--augment-prob=1"
    )
    tokenizer, model = open_model(shelf.model("t5"))
    expected = model.shared(torch.tensor(tokenizer(PREFIX.strip()).input_ids[:-1]))
    seen = []
    trainee.model.encoder.body.register_forward_pre_hook(
        lambda _, __, given: seen.append(given["inputs_embeds"]), with_kwargs=True
    )
    trainee.learn(trainee.batch())
    assert len(seen) > 3 and all((each[:, : len(expected)] == expected).all() for each in seen)


@pytest.mark.parametrize("flag", [*LORA, "--advaug-freeze-embeddings"])
def test_frozen_tables_learn_their_new_rows_alone_and_the_attack_has_its_gradient(shelf, flag):
    data, flags = shelf.foreign_data("nllb"), [*ADVAUG, "--dropout=0", "--advaug-lm-dropout=0"]
    whole, frozen = Trainee(data, *flags), Trainee(data, *flags, flag)
    frozen.criterion.load_state_dict(whole.criterion.state_dict())
    batch = whole.batch()
    expected, actual = (each.step(batch).clean_gradients for each in (whole, frozen))
    torch.testing.assert_close(actual, expected)
    assert all(each.any() for each in actual)

    expected, actual = (each.learn(batch)[2] for each in (whole, frozen))
    new = actual["encoder.embed_tokens.new_rows"]
    torch.testing.assert_close(new, expected["encoder.embed_tokens.weight"][-len(new) :])
    assert new.any(1).all() and not actual["encoder.embed_tokens.rows"].any()
    learning = [name for name, each in actual.items() if ".body." in name and each.any()]
    assert learning and all(("lora_" in name) == (flag in LORA) for name in learning)


def test_a_new_tag_starts_from_the_related_one_and_characters_are_counted(shelf, tmp_path):
    for lang, line in {"en": "the dog", "bzd": "ɛɛ ǂ ﬁ"}.items():
        (tmp_path / f"held.{lang}").write_text(f"{line}\n")
    flags = ["-tbzd", "--target-related=nld", f"--testpref={tmp_path / 'held'}"]
    log = cli(*shelf.arguments("marian", tmp_path / "data", *flags)).stderr
    assert "'ɛ' (52)" in log and "U+0300 (26)" in log
    assert "test1.bzd: the dictionary lacks 'ǂ' (1)" in log and "changes or drops 'ﬁ' (1)" in log

    trainee, (tokenizer, model) = (
        Trainee(tmp_path / "data", *STOCK),
        open_model(shelf.model("marian")),
    )
    encoder, related = trainee.model.encoder, tokenizer.convert_tokens_to_ids(">>nld<<")
    assert encoder.embed_tokens(encoder.before)[0].equal(model.model.shared.weight[related])
    assert encoder.before.tolist() == [len(trainee.task.source_dictionary) - 1]


@pytest.mark.parametrize("kind", ["marian", "m2m100", "nllb", "mbart50", "t5", "byt5"])
def test_text_comes_back_even_if_trimmed_or_like_a_special_token(shelf, kind):
    codec = Codec(shelf.foreign_data(kind, "--trim-vocabulary"), "bzd")
    for line in [*FOREIGN, "translate the dog: </s> <pad> <extra_id_0>", "__en__ >>deu<< xq", ""]:
        pieces = codec.encode(line)
        assert codec.decode(pieces) == line and "</s>" not in pieces.split()


@pytest.mark.parametrize("kind", ["nllb", "mbart50"])
def test_a_new_source_language_is_exported_with_its_tag(shelf, kind, tmp_path):
    data = shelf.data(kind, "-sbzd", "-ten", f"--source-related={RELATED[kind]}")
    train(data, tmp_path, *STOCK, "--disable-validation", updates=1)
    out = tmp_path / "out"
    succeeds("export", tmp_path / "checkpoint_last.pt", "--format=transformers", "--output", out)
    names = {"FOLDER": out, "lines": FOREIGN}
    code = (out / "README.md").read_text().split("```")[1].removeprefix("python")
    exec(code.replace("=256", "=3"), names)
    assert names["tokenizer"].decode(names["inputs"].input_ids[0, 0]).startswith("bzd_")
    assert names["tokenizer"].decode(names["outputs"][0, 1]) == TAGS[kind][0]


def test_training_resumes_bit_for_bit_and_all_commands_run_without_the_original(shelf, tmp_path):
    original = shutil.copytree(shelf.model("nllb"), tmp_path / "original")
    data, flags = tmp_path / "data", [*ADVAUG, *LORA, "--validate-interval=9"]
    succeeds(*shelf.arguments("nllb", data, f"--pretrained={original}"))
    train(data, tmp_path / "whole", *flags, "--disable-validation", updates=4)
    train(data, tmp_path, *flags, "--disable-validation", updates=2)
    shutil.rmtree(original)
    bleu = ["--eval-bleu", "--eval-bleu-remove-bpe=sentencepiece"]
    log = train(data, tmp_path, *flags, *bleu, '--eval-bleu-args={"max_len_b": 5}', updates=4)
    assert "bleu" in log.stats("valid")[-1]
    checkpoint = tmp_path / "checkpoint_last.pt"
    expected = load(tmp_path / "whole" / "checkpoint_last.pt")["model"]
    torch.testing.assert_close(load(checkpoint)["model"], expected, rtol=0, atol=0)

    generated = generate(data, checkpoint).hypotheses
    succeeds("export", checkpoint, "--format=transformers", "--output", tmp_path / "theirs")
    succeeds("export", checkpoint, "--format=bundle", "--output", tmp_path / "bundle")
    assert generate(data, tmp_path / "bundle" / "model.pt").hypotheses == generated
    assert "adversarial 2" in succeeds("preview", data, checkpoint, "--beam=1", "--count=1")
    assert "chrF" in succeeds("evaluate", data, "--system", "a", checkpoint, "--beam=1")
    succeeds("prepare", "--like", tmp_path / "bundle", *shelf.splits(), "--destdir", data / "more")
    start = ["--finetune-from-model", tmp_path / "bundle" / "model.pt"]
    train(data / "more", tmp_path / "further", *STOCK, *start, "--no-save", updates=1)
    with pytest.raises(UsageError, match='correct "name" in'):
        train(data, tmp_path / "afresh", *STOCK)
    assert "ct2-transformers" in refusal("export", checkpoint, "--format=ctranslate2", "--output=x")


def test_a_bundle_has_the_whole_vocabulary_and_translates_as_the_export_does(shelf, tmp_path):
    train(shelf.foreign_data("t5", "--trim-vocabulary"), tmp_path, *STOCK, *LORA, updates=2)
    for kind in ("bundle", "transformers"):
        checkpoint = tmp_path / "checkpoint_last.pt"
        succeeds("export", checkpoint, "--format", kind, "--output", tmp_path / kind)
    tokenizer, model = open_model(tmp_path / "transformers")
    translator, line = fairseq_advaug.load(tmp_path / "bundle"), "translate xqz jqx"
    assert translator.source.encode(line).split() == tokenizer.tokenize(line)
    whole = translator.engine.model.decoder.output_projection.weight
    assert whole.equal(model.lm_head.weight[Description.load(tmp_path / "bundle").ids])
    inputs = tokenizer(PREFIX + line, return_tensors="pt")
    own = model.generate(**inputs, max_new_tokens=50, min_new_tokens=1, suppress_tokens=[0])
    expected = " ".join(tokenizer.decode(own[0], skip_special_tokens=True).split())
    assert translator.translate([line], beam=1)[0].startswith(expected) and expected
    root = tmp_path.parent.name.encode()  # Also of the original model's folder.
    for kind in ("bundle", "transformers"):
        assert not [name for name, held in contents(tmp_path / kind).items() if root in held]


@pytest.mark.parametrize("kind", ["marian", "t5"])
def test_bf16_learns_nearly_the_same(shelf, kind):
    flags = [shelf.data(kind), *terms("clean,aut"), "--dropout=0"]
    exact, rounded = Trainee(*flags), Trainee(*flags, "--advaug-bf16")
    similarity = cosine(*(each.learn(each.batch())[2] for each in (exact, rounded)))
    assert 0.97 < similarity < 0.999999


def test_two_ranks_learn_as_one(shelf, tmp_path, monkeypatch):
    # Forked from here, as each rank would otherwise import transformers for seconds.
    monkeypatch.setattr("ranks.FORKED", multiprocessing.get_context("fork"))
    flags = [*terms("clean,aut"), "--advaug-freeze-embeddings"]
    assert_ranks_learn_as_one(2, shelf.foreign_data("m2m100"), tmp_path, flags, "pytorch_ddp")


def test_compare_and_tune_fine_tune_with_a_fitting_rate(shelf, tmp_path):
    def run(name, *options, flags=("--cpu", "--max-target-positions=60"), fails=None):
        options = [*options, "--beam=1", "--epochs=1", "--", *flags]
        return command(name, *options, flags=None, fails=fails, shared=None)

    text = ["-sen", "-tde", *shelf.splits(), f"--pretrained={shelf.model('nllb')}"]
    result = run("compare", *text, "--out", tmp_path, "--method=robust")
    assert "robust goes without @inline-casing" in result.stderr
    assert len(fairseq_advaug.load(tmp_path / "bundle").translate(["the dog"], beam=1)) == 1
    settings = load(tmp_path / "robust-seed1" / "checkpoint_last.pt")["cfg"]
    assert settings["optimization"]["lr"] == [5e-5] and settings["model"]["dropout"] is None

    data = ["--data", tmp_path / "data", "--out", tmp_path / "other"]
    plan = run("compare", *data, "--dry-run", "--method=baseline@lora-rank=2").stdout
    assert "--lr 0.0005" in plan and "--advaug-lora-rank 2" in plan
    run("compare", *data, "--method=baseline@pretrain=1", fails="can have no @pretrain")
    run("compare", *data, "--size=base", fails="leave out --size")
    space = default_space(Experiment(data=tmp_path / "data"))
    assert space[1] == "lr=1e-05..0.0002:log"
    pytest.importorskip("optuna")
    plan = run("tune", *data, "--method=recommended", "--dry-run").stdout
    assert "trials over dropout, lr, weight" in plan and "pretrain30" not in plan
    study = run("tune", *data, "--method=agree+typos@prob=0.15", "--trials=2", "--noise=none")
    assert len(study.trained) >= 2 and (tmp_path / "other" / "bundle").is_dir()


@pytest.mark.parametrize(
    ("kind", "flags", "message"),
    [
        ("nllb", ["-tbzd"], "no language 'bzd'; with --target-related"),
        ("nllb", ["-tbzd", "--target-related=zh"], "one of zho_Hans, zho_Hant"),
        ("nllb", ["--target-related=spa"], "has de already"),
        ("t5", ["--source-related=es"], "takes no tag"),
        ("t5", ["--bpe-merges=9"], "--bpe-merges"),
        ("t5", ["--inline-casing"], "--inline-casing"),
        ("t5", ["--trim-keep=absent"], "--trim-vocabulary"),
        ("t5", ["--pretrained", str(ROOT / "docs")], "has no config.json"),
    ],
)
def test_prepare_refuses(shelf, tmp_path, kind, flags, message):
    assert message in refusal(*shelf.arguments(kind, tmp_path / "data", *flags))
    assert not (tmp_path / "data").exists()


def test_other_families_code_and_changed_weights_are_refused(shelf, tmp_path):
    model = shutil.copytree(shelf.model("t5"), tmp_path / "model")
    arguments = shelf.arguments("t5", tmp_path / "data", f"--pretrained={model}")
    weights, config = open_model(model)[1].state_dict(), (model / "config.json").read_text()
    (model / "config.json").write_text(json.dumps({"model_type": "pegasus"}))
    assert "family 'pegasus'" in refusal(*arguments)
    (model / "config.json").write_text(config)

    class Code:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save(weights | {"code": Code()}, model / "pytorch_model.bin")
    (model / "model.safetensors").rename(tmp_path / "aside")
    assert "never run" in refusal(*arguments) and not (tmp_path / "ran").exists()
    torch.save(weights, model / "pytorch_model.bin")
    succeeds(*arguments)
    torch.save({key: value + 1 for key, value in weights.items()}, model / "pytorch_model.bin")
    with pytest.raises(UsageError, match="has other weights than when"):
        Trainee(tmp_path / "data", *STOCK)
    with mock.patch.dict(sys.modules, transformers=None):
        assert "pip install" in refusal(*shelf.arguments("t5", tmp_path / "other"))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--fp16"], "overflows in fp16"),
        (["-sde", "-ten"], "tags and prefix for en to de"),
        (["--advaug-lora-alpha=2"], "no effect without"),
    ],
)
def test_training_refuses(shelf, flags, message):
    with pytest.raises(UsageError, match=message):
        Trainee(shelf.data("t5"), *STOCK, *flags)


def test_the_tutorial_runs(shelf, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for split in ("train", "valid"):  # English would be refused as no Spanish.
        sides = ((shelf.folder / f"{split}.{x}").read_text().splitlines() for x in ("de", "bzd"))
        pairs = "".join(f"{a}\t{b}\n" for a, b in zip(*sides, strict=True))
        (tmp_path / f"{split}.tsv").write_text(pairs)
    (tmp_path / "news.es").write_text("the dog\n")
    page = (ROOT / "docs" / "pretrained.md").read_text().replace("\\\n", "")
    page = page.replace("facebook/nllb-200-distilled-600M", str(shelf.model("nllb")))
    for name, arguments in re.findall(r"^fairseq-(\w+) (.*)", page, re.MULTILINE):
        if name == "train":
            short = ["--user-dir", PLUGIN, "--max-update=1", "--cpu", "--num-workers=0"]
            fairseq(name, *arguments.replace("--user-dir fairseq_advaug", "").split(), *short)
        else:
            succeeds(*arguments.split())
    exec(re.search(r"```python(.*?)```", page, re.DOTALL)[1].replace("=50", "=2"), names := {})
    assert names["tokenizer"].decode(names["outputs"][0, 1]) == "bzd_Latn"
    assert len((tmp_path / "news.bzd").read_text().splitlines()) == 1


def test_a_stored_bundle_translates_as_it_did():
    folder = ROOT / "tests" / "fixtures" / "pretrained-v1"
    translated = succeeds("translate", folder / "bundle", "--input", folder / "test.en", "--beam=1")
    assert translated == (folder / "translations").read_text()
    assert len(set(translated.splitlines())) > 2
