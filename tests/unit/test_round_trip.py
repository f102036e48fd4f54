"""Text in any script comes back whole. The sentences here are synthetic."""

import random
import unicodedata
from collections import Counter

import pytest
from harness import ROOT, cli, refusal, succeeds

from fairseq_advaug.corpus.codec import Codec
from fairseq_advaug.corpus.subword_learning import learn_unigrams
from fairseq_advaug.text import languages
from fairseq_advaug.text.dictionary import read_dictionary
from fairseq_advaug.text.words import Tokenizer

HARD = [
    *("L’école est là.", "Ng'ombe wako wapi?", "ne+ki p+ta", "Ali'nin evi", "I don't know."),
    *("Ẹ̀kọ́ dára", "ក្បាល", "می\u200cروم", "See https://example.com/a_b at 14:30.", "1.299,50 €"),
    *("{} 👩\u200d👩\u200d👧 ▁ a▁b", "« Oui ! » dit-il , ( bien ) ...", "他说：「好。」 ok"),
    *("@@ a@@ @@@b <unk> </s> <0x41> <0x41>@@ a</w> &#60; &#9601; madeupword0000", '"\'"', ""),
]
SCRAPS = [
    *"ab.,'’\"„“”«»()!?¿@<>&#;▁%$-。，中ß\u0301\u0338\u200c\u00ad\x01\x7f⁇▅",
    *("@@", "<s>", "</w>", "<0x20>", "&#38;", "Mr", "U.S", "fest", "...", " ", " ", " ", "\xa0"),
    *("A", "İ", "ǅ", "ẞ", "Σ", "ς", "<S>", "@@Title", " OK ", " Ẹ̀", "T-Shirt"),
]
TRAINING = [
    "das fenster ist offen",
    "ein fest ist gut",
    "offen ist das fenster",
    "gut ist ein fest",
]
KINDS = {
    "default": [],
    "words": ["--bpe-merges=0"],
    "unsplit": ["--tokenizer=none"],
    "sentencepiece": ["--sentencepiece=200"],
    "both": ["--sentencepiece=200", "--tokenizer=reversible"],
    "inline-casing": ["--inline-casing"],
    "inline-sentencepiece": ["--inline-casing", "--sentencepiece=200"],
}


def random_lines(seed, count):
    rng = random.Random(seed)

    def scrap():
        code = rng.choice([rng.randrange(1, 0x3100), rng.randrange(0xE000, 0x20000)])
        return rng.choice(SCRAPS) if rng.random() < 0.85 else chr(code)

    return ["".join(scrap() for _ in range(rng.randrange(14))) for _ in range(count)]


def normalised(line):
    return " ".join(unicodedata.normalize("NFC", line).split())


def prepare(folder, lines, *flags, langs=("en", "fr")):
    for lang in langs:
        (folder / f"text.{lang}").write_text("".join(f"{normalised(x)}\n" for x in lines))
    splits = ["--trainpref", folder / "text", "--testpref", folder / "text"]
    splits += ["--keep-split", "--accept", "copies", "language"]
    result = cli(
        "prepare", "-s", langs[0], "-t", langs[1], *splits, "--destdir", folder / "data", *flags
    )
    assert result.returncode == 0, result.stderr
    return folder / "data", result.stderr


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("training", [TRAINING, random_lines(1, 100)], ids=["plain", "wild"])
def test_any_line_decodes_to_itself_from_read_dictionary(tmp_path, kind, training):
    data, _ = prepare(
        tmp_path, training, *KINDS[kind], langs=("en", "fr" if kind != "words" else "sw")
    )
    for dictionary in data.glob("dict.*.txt"):
        lang = dictionary.name.split(".")[1]
        codec, known = (
            Codec(data, lang),
            set(read_dictionary(data, lang)) - {"<unk>", "<s>", "</s>"},
        )
        for line in [*HARD, *random_lines(2, 300)]:
            pieces = codec.encode(line)
            assert set(pieces.split()) <= known and codec.decode(pieces) == normalised(line)


