"""Works out how a folder of fairseq-preprocess was made, and records it as `prepare` would."""

import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import sentencepiece

from fairseq_advaug.common.lines import text_lines
from fairseq_advaug.common.outputs import OutputFolder, refuse_inputs
from fairseq_advaug.corpus.adopted_references import UNKNOWN, WRITER, write_all_references
from fairseq_advaug.corpus.binary import BinaryFolder
from fairseq_advaug.corpus.codec import Codec
from fairseq_advaug.corpus.record import RECORD_NAME, Record, Settings
from fairseq_advaug.errors import UsageError
from fairseq_advaug.text.dictionary import read_dictionary
from fairseq_advaug.text.subwords import CODES_HEADER, MARKER, WORD_START

logger = logging.getLogger(__name__)

_SAMPLE_SENTENCES = 300
# What is in a dictionary without coming from the subwords: fillers, and tags such as <BT>.
_ADDED_SYMBOL = re.compile(r"madeupword\d+|<.+>|\[.+\]|__.+__")
_MOSES_ESCAPE = re.compile(r"&(?:apos|quot|amp|lt|gt);")
_MOST_FOREIGN_PIECES = 0.1
_LEAST_MOSES_LIKE = 0.7
_LEAST_REPRODUCED = 0.9

SplitSentences = list[list[str]]  # Each as its pieces or its words.


def adopt(
    corpus: BinaryFolder,
    bpe_codes: Sequence[Path],
    sentencepiece_models: Sequence[Path],
    tokenizer: str | None,
    lowercase: bool | None,
    prefixes: Mapping[str, Sequence[str]],
) -> None:
    """One file of subwords serves both sides. `prefixes` has the raw text of valid and test."""
    earlier = _earlier_adoption(corpus.path)
    files = [*bpe_codes, *sentencepiece_models]
    if len(files) > 2:
        raise UsageError("name one file of subwords, or the source's and then the target's")
    for file in files:
        if not file.is_file():
            raise UsageError(f"{file} not found; name the file that split the text into pieces")
    symbols = [list(read_dictionary(corpus.path, lang)) for lang in corpus.langs]
    settings = Settings(
        *corpus.langs,
        tokenizer="none",
        bpe_merges=0,
        joined_dictionary=symbols[0] == symbols[1],
        fallback="characters",
    )
    output = OutputFolder(corpus.path, WRITER, [RECORD_NAME], "folder", RECORD_NAME)
    with output.update(prune=False) as scratch:
        for lang in corpus.langs:
            (scratch / f"dict.{lang}.txt").symlink_to(corpus.dictionary(lang).resolve())
        settings = _take_subwords(settings, files, bool(sentencepiece_models), scratch)
        samples = {lang: _sample(corpus, lang) for lang in corpus.langs}
        settings = _with_words(settings, scratch, samples, tokenizer, lowercase)
        record = Record(settings, adopted=True)
        record.save(scratch)
        _report_reproduction(scratch, samples)
        record.splits = write_all_references(corpus, settings, prefixes, earlier, scratch)
        record.save(scratch)
        for new in list(scratch.iterdir()):
            # A file that is there already, such as a dictionary or the codes, stays the user's.
            old = corpus.path / new.name
            if old.is_file() and old.read_bytes() == new.read_bytes():
                new.unlink()
            else:
                refuse_inputs([old], files, "folder")
    logger.info(f"Adopted {corpus.path}")


def pair_to_adopt(folder: Path, source: str | None, target: str | None) -> BinaryFolder:
    if source and target:  # A published model often comes with its dictionaries alone.
        return BinaryFolder(folder, source, target)
    if any(folder.glob("dict.*.txt")) and not any(folder.glob("*.idx")):
        raise UsageError(f"{folder} has only dictionaries; name the pair with -s and -t")
    found = BinaryFolder.find(folder, source, target)
    is_turned = source == found.target_lang or target == found.source_lang
    return BinaryFolder(folder, found.target_lang, found.source_lang) if is_turned else found


def _earlier_adoption(folder: Path) -> Record | None:
    if not (folder / RECORD_NAME).exists():
        return None
    if not (record := Record.load(folder)).adopted:
        raise UsageError(f"{folder} was written by prepare, and every command takes it as it is")
    return record


def _take_subwords(
    settings: Settings, files: Sequence[Path], is_sentencepiece: bool, scratch: Path
) -> Settings:
    if not files:
        for lang in settings.langs:
            _require_whole_words(scratch, lang)
            settings.subword_model(scratch, lang).write_bytes(CODES_HEADER.encode())
        return settings
    sides = dict(zip(settings.langs, (files[0], files[-1]), strict=True))
    for lang, file in sides.items():
        if is_sentencepiece:
            model, size = _sentencepiece_model(file)
            settings = replace(settings, sentencepiece=size)
        else:
            model, size = _codes(file)
            settings = replace(settings, bpe_merges=size)
        settings.subword_model(scratch, lang).write_bytes(model)
    for lang, file in sides.items():
        _require_fit(settings, scratch, lang, file)
    return settings


def _sentencepiece_model(file: Path) -> tuple[bytes, int]:
    model, processor = file.read_bytes(), sentencepiece.SentencePieceProcessor()
    try:
        processor.load_from_serialized_proto(model)
    except RuntimeError:
        raise UsageError(
            f"{file} is no SentencePiece model; name the .model file, not the .vocab"
        ) from None
    return model, len(processor)


