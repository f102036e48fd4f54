"""Our quicker search for BPE merges, against subword-nmt's own."""

import io
import random
from collections import Counter

import pytest
from subword_nmt.learn_bpe import learn_bpe

from fairseq_advaug.corpus.subword_learning import learn_codes


@pytest.mark.parametrize("merges", [1, 40, 2000])  # The last are more than the words offer.
@pytest.mark.parametrize("letters", ["ab", "aeiknrst\\.", "ẹọṣgb\u0300\u0301", "ᎠᎡᎢᎣ水火שלם"])
def test_the_codes_are_those_of_subword_nmt(letters, merges):
    draw = random.Random(merges)
    words = ("".join(draw.choices(letters, k=draw.randint(1, 9))) for _ in range(300))
    counts = Counter({word: int(draw.paretovariate(1)) for word in words})
    learn_bpe([" ".join(counts.elements())], expected := io.StringIO(), merges)
    assert learn_codes(counts, merges) == expected.getvalue()


@pytest.mark.parametrize(("text", "merges"), [("", 5), ("a b a", 5), ("ab cd", 5), ("ab ab", 0)])
def test_there_may_be_nothing_to_merge(text, merges):
    assert learn_codes(Counter(text.split()), merges) == "#version: 0.2\n"
