"""Models that people already have: `adopt` for fairseq's own folders, and `prepare --like`."""

import io
import json
import shutil

import pytest
import sentencepiece
from harness import ROOT, STOCK, cli, contents, fairseq, refusal, succeeds, train
from sacremoses import MosesTokenizer
from subword_nmt.apply_bpe import BPE
from subword_nmt.learn_bpe import learn_bpe

from fairseq_advaug.corpus.binary import BinaryFolder
from fairseq_advaug.corpus.codec import Codec

LANGS = ("en", "de")
SENTENCE = "the well-fed dog's pal & a cat."


def raw_lines(text, split, lang):
    lines = (text / f"{split}.{'src' if lang == 'en' else 'tgt'}").read_text().splitlines()[:150]
    return [SENTENCE if lang == "en" else "la kano.", *(x.replace(" .", ".") for x in lines)]


def binarise(folder, text, split_line):
    for split in ("train", "valid", "test"):
        for lang in LANGS:
            lines = raw_lines(text, split, lang)
            (folder / f"raw-{split}.{lang}").write_text("".join(f"{x}\n" for x in lines))
            (folder / f"{split}.{lang}").write_text(
                "".join(f"{split_line(x, lang)}\n" for x in lines)
            )
    splits = [f"--{split}pref={folder / split}" for split in ("train", "valid", "test")]
    fairseq("preprocess", "-sen", "-tde", *splits, "--destdir", folder / "bin")


@pytest.fixture(scope="module")
def made_with_bpe(text, tmp_path_factory):
    """As fairseq's own scripts do it: Moses with its escapes and split hyphens, then BPE."""
    folder, segmenters = tmp_path_factory.mktemp("stock"), {}
    moses = {lang: MosesTokenizer(lang) for lang in LANGS}

    def words(line, lang):
        return moses[lang].tokenize(line, aggressive_dash_splits=True, return_str=True)

    for lang in LANGS:
        codes = io.StringIO()
        learn_bpe([words(line, lang) for line in raw_lines(text, "train", lang) * 2], codes, 150)
        (folder / f"codes.{lang}").write_text(codes.getvalue())
        segmenters[lang] = BPE(codes)
    binarise(folder, text, lambda line, lang: segmenters[lang].process_line(words(line, lang)))
    return folder


@pytest.fixture
def stock(made_with_bpe, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(made_with_bpe, tmp_path / "stock"))
    return tmp_path / "stock"


ADOPT = ["adopt", "bin", "--bpe-codes", "codes.en", "codes.de"]


def assert_splits_as_it_was(folder):
    for lang in LANGS:
        raw, pieces = folder / f"raw-train.{lang}", folder / f"train.{lang}"
        flags = [folder / "bin", "--lang", lang, "--input"]
        assert succeeds("encode", *flags, raw) == pieces.read_text()
        assert succeeds("decode", *flags, pieces) == raw.read_text()


def test_an_adopted_folder_splits_text_as_its_maker_did_and_keeps_its_files(stock):
    before = contents(stock / "bin")
    assert "fairseq-advaug adopt" in refusal("encode", "bin")
    said = cli(*ADOPT).stderr
    assert "--tokenizer moses --lowercase, with Moses's escapes, with @-@" in said
    assert "test.raw.* are decoded" in said
    assert_splits_as_it_was(stock)
    assert before.items() <= contents(stock / "bin").items()
    assert (stock / "bin" / "test.raw.en").read_text().startswith(SENTENCE)


def test_the_codes_of_fastbpe_serve_too(stock):
    for lang in LANGS:
        merges = (stock / f"codes.{lang}").read_text().splitlines()[1:]
        (stock / f"codes.{lang}").write_text("".join(f"{merge} 7\r\n" for merge in merges))
    succeeds(*ADOPT)
    assert_splits_as_it_was(stock)


def test_a_sentencepiece_model_is_adopted(text, tmp_path):
    model = io.BytesIO()
    lines = (line for lang in LANGS for line in raw_lines(text, "train", lang))
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=lines, model_writer=model, vocab_size=120, minloglevel=2
    )
    (tmp_path / "spm.model").write_bytes(model.getvalue())
    processor = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    binarise(tmp_path, text, lambda line, _: " ".join(processor.encode(line, out_type=str)))
    succeeds("adopt", tmp_path / "bin", "--sentencepiece-model", tmp_path / "spm.model")
    assert_splits_as_it_was(tmp_path)


def test_commands_work_on_an_adopted_folder_and_a_stock_checkpoint(stock):
    train("bin", "model", *STOCK, "--disable-validation", updates=1)
    succeeds(*ADOPT, "--testpref", "raw-test")
    assert (stock / "bin" / "test.raw.de").read_text() == (stock / "raw-test.de").read_text()
    (stock / "one").write_text(f"{SENTENCE}\n")
    system = ["--system", "stock", "model/checkpoint_last.pt", "--beam=1", "--format=json"]
    results = json.loads(succeeds("evaluate", "bin", *system, "--source=one", "--reference=one"))
    assert results["runs"][0]["hypotheses"]["clean"][0]
    succeeds("prepare", "--like", "bin", "--trainpref", "raw-train", "--destdir", "again")
    for name in ("dict.de.txt", "train.en-de.en.bin", "train.en-de.de.bin"):
        assert (stock / "again" / name).read_bytes() == (stock / "bin" / name).read_bytes()


