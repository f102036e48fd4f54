"""New text into a prepared folder's pieces, and a model's pieces back into text."""

from pathlib import Path

from fairseq_advaug.corpus.record import Record
from fairseq_advaug.errors import UsageError


class Codec:
    """One language of a folder written by `prepare`."""

    def __init__(self, folder: Path, lang: str) -> None:
        settings = Record.load(folder).settings
        if lang not in settings.langs:
            raise UsageError(
                f"{folder} has no language '{lang}'; choose {' or '.join(settings.langs)}"
            )
        self._tokenizer = settings.tokenizer_for(lang)
        self._segmenter = settings.segmenter_for(folder, lang)

    def encode(self, sentence: str) -> str:
        return " ".join(self._segmenter.split(self._tokenizer.split(sentence)))

    def decode(self, pieces: str, detokenize: bool = True) -> str:
        words = self._segmenter.join(pieces.split())
        return self._tokenizer.join(words) if detokenize else " ".join(words)