@pytest.mark.parametrize("kind", ["default", "sentencepiece"])
def test_the_commands_restore_even_the_longest_line_of_unseen_characters(tmp_path, kind):
    data, _ = prepare(tmp_path, TRAINING, *KINDS[kind])
    text = "".join(f"{normalised(line)}\n" for line in [*HARD, "ក្បាល " * 6000])
    (tmp_path / "new").write_text(text)
    (tmp_path / "pieces").write_text(succeeds("encode", data, "--input", tmp_path / "new"))
    assert succeeds("decode", data, "--lang=en", "--input", tmp_path / "pieces") == text


def test_a_merged_piece_that_training_lacked_is_split_further(tmp_path):
    data, _ = prepare(tmp_path, TRAINING, "--tokenizer=moses", "--fallback=none")
    assert not set(Codec(data, "en").encode("fenstern").split()) <= set(read_dictionary(data, "en"))
    (tmp_path / "default").mkdir()
    data, _ = prepare(tmp_path / "default", TRAINING)
    assert Codec(data, "en").encode("fenstern") == "f@@ e@@ n@@ s@@ t@@ e@@ r@@ n"


def test_bytes_come_on_top_of_the_size_asked_for(text, tmp_path):
    data, _ = prepare(tmp_path, (text / "train.src").read_text().splitlines(), "--sentencepiece=60")
    pieces = [piece for piece in read_dictionary(data, "en") if not piece.startswith("madeup")]
    assert len(pieces) == 60 + 256 + 1  # fairseq has <pad> too.


def test_sentencepiece_learns_from_a_fair_sample_of_a_large_text(monkeypatch):
    given = {}

    def train(sentence_iterator, **_):
        given.update((word, int(n)) for word, n in map(str.split, sentence_iterator))

    monkeypatch.setattr("sentencepiece.SentencePieceTrainer.train", train)
    rare = {f"{number:04}": 1 for number in range(1000)}
    learn_unigrams(Counter({"very": 7_999_000, **rare}), 100)  # 40 million characters.
    assert given.pop("very") == pytest.approx(799_900, abs=1)
    assert sum(given.values()) == pytest.approx(100, abs=1)


def test_inline_casing_spells_a_word_alike_in_any_case(tmp_path):
    lines = ["Das Fenster im T-Shirt", "ẹ̀kọ́ Привет", "Привет ẹ̀kọ́ T-Shirt im Fenster Das"]
    codec = Codec(prepare(tmp_path, lines, "--inline-casing")[0], "en")
    for line, pieces in {
        "Das FENSTER im T-Shirt": "@@Title das @@UPPER fenster im @@Each-Part t-shirt",
        "DAS FENSTER IM T-SHIRT": "@@<CAPS das fenster im t-shirt",
        "Ẹ̀KỌ́ ПРИВЕТ im": "@@<CAPS ẹ̀kọ́ привет @@CAPS> im",
    }.items():
        assert codec.encode(line) == normalised(pieces)
    assert "@@Title" not in codec.encode("iPhone McDonald")


def test_inline_casing_excludes_lower_casing(tmp_path):
    flags = ["--trainpref=text", "--destdir", tmp_path, "--inline-casing", "--lowercase"]
    assert "give one" in refusal("prepare", "-sen", "-tfr", *flags)


@pytest.mark.parametrize("flags", [[], ["--inline-casing"]], ids=str)
def test_any_pieces_of_a_model_decode_to_one_line(tmp_path, flags):
    data, _ = prepare(tmp_path, HARD, *flags)
    codec, pieces, rng = Codec(data, "fr"), list(read_dictionary(data, "fr")), random.Random(1)
    for _ in range(300):
        line = codec.decode(" ".join(rng.choices(pieces, k=6)))
        assert line == " ".join(line.split()) and "\0" not in line


