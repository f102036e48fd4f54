"""New text into a prepared folder's pieces, and a model's pieces back into text."""

import functools
import logging
import unicodedata
from pathlib import Path

from fairseq_advaug.corpus.record import Record
from fairseq_advaug.errors import UsageError
from fairseq_advaug.text.dictionary import read_dictionary
from fairseq_advaug.text.subwords import MARKER

logger = logging.getLogger(__name__)

_MOST_WARNINGS = 5


class Codec:
    """One language of a folder written by `prepare`, or of a bundle."""

    def __init__(self, folder: Path, lang: str) -> None:
        settings = Record.load(folder).settings
        if lang not in settings.langs:
            raise UsageError(
                f"{folder} has no language '{lang}'; choose {' or '.join(settings.langs)}"
            )
        self._folder, self._lang, self.lowercase = folder, lang, settings.lowercase
        self.tokenizer = settings.tokenizer_for(lang)
        self._segmenter = settings.segmenter_for(folder, lang)
        self._may_lack_characters = settings.fallback != "bytes"
        self._reported: set[str] = set()

    def encode(self, sentence: str) -> str:
        pieces = self.pieces(sentence)
        if self._may_lack_characters:
            self._report_unknown(pieces)
        return " ".join(pieces)

    def pieces(self, sentence: str) -> list[str]:
        words = self.tokenizer.model_words(unicodedata.normalize("NFC", sentence))
        return self._segmenter.split(words)

    def decode(self, pieces: str, detokenize: bool = True) -> str:
        """The sentence, or else its words as tokenised BLEU counts them."""
        words = self._segmenter.join(pieces.split())
        if detokenize:
            return self.tokenizer.sentence(words)
        return " ".join(self.tokenizer.scored_words(words))

    def words(self, pieces: str) -> list[str]:
        """The words that the pieces spell, as the model sees them."""
        return [word for word in self._segmenter.join(pieces.split()) if word]

    def original(self, pieces: str) -> str:
        """Of a corpus's own pieces: a sentence that `encode` is likeliest to turn into them."""
        if self.tokenizer.name != "moses":
            return self.decode(pieces)
        return self.tokenizer.join_for_splitting(self.words(pieces))

    @functools.cached_property
    def dictionary(self) -> dict[str, int]:
        """How often the training text has each piece."""
        return read_dictionary(self._folder, self._lang)

    def _report_unknown(self, pieces: list[str]) -> None:
        for piece in pieces:
            is_news = piece not in self.dictionary and piece not in self._reported
            if is_news and len(self._reported) < _MOST_WARNINGS:
                self._reported.add(piece)
                logger.warning(
                    f"warning: the {self._lang} dictionary of {self._folder} lacks "
                    f"{piece.removesuffix(MARKER)!r}, so a model reads <unk> there"
                    + " (any further ones go unreported)"
                    * (len(self._reported) == _MOST_WARNINGS)
                )
