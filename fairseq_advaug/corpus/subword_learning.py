"""Learns subwords from the counts of words, through subword-nmt or SentencePiece."""

import contextlib
import io
import sys
from collections import Counter

import sentencepiece
from subword_nmt.learn_bpe import learn_bpe

from fairseq_advaug.errors import UsageError
from fairseq_advaug.text.reversible import UNUSUAL_GAP
from fairseq_advaug.text.subwords import BYTES, CODES_HEADER, ESCAPES

# SentencePiece learns from a sample, as it needs some 20 bytes for each character of the text.
_SAMPLED_CHARACTERS_A_PIECE = 500
_LEAST_SAMPLED_CHARACTERS = 4_000_000


def learn_codes(word_counts: Counter[str], merges: int, byte_pieces: bool = False) -> str:
    """The text of a codes file. It has fewer merges if no further pair occurs twice."""
    words = [word for word in word_counts if word != UNUSUAL_GAP]
    if merges == 0 or all(len(word) == 1 for word in words):
        return CODES_HEADER  # subword-nmt crashes when there is no pair at all.
    escaped = zip(words, ESCAPES[byte_pieces].apply(words), strict=True)
    vocabulary = (f"{text} {word_counts[word]}" for word, text in escaped)
    codes = io.StringIO()
    # Its progress bar cannot be turned off, and would fill a log file.
    with contextlib.redirect_stderr(sys.stderr if sys.stderr.isatty() else io.StringIO()):
        learn_bpe(vocabulary, codes, merges, is_dict=True)
    return codes.getvalue()


def learn_unigrams(counts: Counter[str], size: int, byte_pieces: bool = False) -> bytes:
    """A SentencePiece model, which is smaller if the words have fewer pieces to offer."""
    counts = thinned(counts, max(size * _SAMPLED_CHARACTERS_A_PIECE, _LEAST_SAMPLED_CHARACTERS))
    model, escaped = io.BytesIO(), ESCAPES[byte_pieces].apply(counts)
    try:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=map("{}\t{}".format, escaped, counts.values()),
            input_format="tsv",
            model_writer=model,
            vocab_size=size + BYTES * byte_pieces,
            byte_fallback=byte_pieces,
            hard_vocab_limit=False,
            max_sentence_length=1 << 20,  # It would skip a paragraph without spaces.
            normalization_rule_name="identity",  # NFKC would alter Chinese punctuation.
            minloglevel=2,
        )
    except RuntimeError as error:
        raise UsageError(
            f"--sentencepiece {size} does not fit this text; try a larger size "
            f"({str(error).rpartition('] ')[2].partition('. Increase')[0]}"
            f"{f', counting {BYTES} for bytes' if byte_pieces else ''})"
        ) from None
    return model.getvalue()


def characters_in(counts: Counter[str]) -> int:
    return sum((len(word) + 1) * count for word, count in counts.items())


def thinned(counts: Counter[str], most_characters: int) -> Counter[str]:
    """Every so many of the words' occurrences, so that rare and common ones keep their shares."""
    share = min(most_characters / max(characters_in(counts), 1), 1)
    kept: Counter[str] = Counter()
    seen = 0
    for word, count in counts.items():
        if taken := int((seen + count) * share) - int(seen * share):
            kept[word] = taken
        seen += count
    return kept
