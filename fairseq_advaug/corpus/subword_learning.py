"""Learns subwords from the counts of words, through subword-nmt or SentencePiece."""

import heapq
import io
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import islice

import sentencepiece
from subword_nmt import learn_bpe
from tqdm import tqdm

from fairseq_advaug.errors import UsageError
from fairseq_advaug.text.reversible import UNUSUAL_GAP
from fairseq_advaug.text.subwords import BYTES, CODES_HEADER, ESCAPES

# SentencePiece learns from a sample, as it needs some 20 bytes for each character of the text.
_SAMPLED_CHARACTERS_A_PIECE = 500
_LEAST_SAMPLED_CHARACTERS = 4_000_000
_Pair = tuple[str, str]


def learn_codes(word_counts: Counter[str], merges: int, byte_pieces: bool = False) -> str:
    """The text of a codes file. It has fewer merges if no further pair occurs twice."""
    words = [word for word in word_counts if word != UNUSUAL_GAP]
    vocabulary = [
        ((*text[:-1], f"{text[-1]}</w>"), word_counts[word])
        for word, text in zip(words, ESCAPES[byte_pieces].apply(words), strict=True)
    ]
    pairs = tqdm(islice(_merged_pairs(vocabulary), merges), total=merges, disable=None)
    return CODES_HEADER + "".join(f"{first} {second}\n" for first, second in pairs)


class _GreatestFirst(tuple[int, _Pair]):
    __slots__ = ()
    __lt__ = tuple.__gt__


def _merged_pairs(vocabulary: list[tuple[tuple[str, ...], int]]) -> Iterator[_Pair]:
    """The merges of subword-nmt's `learn_bpe`, with a heap in place of its scan of all pairs.

    On a small corpus, where most pairs are equally rare, that scan takes a minute.
    """
    counts, places = learn_bpe.get_pair_statistics(vocabulary)
    heap = sorted(_GreatestFirst((count, pair)) for pair, count in counts.items())
    while heap and heap[0][0] >= 2:
        count, pair = heapq.heappop(heap)
        if count != counts[pair]:  # A count that falls is corrected only here.
            heapq.heappush(heap, _GreatestFirst((counts[pair], pair)))
            continue
        yield pair
        changes: dict[_Pair, int] = defaultdict(int)
        changed_words = learn_bpe.replace_pair(pair, vocabulary, places)
        learn_bpe.update_pair_statistics(pair, changed_words, changes, places)
        for other, change in changes.items():
            counts[other] += change
            if change > 0:
                heapq.heappush(heap, _GreatestFirst((counts[other], other)))
        counts[pair] = 0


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
