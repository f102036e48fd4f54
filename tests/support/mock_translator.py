"""The real translator, around a mock of a small model that works on whole words."""

from pathlib import Path

import regex

from fairseq_advaug.inference.engine import Capacity, Engine, Hypothesis
from fairseq_advaug.inference.translator import Translator
from fairseq_advaug.text.habits import Habits
from fairseq_advaug.text.tags import Tags


def shouting(text):
    """Like a small model, it stops after one sentence, and writes only letters and punctuation."""
    first = regex.split(r"(?<=[.?!。।]) (?=\p{Lu}\p{Ll}+ )", text)[0]
    return regex.sub(r"[^\p{L}\p{M} .,?!。।]", "", first).upper() or "A MAN."


def copying_short_numbers(text):
    """It garbles all others."""
    parts = regex.split(r"((?<![\w.,-])\d\d(?![\d%]|[.,]\d))", text)
    return "".join(x if i % 2 or not x else shouting(f"{x}x")[:-1] for i, x in enumerate(parts))


class Words:
    def __init__(self, dictionary=()):
        self.dictionary = dict.fromkeys(dictionary, 1)

    def encode(self, text):
        return text

    decode = encode


class MockEngine(Engine):
    """`model` returns a text, or several with the best first."""

    def __init__(self, model, max_positions=(1024, 1024), vocabulary=100, state_width=0):
        super().__init__(Tags(), max_positions, (), Capacity("cpu", 2**30, vocabulary, state_width))
        self.model, self.batches = model, []

    @property
    def asked(self):
        return [text for texts, _ in self.batches for text in texts]

    def _search_batch(self, sources, beam, lenpen, limit):
        texts = [" ".join(each[:-1]) for each in sources]
        assert all(len(each) <= self.max_positions[0] for each in sources)
        self.batches.append((texts, limit))
        found = ([own] if isinstance(own := self.model(text), str) else own for text in texts)
        return [
            [Hypothesis(text.split()[:limit], -rank) for rank, text in enumerate(own, 1)]
            for own in found
        ]


def mock_translator(model=shouting, langs=("src", "tgt"), usual_length=30, pieces=(), **habits):
    engine, codecs = MockEngine(model), (Words(pieces), Words())
    return Translator(engine, Path(), langs, *codecs, 1, usual_length, Habits(**habits))
