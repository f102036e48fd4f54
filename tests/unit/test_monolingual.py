"""What is kept of text without translations, and of its translations. All of it is synthetic."""

import gzip
import random
from pathlib import Path

import pytest
from harness import refusal, succeeds

from fairseq_advaug.corpus.monolingual import Monolingual
from fairseq_advaug.corpus.record import Settings
from fairseq_advaug.corpus.synthetic_pairs import fault_of
from fairseq_advaug.errors import UsageError
from fairseq_advaug.text.dictionary import read_dictionary

PAIRS = [
    ("The child reads a book in the house.", "Ọmọ náà ń ka ìwé nínú ilé."),
    ("The dog sleeps under a big tree.", "Ajá náà ń sùn lábẹ́ igi ńlá."),
    ("We went to the market yesterday.", "A lọ sí ọjà ní àná."),
]
FRENCH = "Nous sommes très heureux de vous accueillir dans notre nouvelle maison aujourd'hui."


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(lines, lang="yor", held_out=(), pairs=PAIRS, source="en"):
    Path("text").write_text("".join(f"{line}\n" for line in lines))
    target = "yor" if lang == source else lang
    return Monolingual([Path("text")], lang, Settings(source, target), pairs, held_out)


def test_paragraphs_become_sentences_without_repeats_other_languages_or_held_out_ones():
    lines = [
        "Òjò ń rọ̀ lónìí. Ọmọ náà lọ sí ọjà! Omi tutù gan-an.",
        "ÒJÒ Ń RỌ̀ LÓNÌÍ",
        "",
        "The dog reads a book under the tree.",
        FRENCH,
        "12 : 30",
        "Igi náà ga púpọ̀.",
        "ìwé " * 300,
    ]
    text = read(lines, held_out=["omi tutù gan-an", "Igi náà ga púpọ̀. Ẹyẹ ń kọrin."])
    assert sorted(text.sentences()) == ["Òjò ń rọ̀ lónìí.", "Ọmọ náà lọ sí ọjà!"]
    assert text.summary() == (
        "2 sentences in yor, dropped 1 by --max-length, 2 as another language, 2 as held out, "
        "1 as repeated, 1 as without a letter"
    )


def test_a_script_without_spaces_is_cut_and_kept():
    pairs = [("I like this book.", "我喜欢这本书。"), ("He is at home.", "他在家里。")]
    text = read(["今天天气很好。我们去公园吧！", "He is at home with this book."], "zh", (), pairs)
    assert sorted(text.sentences()) == ["今天天气很好。", "我们去公园吧！"]


def test_a_paragraph_without_marks_is_cut_at_spaces_and_gives_away_no_held_out_sentence():
    pairs = [("I like this book.", "ฉันชอบหนังสือเล่มนี้")]
    sentences = [f"วันนี้อากาศดีมากและพวกเราจะไปเดินเล่นที่สวนสาธารณะแห่งที่{x}" for x in range(8)]
    text = read([" ".join(sentences[:6]), " ".join(sentences[6:])], "th", sentences[7:], pairs)
    assert sorted(text.sentences()) == [" ".join(sentences[:3]), " ".join(sentences[3:6])]


def test_a_language_that_no_detector_knows_is_told_from_the_other_by_its_words():
    pairs = [("ka tsiru wex", "ulà diché temu"), ("wex niwe ka", "temu dör kèq")]
    text = read(["dör ulà suwo", "niwe tsiru ka", "ñala tkabe"], "xxb", (), pairs, "xxa")
    assert sorted(text.sentences()) == ["dör ulà suwo", "ñala tkabe"]


def test_a_limit_draws_from_the_whole_text_whatever_its_order():
    lines = [f"Ọmọ náà ka ìwé {number}" for number in range(200)]
    chosen = list(read(lines).sentences(20))
    assert chosen == list(read(random.Random(1).sample(lines, 200)).sentences(20))
    assert len(chosen) == 20 and 4 < sum(map(lines[:100].__contains__, chosen)) < 16


def test_a_file_as_it_was_saved_gives_the_clean_files_sentences():
    clean = list((text := read(["Òjò ń rọ̀.", "Omi tutù."])).sentences())
    Path("text").write_bytes(
        gzip.compress("O\u0300jò ń rọ̀.\r\n\r\nOmi\u00a0tutù.".encode("utf-8-sig"))
    )
    assert list(text.sentences()) == clean


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["The dog reads a book.", "We went to the house."], "text is not in yor: 2 of 2"),
        (["", " "], "text is empty"),
        (["Omi tutù."], "no text in yor is left .*1 as held out"),
    ],
)
def test_useless_text_is_refused(lines, message):
    with pytest.raises(UsageError, match=message):
        list(read(lines, held_out=["Omi tutù"]).sentences())


def test_the_subwords_are_learnt_from_the_text_too_but_not_from_its_held_out_lines():
    for side, lang in enumerate(("en", "yor")):
        lines = [f"{pair[side]} {number}\n" for number in range(9) for pair in PAIRS]
        Path(f"train.{lang}").write_text("".join(lines))
    Path("valid.en").write_text("It is a secret.\nIt is hidden.\n")
    Path("valid.yor").write_text("Жук ni àṣírí.\nЖук ti pamọ́.\n")
    lines = [f"Ọmọ náà gun kẹ̀kẹ́ {number}\n" for number in range(3000)]
    Path("text").write_text("".join(lines) + Path("valid.yor").read_text() * 3000)
    options = ["prepare", "-s", "en", "-t", "yor", "--trainpref", "train", "--validpref", "valid"]
    succeeds(*options, "--joined-dictionary", "--destdir", "data", "--monolingual", "yor", "text")
    counts = read_dictionary(Path("data"), "yor")
    assert 0 < counts["kẹ̀kẹ́"] < 2 * counts["The"] + 9  # It does not drown the pairs.
    assert not any("Ж" in piece for piece in counts)
    assert "takes en or yor" in refusal(*options, "--destdir", "x", "--monolingual", "de", "text")


@pytest.mark.parametrize(
    ("translation", "ratio", "fault"),
    [
        ("u v w x y", 1, None),
        ("a v w x e .", 1, None),
        ("a b c d e .", 1, "copied"),
        ("x y " * 8, 1, "too long or short"),
        ("x y " * 8, 2, None),
        ("x", 1, "too long or short"),
    ],
)
def test_a_translation_is_dropped_if_it_copies_or_runs_away(translation, ratio, fault):
    assert fault_of(list("abcde."), translation.split(), ratio) == fault