def test_decoded_references_keep_the_full_stops_of_lower_cased_text(tmp_path):
    line = "yes . it &apos;s mr. li . &quot; go , &quot; he said .\n"
    for lang in LANGS:
        (tmp_path / f"text.{lang}").write_text(line if lang == "en" else "ja . gut .\n")
    splits = [f"--{split}pref={tmp_path / 'text'}" for split in ("train", "test")]
    fairseq("preprocess", "-sen", "-tde", *splits, "--destdir", tmp_path / "bin")
    said = cli("adopt", tmp_path / "bin").stderr
    assert "--tokenizer moses --lowercase" in said and "en: 1 of 1 sentences" in said
    assert (tmp_path / "bin" / "test.tok.en").read_text() == line


def test_raw_text_that_is_not_the_splits_gets_a_warning(stock):
    lines = (stock / "raw-test.de").read_text().splitlines(keepends=True)
    (stock / "raw-test.de").write_text("".join(lines[1:] + lines[:1]))
    assert "only 0 of" in cli(*ADOPT, "--testpref=raw-test").stderr


def test_dictionaries_alone_are_adopted_for_a_named_pair(stock):
    for file in [*stock.glob("bin/*.idx"), *stock.glob("bin/*.bin")]:
        file.unlink()
    assert "only dictionaries" in refusal(*ADOPT)
    succeeds(*ADOPT, "-sen", "-tde", "--tokenizer=moses")
    pieces = succeeds("encode", "bin", "--lang=de", "--input=raw-train.de")
    assert pieces == (stock / "train.de").read_text()


def test_a_folder_is_adopted_for_the_other_direction(stock):
    succeeds("adopt", "bin", "-s", "de", "--bpe-codes", "codes.de", "codes.en")
    assert succeeds("encode", "bin", "--input=raw-train.de") == (stock / "train.de").read_text()
    assert (stock / "bin" / "test.raw.en").exists()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "name what made them with --bpe-codes"),
        (["--bpe-codes", "codes.de", "codes.en"], "codes.de cannot make"),
        (["--bpe-codes", "raw-test.en"], "raw-test.en, line 1: not a merge"),
        (["--bpe-codes", "lost"], "lost not found"),
        (["--sentencepiece-model", "codes.en"], "no SentencePiece model"),
        ([*ADOPT[2:], "--testpref", "raw-valid"], "name the raw text of that split"),
        ([*ADOPT[2:], "--testpref", "test"], "has subwords or Moses's escapes already"),
    ],
)
def test_the_wrong_files_are_refused_and_leave_nothing(stock, flags, message):
    before = sorted((stock / "bin").iterdir())
    assert message in refusal("adopt", "bin", *flags)
    assert sorted((stock / "bin").iterdir()) == before


def test_adopt_replaces_no_file_of_the_user_or_of_prepare(stock, data):
    (stock / "bin" / "test.raw.en").write_text("mine")
    assert "test.raw.en would be lost" in refusal(*ADOPT)
    assert "written by prepare" in refusal("adopt", data)


def test_a_second_adoption_keeps_the_users_references(stock):
    succeeds(*ADOPT, "--testpref=raw-test")
    corrected = (stock / "bin" / "valid.raw.de").read_text().replace("la kano.", "La kano!\r")
    (stock / "bin" / "valid.raw.de").write_text(corrected)
    before = {name: data for name, data in contents(stock / "bin").items() if ".raw." in name}
    assert "are decoded" not in cli(*ADOPT, "--no-lowercase").stderr
    assert before.items() <= contents(stock / "bin").items()
    assert (stock / "bin" / "valid.tok.de").read_text().startswith("La kano !")
    assert "valid.raw.de would be lost" in refusal(*ADOPT, "--validpref=raw-valid")


def like(parent, folder, *flags, langs=("src", "tgt")):
    for lang in langs:
        (folder / f"new.{lang}").write_text("the kanosdog 5€\n")
    paths = ["--trainpref", folder / "new", "--destdir", folder / "child"]
    return cli("prepare", "--like", parent, *paths, *flags)


@pytest.mark.parametrize(
    ("langs", "donors"),
    [(("src", "tgt"),) * 2, (("tgt", "src"),) * 2, (("src", "bzd"), ("src", "tgt"))],
)
def test_new_text_gets_the_dictionaries_of_another_folder(separate_data, tmp_path, langs, donors):
    said = like(separate_data, tmp_path, "-s", langs[0], "-t", langs[1], langs=langs).stderr
    child = BinaryFolder(tmp_path / "child", *langs)
    for lang, donor in zip(langs, donors, strict=True):
        assert (
            child.dictionary(lang).read_text() == (separate_data / f"dict.{donor}.txt").read_text()
        )
        (pieces,) = child.sample("train", lang, 1)
        assert Codec(separate_data, donor).decode(" ".join(pieces)) == "the kanosdog 5€"
    assert "warning" not in said


def test_what_an_older_dictionary_lacks_is_reported(tmp_path):
    said = like(ROOT / "tests" / "fixtures" / "v1" / "data", tmp_path).stderr
    assert "train.src: the dictionary lacks '5' (1), '€' (1), so" in said
    said = cli("encode", tmp_path / "child", "--input", tmp_path / "new.src").stderr
    assert "lacks '€'" in said


@pytest.mark.parametrize("flag", ["--bpe-merges=7", "--lowercase", "--fallback=none"])
def test_a_flag_that_contradicts_the_other_folder_is_refused(separate_data, tmp_path, flag):
    assert f"settles {flag.split('=')[0]}" in like(separate_data, tmp_path, flag).stderr
