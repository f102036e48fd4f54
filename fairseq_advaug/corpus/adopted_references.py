"""The text of an adopted folder's validation and test sets: the user's own, or else decoded."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from fairseq_advaug.common.outputs import is_written_by
from fairseq_advaug.corpus.binary import BinaryFolder, part_name
from fairseq_advaug.corpus.codec import Codec
from fairseq_advaug.corpus.prepare import write_references
from fairseq_advaug.corpus.record import Record, Settings, split_entry
from fairseq_advaug.errors import UsageError
from fairseq_advaug.readers import find_text
from fairseq_advaug.readers.base import FileOptions, Pair, ParallelText
from fairseq_advaug.readers.plain import TwoFiles

logger = logging.getLogger(__name__)

WRITER = "adopt"
UNKNOWN = "<unk>"
_MOST_ALREADY_SPLIT = 0.05


def write_all_references(
    corpus: BinaryFolder,
    settings: Settings,
    prefixes: Mapping[str, Sequence[str]],
    earlier: Record | None,
    scratch: Path,
) -> dict[str, dict[str, Any]]:
    """Write the text of each held-out split, and return the record's entries of all splits."""
    entries = {}
    for kind in ("train", "valid", "test"):
        parts, given = corpus.parts(kind, corpus.source_lang), prefixes.get(kind, ())
        flag = f"--{kind}pref"
        if len(given) > len(parts):
            raise UsageError(f"{flag} names more sets than {corpus.path} has ({len(parts)})")
        for index in range(len(parts)):
            name = part_name(kind, index)
            size = len(corpus.dataset(name, corpus.source_lang))
            text: ParallelText | None
            if index < len(given):
                text = find_text(given[index], flag, corpus.langs, FileOptions())
            else:
                text = _users_references(corpus, name, earlier)
            entries[name] = split_entry(text.files if text else (), size, {})
            if text:
                if text.size != size:
                    raise UsageError(
                        f"{text.files[0]} has {text.size:,} pairs, and the binarised {name} has "
                        f"{size:,}; name the raw text of that split with {flag}"
                    )
                _check_raw_text(text, corpus, name, scratch)
                write_references(name, text.pairs(), settings, scratch)
                for raw in _raw_files(corpus, name):
                    if raw.exists() and any(map(raw.samefile, text.files)):
                        (scratch / raw.name).unlink()  # It is in its place, and stays the user's.
            elif kind != "train" and len(corpus.parts(kind, corpus.target_lang)) > index:
                write_references(name, _decoded(corpus, name, scratch), settings, scratch)
                logger.warning(
                    f"warning: {name}.raw.* are decoded from the binarised text, with \ufffd for "
                    f"<unk>; for scores that others can compare, give the raw text as {flag}"
                )
    return entries


def _raw_files(corpus: BinaryFolder, split: str) -> list[Path]:
    return [corpus.path / f"{split}.raw.{lang}" for lang in corpus.langs]


def _users_references(
    corpus: BinaryFolder, split: str, earlier: Record | None
) -> ParallelText | None:
    """Those of an earlier adoption, unless it decoded them and nobody has corrected them since."""
    files = _raw_files(corpus, split)
    if not earlier or not all(file.is_file() for file in files):
        return None
    was_given = earlier.splits.get(split, {}).get("files")
    if not was_given and all(is_written_by(file, WRITER) for file in files):
        return None
    return TwoFiles(files, corpus.langs, FileOptions())


def _check_raw_text(text: ParallelText, corpus: BinaryFolder, split: str, scratch: Path) -> None:
    """fairseq-preprocess has flags of the same names, which take text that is split already."""
    for side, lang in enumerate(corpus.langs):
        if not corpus.parts(split, lang):
            continue
        codec = Codec(scratch, lang)
        known = same = already_split = 0
        for pair, pieces in zip(text.pairs(), corpus.pieces(split, lang), strict=True):
            if UNKNOWN not in pieces:
                known, line = known + 1, " ".join(pieces)
                if codec.encode(pair[side]) == line:
                    same += 1
                elif pair[side].split() in (pieces, codec.words(line)):
                    already_split += 1
        if already_split > _MOST_ALREADY_SPLIT * known:
            raise UsageError(
                f"{text.file_of(side)}: the {lang} text has subwords or Moses's escapes "
                "already; name the text as it was before them, or leave the flag out"
            )
        if 2 * same < known:
            logger.warning(
                f"warning: {text.file_of(side)}: only {same:,} of {known:,} {lang} sentences give "
                f"the pieces of the binarised {split}; check that this is its text, --tokenizer "
                "and --lowercase"
            )


def _decoded(corpus: BinaryFolder, split: str, scratch: Path) -> Iterator[Pair]:
    def side(lang: str) -> Iterator[str]:
        codec = Codec(scratch, lang)
        for pieces in corpus.pieces(split, lang):
            # A model's own <unk> must not count as a match.
            yield codec.original(" ".join("\ufffd" if x == UNKNOWN else x for x in pieces))

    return zip(side(corpus.source_lang), side(corpus.target_lang), strict=True)
