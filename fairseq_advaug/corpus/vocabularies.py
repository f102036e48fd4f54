"""From the words of a corpus to its subwords, its dictionaries and its binarised pieces."""

import logging
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from fairseq.data import Dictionary

from fairseq_advaug.common.lines import progress
from fairseq_advaug.corpus.binary import BinaryFolder, binarise
from fairseq_advaug.corpus.monolingual import Monolingual
from fairseq_advaug.corpus.record import Settings
from fairseq_advaug.corpus.shared_text import SharedText
from fairseq_advaug.corpus.subword_learning import (
    characters_in,
    learn_codes,
    learn_unigrams,
    thinned,
)
from fairseq_advaug.readers.base import ParallelText
from fairseq_advaug.text.casing import in_small_letters
from fairseq_advaug.text.same import sentence_key
from fairseq_advaug.text.subwords import MARKER, words_of

logger = logging.getLogger(__name__)

# fairseq's default of 1024 positions, less the end-of-sentence symbol.
MAX_PIECES = 1023
_MOST_EXAMPLES = 40
_MOST_COUNTED_SENTENCES = 100_000  # Drawn from all of a text without translations.


def words_file(scratch: Path, split: str, lang: str) -> Path:
    return scratch / f"{split}.words.{lang}"


def _lines(path: Path) -> Iterator[str]:
    with path.open(encoding="utf-8", newline="\n") as stream:
        yield from (line[:-1] for line in stream)


def learn_vocabularies(
    settings: Settings, scratch: Path, folder: Path, further: Sequence[Monolingual] = ()
) -> None:
    """Write each language's subwords and dictionary, from the training words in `scratch`."""
    groups = [settings.langs] if settings.joined_dictionary else [(x,) for x in settings.langs]
    byte_pieces = settings.fallback == "bytes"
    counted = _count(settings, scratch, len(groups), further)
    for langs, (counts, shared) in zip(groups, counted, strict=True):
        logger.info(f"{'+'.join(langs)}: learning subwords")
        words = in_small_letters(counts) if settings.inline_casing else counts
        if settings.sentencepiece:
            model = shared.filter_unigrams(
                learn_unigrams(words, settings.sentencepiece, byte_pieces)
            )
        else:
            codes = learn_codes(words, settings.bpe_merges, byte_pieces)
            model = (shared.filter_codes(codes) if settings.bpe_merges else codes).encode()
        for lang in langs:
            settings.subword_model(folder, lang).write_bytes(model)
        dictionary = _dictionary(counts, settings, folder, langs[0])
        for lang in langs:
            dictionary.save(str(folder / f"dict.{lang}.txt"))
            logger.info(f"{lang}: {len(dictionary):,} symbols in the dictionary")


def _count(
    settings: Settings, scratch: Path, groups: int, further: Sequence[Monolingual]
) -> list[tuple[Counter[str], SharedText]]:
    """The training words of each side, or with one group, of both."""
    counts = Counter[str](), Counter[str]()
    shared = [SharedText() for _ in range(groups)]
    sides = (_lines(words_file(scratch, "train", lang)) for lang in settings.langs)
    for source, target in progress(zip(*sides, strict=True), "counting words"):
        origin = hash(sentence_key(source)), hash(sentence_key(target))
        for side, words in enumerate((words_of(source), words_of(target))):
            counts[side].update(words)
            shared[side % groups].add(words, origin)
    for text in further:
        side = settings.langs.index(text.lang)
        # It weighs no more than the pairs, or a million lines would leave the other side letters.
        most = characters_in(counts[side])
        counts[side].update(thinned(_count_text(text, shared[side % groups]), most))
    return list(zip(counts if groups == 2 else [counts[0] + counts[1]], shared, strict=True))


def _count_text(text: Monolingual, shared: SharedText) -> Counter[str]:
    counts, words_in = Counter[str](), text.settings.tokenizer_for(text.lang).model_words
    for sentence in text.sentences(_MOST_COUNTED_SENTENCES):
        counts.update(words := words_in(sentence))
        shared.add(words, (hash(sentence),) * 2)
    logger.info(f"Text without translations: {text.summary()}")
    return counts


def _dictionary(counts: Counter[str], settings: Settings, folder: Path, lang: str) -> Dictionary:
    """The training pieces have the ids that fairseq-preprocess gives them. Spare ones follow."""
    segmenter = settings.segmenter_for(folder, lang, has_dictionary=False)
    dictionary = Dictionary()
    # No piece spans two words, so each word need be split only once.
    for word, count in counts.items():
        for piece in segmenter.split([word]):
            dictionary.add_symbol(piece, count)
    if settings.fallback != "none":
        for piece in segmenter.spare_pieces(dictionary.symbols[dictionary.nspecial :]):
            dictionary.add_symbol(piece, 0)
    dictionary.finalize()
    return dictionary


def write_pieces(
    split: str, text: ParallelText, settings: Settings, scratch: Path, folder: Path, workers: int
) -> None:
    """Binarise both sides of a split, whose words are in `scratch`."""
    binary = BinaryFolder(folder, *settings.langs)
    for side, lang in enumerate(settings.langs):
        segmenter, path = settings.segmenter_for(folder, lang), scratch / "pieces"
        lines = progress(_lines(words_file(scratch, split, lang)), f"splitting {split}.{lang}")
        with path.open("w", encoding="utf-8", newline="\n") as output:
            for number, line in enumerate(lines, start=1):
                pieces = segmenter.split(words_of(line))
                output.write(" ".join(pieces) + "\n")
                if split != "train" and len(pieces) > MAX_PIECES:
                    logger.warning(
                        f"warning: {text.place(side, number)}: {len(pieces):,} pieces, more "
                        f"than fairseq's default {MAX_PIECES:,}; split the line, or raise "
                        "--max-source-positions and --max-target-positions"
                    )
        summary = binarise(path, binary.load_dictionary(lang), binary.prefix(split, lang), workers)
        logger.info(
            f"{split}.{lang}: {summary.num_tok:,} tokens, {summary.num_replaced:,} of them unknown"
        )
        if summary.num_replaced:
            logger.warning(
                f"warning: {split}.{lang}: the dictionary lacks {commonest(summary.replaced)}, "
                "so a model reads <unk> there"
            )


def commonest(pieces: Counter[str]) -> str:
    """Their texts with their counts, for a message. An invisible character is spelt as U+0300."""
    texts: Counter[str] = Counter()
    for piece, count in pieces.items():
        text = piece.removesuffix(MARKER)
        is_visible = len(text) != 1 or unicodedata.category(text)[0] in "LNPS"
        texts[repr(text) if is_visible else f"U+{ord(text):04X}"] += count
    shown = [f"{text} ({count:,})" for text, count in texts.most_common(_MOST_EXAMPLES)]
    return ", ".join(shown) + f" and {len(texts) - len(shown):,} more" * (len(texts) > len(shown))
