"""Raw parallel text to a binarised folder. Memory holds word counts and held-out sentences."""

import contextlib
import logging
import signal
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from multiprocessing.pool import Pool
from pathlib import Path
from typing import NamedTuple, TextIO

from fairseq_advaug.common.files import new_folder, require_unused
from fairseq_advaug.common.lines import EncodingError, progress
from fairseq_advaug.corpus.binary import part_name
from fairseq_advaug.corpus.inheritance import check_inheritance, inherit
from fairseq_advaug.corpus.record import Record, Settings
from fairseq_advaug.corpus.vocabularies import MAX_PIECES as MAX_PIECES
from fairseq_advaug.corpus.vocabularies import learn_vocabularies, words_file, write_pieces
from fairseq_advaug.corpus.with_pretrained import Original, report_changes
from fairseq_advaug.errors import UsageError
from fairseq_advaug.readers import find_text, refuse_idle_flags
from fairseq_advaug.readers.base import FileOptions, Pair, ParallelText
from fairseq_advaug.text.languages import length_in_words, require_bleu_tokenizer

logger = logging.getLogger(__name__)
_STOP_SIGNALS = {signal.SIGINT, signal.SIGTERM}
_PAIRS_A_TASK = 500
_MOST_CHECKED_PAIRS = 10_000  # For the share that Moses cannot restore, which is slow to find.
_MOST_EXAMPLES = 5

WordPair = list[list[str]]


@dataclass
class _Split:
    name: str
    text: ParallelText
    lines: int
    dropped: Counter[str] = field(default_factory=Counter)


class _Tokenised(NamedTuple):
    pair: Pair
    words: WordPair
    restored: list[bool]  # For each side, whether its words join to the sentence again, if checked.


def prepare(
    settings: Settings,
    destdir: Path,
    trainpref: str,
    validprefs: Sequence[str] = (),
    testprefs: Sequence[str] = (),
    workers: int = 1,
    layout: FileOptions | None = None,
    like: Path | None = None,
) -> Record:
    """With `like`, the settings are to start from `inherited_settings(like)`."""
    if workers < 1:
        raise UsageError("--workers must be 1 or more")
    require_unused(destdir)
    if like:
        check_inheritance(like, settings)
    prefixes = {"train": [trainpref], "valid": validprefs, "test": testprefs}
    # Every file is checked before the slow work starts.
    splits = _check_splits(prefixes, settings, layout or FileOptions())
    original = Original(settings) if settings.pretrained and not like else None
    _warn_of_later_trouble(settings)
    with new_folder(destdir) as (folder, scratch):
        overlap = _Overlap(splits[1:])
        for split in splits:
            _tokenise(split, settings, scratch, workers, overlap)
        record = Record(settings, {split.name: _entry(split) for split in splits})
        for split in splits[1:]:
            record.splits[split.name]["in_training"] = overlap.report(split)
            _warn_of_empty_sides(split)
            write_references(split.name, split.text.pairs(), settings, folder)
        if like:
            inherit(like, settings, folder)
        elif original:
            original.write(scratch, folder)
        else:
            learn_vocabularies(settings, scratch, folder)
        for split in splits:
            write_pieces(split.name, split.text, settings, scratch, folder, workers)
        if settings.pretrained:
            report_changes(list(record.splits), settings, scratch, folder)
        record.save(folder)
    logger.info(f"Wrote {destdir}")
    return record


def _check_splits(
    prefixes: dict[str, Sequence[str]], settings: Settings, layout: FileOptions
) -> list[_Split]:
    texts = {
        part_name(kind, index): find_text(prefix, f"--{kind}pref", settings.langs, layout)
        for kind, listed in prefixes.items()
        for index, prefix in enumerate(listed)
    }
    refuse_idle_flags(list(texts.values()), layout)
    return [_Split(name, text, _count_pairs(text)) for name, text in texts.items()]


def _count_pairs(text: ParallelText) -> int:
    try:
        count = sum(1 for _ in text.pairs())
    except EncodingError as error:
        raise UsageError(f"{error}; or name its encoding, as in --encoding utf-16") from None
    if count == 0:
        verb = "are" if len(text.files) > 1 else "is"
        raise UsageError(f"{' and '.join(map(str, text.files))} {verb} empty; name some pairs")
    for cause, skipped in text.skipped.items():
        logger.warning(f"warning: {text.files[0]}: skipped {cause}: {skipped:,}")
    return count


def _warn_of_later_trouble(settings: Settings) -> None:
    try:
        require_bleu_tokenizer(settings.target_lang)
    except UsageError as error:
        logger.warning(f"warning: {error} before you evaluate")
    if any("-" in lang for lang in settings.langs):
        logger.info(
            "fairseq cannot read a name with a hyphen from the files' names, so give its commands "
            f"-s {settings.source_lang} -t {settings.target_lang}"
        )


def _warn_of_empty_sides(split: _Split) -> None:
    """No filter drops such pairs from a held-out set, though a sheet often has unfinished rows."""
    places = [
        split.text.place(pair.index(""), number)
        for number, pair in enumerate(split.text.pairs(), start=1)
        if any(pair) and not all(pair)
    ]
    if places:
        logger.warning(
            f"warning: {split.name}: {len(places):,} of {split.lines:,} pairs lack a side, "
            f"which lowers scores; see {places[0]}"
        )


