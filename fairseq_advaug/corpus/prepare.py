"""Raw parallel text to a binarised folder: check, tokenise, filter, learn subwords, binarise."""

import contextlib
import logging
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from pathlib import Path

from fairseq_advaug.common.files import new_folder, require_unused
from fairseq_advaug.common.lines import progress, write_lines
from fairseq_advaug.corpus.binary import part_name
from fairseq_advaug.corpus.checks import Inspection, inspect
from fairseq_advaug.corpus.findings import Screening
from fairseq_advaug.corpus.inheritance import check_inheritance, inherit
from fairseq_advaug.corpus.monolingual import PAIRS_TO_KNOW_A_LANGUAGE, Monolingual
from fairseq_advaug.corpus.overlap import Overlap
from fairseq_advaug.corpus.record import DAMAGED, HELD_OUT, Record, Settings, causes, split_entry
from fairseq_advaug.corpus.tokenising import tokenised
from fairseq_advaug.corpus.vocabularies import learn_vocabularies, words_file, write_pieces
from fairseq_advaug.corpus.with_pretrained import Original, report_changes
from fairseq_advaug.errors import UsageError
from fairseq_advaug.readers import find_text, refuse_idle_flags
from fairseq_advaug.readers.base import FileOptions, Pair, ParallelText
from fairseq_advaug.text.languages import require_bleu_tokenizer

logger = logging.getLogger(__name__)


def prepare(
    settings: Settings,
    destdir: Path,
    trainpref: str,
    validprefs: Sequence[str] = (),
    testprefs: Sequence[str] = (),
    workers: int = 1,
    options: FileOptions | None = None,
    like: Path | None = None,
    screening: Screening | None = None,
    monolingual: Mapping[str, Sequence[Path]] | None = None,
) -> None:
    """With `like`, the settings are to start from `inherited_settings(like)`.

    `monolingual` has files of further text by their language, which only the vocabulary sees.
    """
    options, screening = options or FileOptions(), screening or Screening()
    if monolingual and (like or settings.pretrained):
        raise UsageError("--monolingual has no effect, as the subwords are given; leave it out")
    if workers < 1:
        raise UsageError("--workers must be 1 or more")
    require_unused(destdir)
    if like:
        check_inheritance(like, settings)
    # Every file is checked before the slow work starts.
    prefixes = {"train": [trainpref], "valid": validprefs, "test": testprefs}
    texts = {
        part_name(kind, index): find_text(prefix, f"--{kind}pref", settings.langs, options)
        for kind, listed in prefixes.items()
        for index, prefix in enumerate(listed)
    }
    refuse_idle_flags(list(texts.values()), options)
    inspection = inspect(texts, screening)
    held_out = {name: text for name, text in texts.items() if name != "train"}
    overlap = Overlap(held_out, screening, like, settings.langs)
    original = Original(settings) if settings.pretrained and not like else None
    _warn_of_later_trouble(settings, held_out)

    with new_folder(destdir) as (folder, scratch):
        record = Record(settings, findings=inspection.findings)
        for name, text in texts.items():
            dropped = _write_words(name, text, settings, scratch, workers, inspection, overlap)
            record.splits[name] = split_entry(text.files, text.size - dropped.total(), dropped)
        overlap.save(folder)
        for name, text in held_out.items():
            record.splits[name]["in_training"] = overlap.report(name)
            write_references(name, text.pairs(), settings, folder)
        if like:
            inherit(like, settings, folder)
        elif original:
            original.write(scratch, folder)
        else:
            pairs = _sample(texts["train"], inspection) if monolingual else []
            further = [
                Monolingual(files, lang, settings, pairs, overlap.lines())
                for lang, files in (monolingual or {}).items()
            ]
            learn_vocabularies(settings, scratch, folder, further)
        for name, text in texts.items():
            write_pieces(name, text, settings, scratch, folder, workers)
        if settings.pretrained:
            report_changes(texts, settings, scratch, folder)
        record.save(folder)
    logger.info(f"Wrote {destdir}")


