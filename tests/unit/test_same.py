"""What counts as the same sentence. The text is synthetic."""

import unicodedata

import pytest

from fairseq_advaug.text.same import SentenceSet


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("The dog sleeps.", "The dog sleeps"),
        ("The dog sleeps.", '"the DOG sleeps!"'),
        ("It's here.", "it ʼs here ."),
        ("Ẹ káàárọ̀, Adé.", unicodedata.normalize("NFD", "ẹ káàárọ̀ adé")),
        ("Straße", "STRAS\xadSE"),
        ("İyi", "iyi"),
        ("«Собака спит»", "собака спит."),
        ("狗在睡觉１２。", "狗 在 睡觉 12"),
        ("कुत्ता सोता है।", "कुत्ता सोता है"),
        ("...", ". . ."),
    ],
)
def test_case_punctuation_and_spacing_make_no_other_sentence(first, second):
    assert first in SentenceSet([second]) and second in SentenceSet([first])


@pytest.mark.parametrize(
    ("first", "second"),
    [("ọkọ̀", "ọkọ"), ("काम", "कम"), ("Room 12", "Room 13"), ("...", "?!"), ("", "")],
)
def test_letters_marks_and_digits_do(first, second):
    assert not SentenceSet([first]).has_any([second, ""])