def _entry(split: _Split) -> dict[str, object]:
    return {
        "files": [str(file) for file in split.text.files],
        "pairs": split.lines - split.dropped.total(),
        "dropped": dict(split.dropped),
    }


class _Overlap:
    """Finds the held-out source sentences that a training pair has too, whatever their case."""

    def __init__(self, held_out: Sequence[_Split]) -> None:
        self._unseen: dict[str, list[tuple[str, int]]] = defaultdict(list)
        self._seen: dict[str, list[int]] = defaultdict(list)
        for split in held_out:
            for number, (source, _) in enumerate(split.text.pairs(), start=1):
                if source:
                    self._unseen[source.casefold()].append((split.name, number))

    def train_on(self, source: str) -> None:
        for name, number in self._unseen.pop(source.casefold(), ()):
            self._seen[name].append(number)

    def report(self, split: _Split) -> int:
        if numbers := sorted(self._seen[split.name]):
            further = "".join(f", {number}" for number in numbers[1:_MOST_EXAMPLES])
            logger.warning(
                f"warning: {split.name}: {len(numbers):,} of {split.lines:,} source sentences "
                f"({len(numbers) / split.lines:.1%}) also occur in training, which flatters "
                f"scores; see {split.text.place(0, numbers[0])}{further}"
            )
        return len(numbers)


def _split_pair(settings: Settings, stride: int, numbered: tuple[int, Pair]) -> _Tokenised:
    index, pair = numbered
    tokenised = _Tokenised(pair, [], [])
    for lang, sentence in zip(settings.langs, pair, strict=True):
        tokenizer = settings.tokenizer_for(lang)
        tokenised.words.append(words := tokenizer.model_words(sentence))
        if settings.tokenizer == "moses" and index % stride == 0:
            lowered = unicodedata.normalize("NFC", sentence.lower())
            wanted = lowered if settings.lowercase else sentence
            tokenised.restored.append(tokenizer.sentence(words) == wanted)
    return tokenised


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


def _tokenised(
    split: _Split, settings: Settings, workers: int
) -> Generator[_Tokenised, None, None]:
    tokenise = partial(_split_pair, settings, -(-split.lines // _MOST_CHECKED_PAIRS))
    pairs = enumerate(split.text.pairs())
    if workers == 1:
        yield from map(tokenise, pairs)
        return
    with _pool(workers) as pool:
        # In blocks, or the pool's results would pile up whenever writing them is the slower part.
        while block := list(islice(pairs, 8 * workers * _PAIRS_A_TASK)):
            yield from pool.imap(tokenise, block, _PAIRS_A_TASK)


def _rejecting_flag(pair: WordPair, settings: Settings) -> str | None:
    shorter, longer = sorted(map(length_in_words, pair))
    if shorter < settings.min_length:
        return "--min-length"
    if longer > settings.max_length:
        return "--max-length"
    if settings.max_ratio is not None and longer > settings.max_ratio * shorter:
        return "--max-ratio"
    return None


def _open_all(stack: contextlib.ExitStack, paths: Sequence[Path]) -> list[TextIO]:
    return [stack.enter_context(path.open("w", encoding="utf-8", newline="\n")) for path in paths]


def _tokenise(
    split: _Split, settings: Settings, scratch: Path, workers: int, overlap: _Overlap
) -> None:
    """Write the split's words, and count the pairs that each length filter drops."""
    restored: Counter[tuple[str, bool]] = Counter()
    with contextlib.ExitStack() as stack:
        pairs = stack.enter_context(contextlib.closing(_tokenised(split, settings, workers)))
        outputs = _open_all(
            stack, [words_file(scratch, split.name, each) for each in settings.langs]
        )
        for each in progress(pairs, f"tokenising {split.name}", split.lines):
            restored.update(zip(settings.langs, each.restored, strict=False))
            # A score on a filtered test set could be compared with no other.
            if split.name == "train":
                if flag := _rejecting_flag(each.words, settings):
                    split.dropped[flag] += 1
                    continue
                overlap.train_on(each.pair[0])
            for words, output in zip(each.words, outputs, strict=True):
                output.write(" ".join(words) + "\n")
    kept = split.lines - split.dropped.total()
    reasons = ", ".join(f"{count:,} by {flag}" for flag, count in sorted(split.dropped.items()))
    if kept == 0:
        raise UsageError(
            f"every pair of {split.text.files[0]} was dropped ({reasons}); "
            "check that the files hold one sentence a line, or loosen the filter"
        )
    logger.info(f"{split.name}: kept {kept:,} pairs, dropped {reasons or 'none'}")
    for lang in settings.langs:
        if lost := restored[lang, False]:
            checked = lost + restored[lang, True]
            logger.warning(
                f"warning: {split.name}.{lang}: Moses cannot restore {lost / checked:.1%} of the "
                f"lines ({lost:,} of {checked:,} checked); the default tokeniser restores all"
            )


def write_references(name: str, pairs: Iterable[Pair], settings: Settings, folder: Path) -> None:
    """As given, and in the words of tokenised BLEU."""
    with contextlib.ExitStack() as stack:
        raws, toks = (
            _open_all(stack, [folder / f"{name}.{form}.{lang}" for lang in settings.langs])
            for form in ("raw", "tok")
        )
        for pair in pairs:
            for lang, sentence, raw, tok in zip(settings.langs, pair, raws, toks, strict=True):
                raw.write(f"{sentence}\n")
                tok.write(" ".join(settings.tokenizer_for(lang).split(sentence)) + "\n")