def _codes(file: Path) -> tuple[bytes, int]:
    """As subword-nmt writes them. fastBPE's have no header, and a count after each merge."""
    header, merges = "", []
    with file.open("rb") as stream:
        lines = [line.strip(" \r\n") for line in text_lines(stream, str(file))]
    for number, line in enumerate(lines, start=1):
        parts = line.split(" ")  # A piece may be a no-break space.
        if number == 1 and re.fullmatch(r"#version: 0\.[12]", line):
            header = f"{line}\n"
        elif len(parts) == 2 or (len(parts) == 3 and parts[2].isdecimal()):
            header = CODES_HEADER if len(parts) == 3 else header
            merges.append(f"{parts[0]} {parts[1]}\n")
        elif line:
            raise UsageError(
                f"{file}, line {number}: not a merge of two pieces; "
                "name the codes that subword-nmt or fastBPE learned"
            )
    return "".join([header, *merges] if merges else [CODES_HEADER]).encode(), len(merges)


def _pieces(folder: Path, lang: str) -> list[str]:
    return [each for each in read_dictionary(folder, lang) if not _ADDED_SYMBOL.fullmatch(each)]


def _require_whole_words(scratch: Path, lang: str) -> None:
    for piece in _pieces(scratch, lang):
        if len(piece) > len(MARKER) and (piece.endswith(MARKER) or piece.startswith(WORD_START)):
            raise UsageError(
                f"the {lang} dictionary has pieces of words, such as {piece!r}; "
                "name what made them with --bpe-codes or --sentencepiece-model"
            )


def _require_fit(settings: Settings, scratch: Path, lang: str, file: Path) -> None:
    makers = settings.langs if settings.joined_dictionary else [lang]
    segmenters = [settings.segmenter_for(scratch, each) for each in makers]
    pieces = _pieces(scratch, lang)
    foreign = [piece for piece in pieces if not any(each.can_make(piece) for each in segmenters)]
    if len(foreign) > _MOST_FOREIGN_PIECES * len(pieces):
        raise UsageError(
            f"{file} cannot make {len(foreign) / len(pieces):.0%} of the {lang} dictionary's "
            f"pieces, such as {foreign[0]!r}; name the file that split this text, and if there "
            "are two, the source's first"
        )


def _sample(corpus: BinaryFolder, lang: str) -> SplitSentences:
    """Held-out text comes first, since training text may have been split with dropout."""
    splits = [split for split in ("valid", "test", "train") if corpus.parts(split, lang)]
    sample = corpus.sample(splits[0], lang, _SAMPLE_SENTENCES) if splits else []
    return [pieces for pieces in sample if pieces and UNKNOWN not in pieces]


def _with_words(
    settings: Settings,
    scratch: Path,
    samples: Mapping[str, SplitSentences],
    tokenizer: str | None,
    lowercase: bool | None,
) -> Settings:
    """Whatever the user left unsaid about tokenising is read from the data."""
    sentences = {
        lang: list(map(settings.segmenter_for(scratch, lang).join, sample))
        for lang, sample in samples.items()
    }
    pieces = [
        piece.removesuffix(MARKER).removeprefix(WORD_START)
        for lang in settings.langs
        for piece in _pieces(scratch, lang)
    ]
    pieces += [word for each in sentences.values() for words in each for word in words]
    moses = replace(
        settings,
        tokenizer="moses",
        moses_escapes=any(map(_MOSES_ESCAPE.match, pieces)),
        moses_hyphens="@-@" in pieces,
    )
    if tokenizer is None and not any(sentences.values()):
        raise UsageError("no binarised text shows how words were split; give --tokenizer")
    if tokenizer is None:
        shares = [_moses_like(moses, lang, each) for lang, each in sentences.items() if each]
        tokenizer = "moses" if min(shares) >= _LEAST_MOSES_LIKE else "none"
    if lowercase is None:
        lowercase = "".join(pieces).islower()
    settings = replace(moses if tokenizer == "moses" else settings, lowercase=lowercase)
    logger.info(
        f"new text is treated as by --tokenizer {tokenizer} --{'' if lowercase else 'no-'}lowercase"
        + ", with Moses's escapes" * settings.moses_escapes
        + ", with @-@ for hyphens" * settings.moses_hyphens
        + "; adopt again with other flags if that is wrong"
    )
    return settings


def _moses_like(moses: Settings, lang: str, sentences: SplitSentences) -> float:
    """The share of the sentences that Moses would split no further."""
    tokenizer = moses.tokenizer_for(lang)
    return sum(
        words in map(tokenizer.split, (tokenizer.join_for_splitting(words), " ".join(words)))
        for words in sentences
    ) / len(sentences)


def _report_reproduction(scratch: Path, samples: Mapping[str, SplitSentences]) -> None:
    for lang, sample in samples.items():
        if sample:
            codec = Codec(scratch, lang)
            same = sum(codec.encode(codec.original(line)) == line for line in map(" ".join, sample))
            finding = f"{lang}: {same} of {len(sample)} sentences get their own pieces again"
            if same < _LEAST_REPRODUCED * len(sample):
                logger.warning(
                    f"warning: {finding}, so new text may be split unlike the training text; "
                    "check the subwords, --tokenizer and --lowercase"
                )
            else:
                logger.info(finding)
