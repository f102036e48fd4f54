"""Sentences to words and back."""

import functools
import itertools
import unicodedata
from dataclasses import dataclass
from typing import Any

from fairseq_advaug.text import reversible
from fairseq_advaug.text.subwords import RESERVED

TOKENIZERS = ("reversible", "moses", "none")


@functools.cache
def _moses(lang: str) -> tuple[Any, Any]:
    # Imported late: it compiles its patterns for a second, which other commands need not pay.
    from sacremoses import MosesDetokenizer, MosesTokenizer

    return MosesTokenizer(lang), MosesDetokenizer(lang)


@dataclass(frozen=True)
class Tokenizer:
    """`model_words` and `sentence` serve a model; `split` and `join` serve tokenised BLEU.

    They differ for the reversible tokeniser, whose scores stay comparable by using Moses's words.
    """

    lang: str
    name: str
    lowercase: bool
    # Two habits of other people's Moses scripts, which an adopted folder may have.
    moses_escapes: bool = False  # &apos; for an apostrophe, and the like
    moses_hyphens: bool = False  # @-@ for a hyphen inside a word

    def split(self, sentence: str) -> list[str]:
        words = sentence.split()
        # Lower-cased last, as Moses tells an abbreviation from a sentence's end by case.
        return self._cased(words if self.name == "none" else self._split_by_moses(words))

    def join(self, words: list[str]) -> str:
        if self.name == "none":
            return " ".join(words)
        return _moses(self.lang)[1].detokenize(words, unescape=self.moses_escapes)

    def join_for_splitting(self, words: list[str]) -> str:
        """Like `join`, but a full stop before a small letter stays apart, for `split` to find.

        Moses takes `yes. and` for an abbreviation, and lower-cased text is full of such stops.
        """
        following = enumerate(itertools.pairwise(words))
        cuts = [0, *(i for i, (word, after) in following if word == "." and after[:1].islower())]
        runs = (words[start:end] for start, end in itertools.pairwise([*cuts, len(words)]))
        return " ".join(self.join(run) for run in runs if run)

    def model_words(self, sentence: str) -> list[str]:
        if self.name != "reversible":
            return self.split(sentence)
        return self._cased(reversible.split(sentence, self.lang, self._is_abbreviation))

    def sentence(self, model_words: list[str]) -> str:
        if self.name != "reversible":
            return self.join([word for word in model_words if word])
        return reversible.join(model_words, self.lang)

    def scored_words(self, model_words: list[str]) -> list[str]:
        """What `split` makes of the sentence that these words spell."""
        if self.name != "reversible":
            return [word for word in model_words if word]
        if self.lowercase:
            # The capital that showed Moses a sentence's end is gone, but our split remembers it.
            following = [*model_words[1:], ""]
            model_words = [
                " ." if word == "." and after[:1].islower() else word
                for word, after in zip(model_words, following, strict=False)
            ]
        return self.split(self.sentence(model_words))

    def _cased(self, words: list[str]) -> list[str]:
        if self.lowercase:
            return [unicodedata.normalize("NFC", word.lower()) for word in words]
        return words

    def _is_abbreviation(self, word: str) -> bool:
        return word in _moses(self.lang)[0].NONBREAKING_PREFIXES

    def _split_by_moses(self, chunks: list[str]) -> list[str]:
        tokenize = functools.partial(
            _moses(self.lang)[0].tokenize,
            escape=self.moses_escapes,
            aggressive_dash_splits=self.moses_hyphens,
        )
        words: list[str] = []
        # Moses would turn `<s>` into `< s >`, which its detokeniser does not undo.
        for reserved, run in itertools.groupby(chunks, lambda chunk: bool(RESERVED.search(chunk))):
            text = " ".join(run)
            words += text.split() if reserved else tokenize(text)
        return words
