"""The tags, pieces and files that `prepare --pretrained` takes from a model. Text is synthetic."""

import os
from functools import cache

import pytest
from harness import refusal, succeeds

from fairseq_advaug.corpus.codec import Codec
from fairseq_advaug.errors import UsageError
from fairseq_advaug.pretrained import hub
from fairseq_advaug.pretrained.description import Description
from fairseq_advaug.pretrained.pieces import open_pieces, unpack_archive
from fairseq_advaug.pretrained.tags import LanguageTags

transformers = pytest.importorskip("transformers")
from tiny_models import marian, write_model  # noqa: E402

LINES = {"en": "the dog sees", "de": "la kano vidat", "bzd": "la kɛno vidat"}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    root = tmp_path_factory.mktemp("models")

    @cache
    def folder(kind):
        write_model(kind, [LINES["en"], LINES["de"]], root / kind)
        return root / kind

    return folder


@pytest.fixture
def prepare(model, tmp_path):
    for lang, line in LINES.items():
        (tmp_path / f"train.{lang}").write_text(f"{line}\n")
    files = ["--trainpref", tmp_path / "train", "--destdir", tmp_path / "data"]
    return lambda kind, *flags: ["prepare", *files, "--pretrained", model(kind), *flags]


@pytest.mark.parametrize(
    ("lang", "tag"), [("spa", "es"), ("es-MX", "es_MX"), ("es_BO", "es"), ("fra", "fr")]
)
def test_a_language_gets_its_own_tag_and_not_a_regions(model, tmp_path, lang, tag):
    tags = [f">>{each}<<" for each in ("es", "es_MX", "es_VE", "fr", "fr_CA")]
    romance = LanguageTags(marian([], tmp_path, tags)[0], "model")
    assert romance.choose("target", lang, None).token == f">>{tag}<<"
    madlad = LanguageTags(hub.load_tokenizer(str(model("madlad"))), "model")
    assert madlad.choose("target", lang, None).token == f"<2{tag[:2]}>"


def test_a_marian_model_of_another_pair_must_be_told_to_learn_a_language(prepare, tmp_path):
    assert "translates en into de, so de is" in refusal(*prepare("bilingual", "-sde", "-ten"))
    assert "--target-related de" in refusal(*prepare("bilingual", "-sen", "-tbzd"))
    succeeds(*prepare("bilingual", "-sen", "-tbzd", "--target-related=deu"))
    assert open_pieces(tmp_path / "data").tokenizer.target_lang == "bzd"


def test_a_marian_model_of_a_family_takes_any_language(tmp_path):
    for family in ("roa", "ROMANCE", "mul"):
        tokenizer = marian([], tmp_path, (), source_lang=family, target_lang="en")[0]
        assert LanguageTags(tokenizer, "model").choose("source", "es", None) is None


def test_a_character_that_madlad_lacks_is_a_new_piece_and_ends_no_sentence(prepare, tmp_path):
    succeeds(*prepare("madlad", "-sen", "-tbzd", "--target-related=es"))
    assert "ɛ" in [piece.token for piece in Description.load(tmp_path / "data").new]
    codec = Codec(tmp_path / "data", "bzd")
    assert codec.decode(codec.encode(LINES["bzd"])) == LINES["bzd"] and "ǂ" in codec.pieces("ǂ")


@pytest.mark.parametrize("kind", ["marian", "m2m100", "nllb", "t5"])
def test_what_a_bundle_takes_from_the_folder_holds_no_path(prepare, tmp_path, kind):
    succeeds(*prepare(kind, "-sen", "-tde"))
    data, bundle = tmp_path / "data", tmp_path / "bundle"
    unpack_archive(data, bundle)
    Description.load(data).without_path().save(bundle)
    for path in [data / "prepare.json", *bundle.iterdir()]:
        assert str(tmp_path.parent).encode() not in path.read_bytes(), path.name
    with pytest.raises(UsageError, match="no folder here"):
        Description.load(bundle).load_original(bundle)


def test_a_stored_description_names_no_code_to_load(prepare, tmp_path):
    succeeds(*prepare("t5", "-sen", "-tde"))
    description = Description.load(tmp_path / "data")
    description.config.update(attn_implementation="some/kernel", auto_map={"AutoModel": "a.B"})
    config = description.model_config()
    assert config._attn_implementation is None and not hasattr(config, "auto_map")


def test_weights_are_fetched_once_and_with_a_bar(model, monkeypatch):
    seen, load = [], transformers.AutoModelForSeq2SeqLM.from_pretrained
    lacks_bars = hub.import_extra("huggingface_hub.utils").are_progress_bars_disabled

    def spy(*arguments, **settings):
        seen.append((os.environ.get("DISABLE_SAFETENSORS_CONVERSION"), lacks_bars()))
        return load(*arguments, **settings)

    monkeypatch.delenv("DISABLE_SAFETENSORS_CONVERSION", raising=False)
    monkeypatch.setattr(transformers.AutoModelForSeq2SeqLM, "from_pretrained", spy)
    hub.load_model(str(model("t5")), None)
    assert seen == [("1", False)]
