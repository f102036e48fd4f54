"""Sentences to words and back."""

import functools
import itertools
from dataclasses import dataclass
from typing import Any

from fairseq_advaug.corpus.subwords import RESERVED

TOKENIZERS = ("moses", "none")


@functools.cache
def _moses(lang: str) -> tuple[Any, Any]:
    # Imported late: it compiles its patterns for a second, which other commands need not pay.
    from sacremoses import MosesDetokenizer, MosesTokenizer

    return MosesTokenizer(lang), MosesDetokenizer(lang)


@dataclass(frozen=True)
class Tokenizer:
    lang: str
    name: str
    lowercase: bool

    def split(self, sentence: str) -> list[str]:
        words = sentence.split()
        if self.name == "moses":
            words = self._split_by_moses(words)
        # Lower-cased last, as Moses tells an abbreviation from a sentence's end by case.
        return [word.lower() for word in words] if self.lowercase else words

    def join(self, words: list[str]) -> str:
        if self.name == "moses":
            return _moses(self.lang)[1].detokenize(words, unescape=False)
        return " ".join(words)

    def _split_by_moses(self, chunks: list[str]) -> list[str]:
        words: list[str] = []
        # Moses would turn `<s>` into `< s >`, which its detokeniser does not undo.
        for reserved, run in itertools.groupby(chunks, lambda chunk: bool(RESERVED.search(chunk))):
            text = " ".join(run)
            words += text.split() if reserved else _moses(self.lang)[0].tokenize(text, escape=False)
        return words