@pytest.mark.parametrize("flags", [[], ["--lowercase"]], ids=str)
def test_tokenised_text_has_moses_words(tmp_path, flags):
    lines = [*HARD[:10], "It's Mr. Li's. The U.S. (big) costs $5!"]
    data, _ = prepare(tmp_path, lines, *flags)
    moses, codec = Tokenizer("en", "moses", bool(flags)), Codec(data, "en")
    expected = [" ".join(moses.split(normalised(line))) for line in lines]
    assert expected[-1].lower() == "it 's mr. li 's . the u.s. ( big ) costs $ 5 !"
    assert (data / "test.tok.en").read_text().splitlines() == expected
    assert [codec.decode(codec.encode(line), detokenize=False) for line in lines] == expected


def test_usual_punctuation_costs_no_further_piece():
    split = Tokenizer("en", "reversible", False).model_words
    assert split('"No," Mr. Li\'s son said.') == [
        '"',
        "No",
        ",",
        '"',
        "Mr.",
        "Li",
        "'s",
        "son",
        "said",
        ".",
    ]
    assert split("No , sir") == ["No", "", ",", "sir"]


def test_moses_says_what_it_cannot_restore_and_knows_english_by_any_name(tmp_path):
    lines = ["I don't know.", "ne+ki p+ta", "Yes.", "No."]
    data, said = prepare(tmp_path, lines, "--tokenizer=moses", langs=("eng", "en-GB"))
    assert "train.eng: Moses cannot restore 25.0% of the lines" in said
    assert (data / "test.tok.eng").read_text().startswith("I don 't know .")
    assert Codec(data, "eng").decode(Codec(data, "eng").encode(lines[0])) == lines[0]


def test_the_default_tokeniser_needs_bytes(tmp_path):
    flags = ["--trainpref=text", "--destdir", tmp_path, "--fallback=none"]
    assert "needs --tokenizer moses" in refusal("prepare", "-sen", "-tfr", *flags)


@pytest.mark.parametrize(
    ("name", "code", "tokenizer"),
    [
        *((name, "zh", "zh") for name in ("zh_CN", "zho", "cmn", "zho_Hant", "Chinese")),
        *(("yor_Latn", "yo", "13a"), ("pt-BR", "pt", "13a"), ("jpn", "ja", "ja-mecab")),
        *(("th", "th", "char"), ("khm", "km", "char"), ("side2", "side2", "13a")),
    ],
)
def test_a_language_is_known_by_any_name(name, code, tokenizer):
    assert (languages.language_code(name), languages.bleu_tokenizer(name)) == (code, tokenizer)


def test_text_without_spaces_is_known_whatever_it_is_called():
    samples = ["我们喜欢猫", "เราชอบแมว", "We like cats"]
    assert [languages.bleu_tokenizer("tgt", [line]) for line in samples] == ["zh", "char", "13a"]


def test_prepare_says_that_japanese_needs_mecab(tmp_path, monkeypatch):
    monkeypatch.setattr("sacrebleu.tokenizers.tokenizer_ja_mecab.MeCab", None)
    assert "pip install 'sacrebleu[ja]'" in prepare(tmp_path, TRAINING, langs=("en", "jpn"))[1]


@pytest.mark.parametrize("lang", ["en", "fr"])
@pytest.mark.parametrize("kind", ["bpe-merges", "sentencepiece"])
@pytest.mark.parametrize("version", [f"prepared-v{number}" for number in (1, 2, 3, 4)])
def test_a_stored_folder_encodes_and_decodes_as_it_did(version, kind, lang):
    folder = ROOT / "tests" / "fixtures" / version / kind
    flags, pieces = [folder, "--lang", lang, "--input"], folder / f"pieces.{lang}"
    assert succeeds("encode", *flags, folder.with_name("new.txt")) == pieces.read_text()
    assert succeeds("decode", *flags, pieces) == (folder / f"decoded.{lang}").read_text()
