"""Raw parallel text to a binarised folder. Only word counts are held in memory."""

import contextlib
import logging
import signal
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from multiprocessing.pool import Pool
from pathlib import Path

from fairseq.data import Dictionary

from fairseq_advaug.corpus.binary import BinaryFolder, binarise, part_name
from fairseq_advaug.corpus.folders import new_folder, require_unused
from fairseq_advaug.corpus.lines import count_aligned, progress, read_lines, write_lines
from fairseq_advaug.corpus.record import Record, Settings
from fairseq_advaug.corpus.subwords import Segmenter, learn_codes, learn_unigrams
from fairseq_advaug.errors import UsageError

logger = logging.getLogger(__name__)
_STOP_SIGNALS = {signal.SIGINT, signal.SIGTERM}

# fairseq's default of 1024 positions, less the end-of-sentence symbol.
MAX_PIECES = 1023

WordPair = list[list[str]]


@dataclass(frozen=True)
class _Split:
    name: str
    files: dict[str, Path]
    lines: int

    def read(self, lang: str) -> Iterator[str]:
        return islice(read_lines(self.files[lang]), self.lines)


def prepare(
    settings: Settings,
    destdir: Path,
    trainpref: str,
    validprefs: Sequence[str] = (),
    testprefs: Sequence[str] = (),
    workers: int = 1,
) -> Record:
    if workers < 1:
        raise UsageError("--workers must be 1 or more")
    require_unused(destdir)
    # Every file is checked before the slow work starts.
    splits = [
        _check_split(kind, index, prefix, settings)
        for kind, prefixes in (("train", [trainpref]), ("valid", validprefs), ("test", testprefs))
        for index, prefix in enumerate(prefixes)
    ]
    record = Record(settings)
    with new_folder(destdir) as (folder, scratch):
        for split in splits:
            dropped = _tokenise(split, settings, scratch, workers)
            record.splits[split.name] = {
                "files": [str(file) for file in split.files.values()],
                "pairs": split.lines - dropped.total(),
                "dropped": dict(dropped),
            }
        _learn_subwords(settings, scratch, folder)
        dictionaries = _segment(splits, settings, scratch, folder)
        binary = BinaryFolder(folder, *settings.langs)
        for lang, dictionary in dictionaries.items():
            dictionary.save(str(binary.dictionary(lang)))
            logger.info(f"{lang}: {len(dictionary):,} symbols in the dictionary")
            for split in splits:
                pieces = scratch / f"{split.name}.bpe.{lang}"
                summary = binarise(pieces, dictionary, binary.prefix(split.name, lang), workers)
                logger.info(
                    f"{split.name}.{lang}: {summary.num_tok:,} tokens, "
                    f"{summary.num_replaced:,} of them unknown"
                )
        for split in splits[1:]:
            _keep_references(split, scratch, folder)
        record.save(folder)
    logger.info(f"Wrote {destdir}")
    return record


def _check_split(kind: str, index: int, prefix: str, settings: Settings) -> _Split:
    files = {lang: Path(f"{prefix}.{lang}") for lang in settings.langs}
    for file in files.values():
        if not file.is_file():
            raise UsageError(
                f"{file} not found; --{kind}pref is the path of both files without "
                f"'.{settings.source_lang}' or '.{settings.target_lang}'"
            )
    source, target = files.values()
    count = count_aligned([source, target])
    if count == 0:
        raise UsageError(f"{source} and {target} are empty; give --{kind}pref files with text")
    return _Split(part_name(kind, index), files, count)


def _split_pair(settings: Settings, pair: tuple[str, ...]) -> WordPair:
    sides = zip(settings.langs, pair, strict=True)
    return [settings.tokenizer_for(lang).split(sentence) for lang, sentence in sides]


def _leave_signals_to_parent() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, _STOP_SIGNALS)


@contextlib.contextmanager
def _pool(workers: int) -> Iterator[Pool]:
    # A signal that reaches a new worker before it has set its handlers can be lost, and the pool
    # then waits for it for ever. Workers inherit the mask, which holds the signal until then.
    with contextlib.ExitStack() as stack:
        previous = signal.pthread_sigmask(signal.SIG_BLOCK, _STOP_SIGNALS)
        try:
            pool = stack.enter_context(Pool(workers, _leave_signals_to_parent))
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, previous)
        yield pool


@contextlib.contextmanager
def _word_pairs(split: _Split, settings: Settings, workers: int) -> Iterator[Iterator[WordPair]]:
    pairs = zip(*map(split.read, split.files), strict=True)
    if workers == 1:
        yield map(partial(_split_pair, settings), pairs)
    else:
        with _pool(workers) as pool:
            yield pool.imap(partial(_split_pair, settings), pairs, chunksize=500)