def _sample(train: ParallelText, inspection: Inspection) -> list[Pair]:
    step = -(-train.size // PAIRS_TO_KNOW_A_LANGUAGE)
    return list(islice(inspection.sound_pairs(train), 0, None, step))


def _warn_of_later_trouble(settings: Settings, held_out: Mapping[str, ParallelText]) -> None:
    try:
        require_bleu_tokenizer(settings.target_lang)
    except UsageError as error:
        logger.warning(f"warning: {error} before you evaluate")
    if any("-" in lang for lang in settings.langs):
        logger.info(
            "fairseq cannot read a name with a hyphen from the files' names, so give its commands "
            f"-s {settings.source_lang} -t {settings.target_lang}"
        )
    # No filter drops such pairs from a held-out set, though a sheet often has unfinished rows.
    for name, text in held_out.items():
        places = [
            text.place(pair.index(""), number)
            for number, pair in enumerate(text.pairs(), start=1)
            if any(pair) and not all(pair)
        ]
        if places:
            logger.warning(
                f"warning: {name}: {len(places):,} of {text.size:,} pairs lack a side, "
                f"which lowers scores; see {places[0]}"
            )


def _write_words(
    split: str,
    text: ParallelText,
    settings: Settings,
    scratch: Path,
    workers: int,
    inspection: Inspection,
    overlap: Overlap,
) -> Counter[str]:
    """Returns how many pairs it dropped, by cause."""
    dropped: Counter[str] = Counter()
    restored: Counter[tuple[str, bool]] = Counter()
    with contextlib.ExitStack() as stack:
        pairs = stack.enter_context(contextlib.closing(tokenised(text, settings, workers)))
        paths = (words_file(scratch, split, lang) for lang in settings.langs)
        outputs = [stack.enter_context(path.open("w", encoding="utf-8")) for path in paths]
        for number, each in enumerate(progress(pairs, f"tokenising {split}", text.size), start=1):
            restored.update(zip(settings.langs, each.restored, strict=False))
            # A score on a filtered test set could be compared with no other.
            if split == "train":
                is_damaged = number in inspection.dropped
                cause = DAMAGED if is_damaged else settings.rejecting_flag(each.words)
                if cause or not overlap.admit(each.keys):
                    dropped[cause or HELD_OUT] += 1
                    continue
            for words, output in zip(each.words, outputs, strict=True):
                output.write(" ".join(words) + "\n")
    if dropped.total() == text.size:
        remedy = (
            "give other validation and test text, or --keep-split to test on what is trained on"
            if dropped[HELD_OUT]
            else "check that the files hold one sentence a line, or loosen the filter"
        )
        raise UsageError(f"every pair of {text.files[0]} was dropped ({causes(dropped)}); {remedy}")
    logger.info(f"{split}: kept {text.size - dropped.total():,} pairs, dropped {causes(dropped)}")
    if dropped[HELD_OUT]:
        logger.warning(
            f"warning: {dropped[HELD_OUT]:,} training pairs share a sentence with validation or "
            "test text, and are left out; --keep-split keeps a published split as it is"
        )
    for lang in settings.langs:
        if lost := restored[lang, False]:
            checked = lost + restored[lang, True]
            logger.warning(
                f"warning: {split}.{lang}: Moses cannot restore {lost / checked:.1%} of the "
                f"lines ({lost:,} of {checked:,} checked); the default tokeniser restores all"
            )
    return dropped


def write_references(name: str, pairs: Iterable[Pair], settings: Settings, folder: Path) -> None:
    """As given, and in the words of tokenised BLEU."""
    pairs = list(pairs)
    for side, lang in enumerate(settings.langs):
        split = settings.tokenizer_for(lang).split
        write_lines(folder / f"{name}.raw.{lang}", (pair[side] for pair in pairs))
        write_lines(folder / f"{name}.tok.{lang}", (" ".join(split(pair[side])) for pair in pairs))
