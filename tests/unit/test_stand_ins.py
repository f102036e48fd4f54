"""Addresses and long numbers get through a model that copies only short numbers."""

import pytest
import regex

from fairseq_advaug.inference.stand_ins import lacks_an_item, mended


def garbling(lines):
    return [regex.sub(r"www\.[!-~]+\w|\d[\d.,]+\d", "??", f"> {line}") for line in lines]


@pytest.mark.parametrize(
    "line",
    [
        "Ẹ wo www.Ilé.ng/ọ̀nà ní ọdún 2019.",
        "价格是1.299,50元，见www.example.com/a?b=1。",
        "في عام ٢٠١٩ كان هناك ٤٧ بيتا",
        "Дом 10115, дом 10115 и ещё " + " ".join(map(str, range(21, 95))),
        r"www.a.com/\1\g<0>x 123",
    ],
)
def test_each_item_comes_back_as_it_was_written(line):
    (first,) = garbling([line])
    assert lacks_an_item(line, first)
    assert mended(["a", line], ["b", first], garbling) == ["b", f"> {line}"]


@pytest.mark.parametrize(
    ("source", "translation"),
    [("1.299,50 Euro", "1,299.50 euros"), ("2 Hunde", "two dogs"), ("२०१९", "2019"), ("", "")],
)
def test_a_translation_that_lacks_nothing_stays(source, translation):
    def translate(lines):
        assert not lines
        return []

    assert mended([source], [translation], translate) == [translation]


@pytest.mark.parametrize("answer", ["", "nothing", "{0} {0}", "{0}0", "{0}th"])
def test_a_stand_in_that_does_not_come_back_once_changes_nothing(answer):
    asked = []

    def translate(lines):
        asked.extend(lines)
        return [answer.format(line) for line in lines]

    assert mended(["www.example.com"], ["first"], translate) == ["first"]
    assert len(set(asked)) == 3


def test_a_stand_in_may_come_back_in_other_numerals():
    numerals = str.maketrans("0123456789", "०१२३४५६७८९")
    found = mended(["in 10115"], ["in"], lambda lines: [x.translate(numerals) for x in lines])
    assert found == ["in 10115"]