def _rejecting_flag(pair: WordPair, settings: Settings) -> str | None:
    shorter, longer = sorted(map(len, pair))
    if shorter < settings.min_length:
        return "--min-length"
    if longer > settings.max_length:
        return "--max-length"
    if settings.max_ratio is not None and longer > settings.max_ratio * shorter:
        return "--max-ratio"
    return None


def _tokenise(split: _Split, settings: Settings, scratch: Path, workers: int) -> Counter[str]:
    """Write the split's words, and count the pairs that each length filter dropped."""
    dropped: Counter[str] = Counter()
    with contextlib.ExitStack() as stack:
        pairs = stack.enter_context(_word_pairs(split, settings, workers))
        outputs = [
            stack.enter_context(path.open("w", encoding="utf-8", newline="\n"))
            for path in (scratch / f"{split.name}.tok.{lang}" for lang in settings.langs)
        ]
        for pair in progress(pairs, f"tokenising {split.name}", split.lines):
            # A score on a filtered test set could be compared with no other.
            if split.name == "train" and (flag := _rejecting_flag(pair, settings)):
                dropped[flag] += 1
                continue
            for words, output in zip(pair, outputs, strict=True):
                output.write(" ".join(words) + "\n")
    kept = split.lines - dropped.total()
    reasons = ", ".join(f"{count:,} by {flag}" for flag, count in sorted(dropped.items()))
    if kept == 0:
        raise UsageError(
            f"every pair of {split.files[settings.source_lang]} was dropped ({reasons}); "
            "check that the files hold one sentence a line, or loosen the filter"
        )
    logger.info(f"{split.name}: kept {kept:,} pairs, dropped {reasons or 'none'}")
    return dropped


def _vocabulary_groups(settings: Settings) -> list[tuple[str, ...]]:
    return [settings.langs] if settings.joined_dictionary else [(lang,) for lang in settings.langs]


def _learn_subwords(settings: Settings, scratch: Path, folder: Path) -> None:
    for langs in _vocabulary_groups(settings):
        logger.info(f"{'+'.join(langs)}: learning subwords")
        lines = (
            line
            for lang in langs
            for line in progress(read_lines(scratch / f"train.tok.{lang}"), f"reading {lang}")
        )
        if settings.sentencepiece:
            model = learn_unigrams(lines, settings.sentencepiece)
        else:
            counts = Counter(word for line in lines for word in line.split())
            model = learn_codes(counts, settings.bpe_merges).encode()
        for lang in langs:
            settings.subword_model(folder, lang).write_bytes(model)


def _segment(
    splits: list[_Split], settings: Settings, scratch: Path, folder: Path
) -> dict[str, Dictionary]:
    """Write every split's pieces, and return each language's dictionary of training pieces."""
    dictionaries = {}
    for langs in _vocabulary_groups(settings):
        dictionary = Dictionary()
        for lang in langs:
            segmenter = settings.segmenter_for(folder, lang)
            for split in splits:
                counts = _segment_file(split, lang, segmenter, scratch)
                if split.name == "train":
                    for piece, count in counts.items():
                        dictionary.add_symbol(piece, count)
            dictionaries[lang] = dictionary
        dictionary.finalize()
    return dictionaries


def _segment_file(split: _Split, lang: str, segmenter: Segmenter, scratch: Path) -> Counter[str]:
    counts: Counter[str] = Counter()
    lines = progress(
        read_lines(scratch / f"{split.name}.tok.{lang}"), f"splitting {split.name}.{lang}"
    )
    with (scratch / f"{split.name}.bpe.{lang}").open("w", encoding="utf-8") as output:
        for number, line in enumerate(lines, start=1):
            pieces = segmenter.split(line.split())
            counts.update(pieces)
            output.write(" ".join(pieces) + "\n")
            if split.name != "train" and len(pieces) > MAX_PIECES:
                logger.warning(
                    f"warning: {split.files[lang]}, line {number}: {len(pieces):,} pieces, more "
                    f"than fairseq's default {MAX_PIECES:,}; split the line, or raise "
                    "--max-source-positions and --max-target-positions"
                )
    return counts


def _keep_references(split: _Split, scratch: Path, folder: Path) -> None:
    """The binarised references will not do for BLEU: their unknown pieces are gone."""
    for lang in split.files:
        tokenised = f"{split.name}.tok.{lang}"
        (scratch / tokenised).rename(folder / tokenised)
        write_lines(folder / f"{split.name}.raw.{lang}", split.read(lang))
