"""Words to pieces and back, through subword-nmt or SentencePiece."""

import contextlib
import io
import re
import sys
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import sentencepiece
from subword_nmt.apply_bpe import BPE
from subword_nmt.learn_bpe import learn_bpe

from fairseq_advaug.errors import UsageError

# Text that fairseq would take for the BPE marker or for one of its special symbols.
RESERVED = re.compile(r"@@|<(?:/?s|pad|unk)>")
# The first character of such text becomes a character reference. So does the `&` of text that
# looks like one of these references, which makes the escape reversible.
_TO_ESCAPE = re.compile(rf"(?={RESERVED.pattern}|&#(?:38|60|64);).")
_ESCAPED = re.compile(r"&#(38|60|64);")
_HEADER = "#version: 0.2\n"


def _escape(text: str) -> str:
    return _TO_ESCAPE.sub(lambda match: f"&#{ord(match[0])};", text)


def learn_codes(word_counts: Counter[str], merges: int) -> str:
    """The text of a codes file. It has fewer merges if no further pair occurs twice."""
    if merges == 0 or all(len(word) == 1 for word in word_counts):
        return _HEADER  # subword-nmt crashes when there is no pair at all.
    vocabulary = (f"{_escape(word)} {count}" for word, count in word_counts.items())
    codes = io.StringIO()
    # Its progress bar cannot be turned off, and would fill a log file.
    with contextlib.redirect_stderr(sys.stderr if sys.stderr.isatty() else io.StringIO()):
        learn_bpe(vocabulary, codes, merges, is_dict=True)
    return codes.getvalue()


def learn_unigrams(lines: Iterable[str], size: int) -> bytes:
    """A SentencePiece model, which is smaller if the text has fewer pieces to offer."""
    model = io.BytesIO()
    try:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=map(_escape, lines),
            model_writer=model,
            vocab_size=size,
            hard_vocab_limit=False,
            normalization_rule_name="identity",  # NFKC would alter Chinese punctuation.
            input_sentence_size=2_000_000,
            minloglevel=2,
        )
    except RuntimeError as error:
        raise UsageError(
            f"--sentencepiece {size} does not fit this text; try a larger size "
            f"({str(error).rpartition('] ')[2].partition('. Increase')[0]})"
        ) from None
    return model.getvalue()


def _unescaped_words(text: str) -> list[str]:
    return _ESCAPED.sub(lambda match: chr(int(match[1])), text).split()


class BPESegmenter:
    """Applies a codes file. One without merges leaves words whole."""

    def __init__(self, path: Path) -> None:
        codes = path.read_text(encoding="utf-8")
        self._bpe = None if codes == _HEADER else BPE(io.StringIO(codes))

    def split(self, words: list[str]) -> list[str]:
        escaped = _escape(" ".join(words)).split()
        return escaped if self._bpe is None else self._bpe.segment_tokens(escaped)

    def join(self, pieces: list[str]) -> list[str]:
        """A marker on the last piece, which models do emit, is dropped."""
        return _unescaped_words("".join(p[:-2] if p.endswith("@@") else f"{p} " for p in pieces))


class UnigramSegmenter:
    def __init__(self, path: Path) -> None:
        self._model = sentencepiece.SentencePieceProcessor(model_proto=path.read_bytes())

    def split(self, words: list[str]) -> list[str]:
        return self._model.encode(_escape(" ".join(words)), out_type=str)

    def join(self, pieces: list[str]) -> list[str]:
        return _unescaped_words("".join(pieces).replace("▁", " "))


Segmenter = BPESegmenter | UnigramSegmenter
