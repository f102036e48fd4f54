"""`prepare --like`: the subwords and dictionaries of another prepared folder, or of a bundle."""

import logging
import shutil
from dataclasses import replace
from pathlib import Path

from fairseq_advaug.corpus.record import OF_PRETRAINED, Record, Settings, text_files
from fairseq_advaug.errors import UsageError
from fairseq_advaug.pretrained.description import DESCRIPTION_NAME
from fairseq_advaug.text.languages import language_code

logger = logging.getLogger(__name__)

# What the pieces' meaning depends on. The languages' names and the filters are free to differ.
INHERITED = (
    *("tokenizer", "lowercase", "bpe_merges", "sentencepiece", "joined_dictionary"),
    *("interpret_langs", "moses_escapes", "moses_hyphens", "inline_casing"),
    *("pretrained", *OF_PRETRAINED),
)


def inherited_settings(like: Path) -> Settings:
    """With the default filters. A piece that the dictionary lacks is split further."""
    theirs = Record.load(like).settings
    return replace(
        Settings(*theirs.langs),
        **{name: getattr(theirs, name) for name in INHERITED},
        fallback="bytes" if theirs.fallback == "bytes" else "characters",
    )


def check_inheritance(like: Path, settings: Settings) -> None:
    theirs = inherited_settings(like)
    names = [name for name in INHERITED if getattr(theirs, name) != getattr(settings, name)]
    if (theirs.fallback == "bytes") != (settings.fallback == "bytes"):
        names.append("fallback")
    if names:
        raise UsageError(
            f"--like {like} settles --{names[0].replace('_', '-')} "
            f"({getattr(theirs, names[0])}); leave that flag out"
        )
    if theirs.pretrained and theirs.langs != settings.langs:
        raise UsageError(
            f"--like {like} has the tags and prefix for {' to '.join(theirs.langs)}; leave out -s "
            "and -t, or export its model for transformers and name that with --pretrained"
        )
    for file in text_files(like):
        if not file.is_file():
            raise UsageError(f"--like {like} lacks {file.name}; copy the folder again, whole")


def inherit(like: Path, settings: Settings, folder: Path) -> None:
    theirs = Record.load(like).settings
    if theirs.pretrained:
        shutil.copyfile(like / DESCRIPTION_NAME, folder / DESCRIPTION_NAME)
    for lang, donor in zip(settings.langs, _donors(settings.langs, theirs.langs), strict=True):
        shutil.copyfile(like / f"dict.{donor}.txt", folder / f"dict.{lang}.txt")
        shutil.copyfile(theirs.subword_model(like, donor), settings.subword_model(folder, lang))
        logger.info(f"{lang}: the subwords and dictionary are those of {donor} in {like}")


def _donors(ours: tuple[str, str], theirs: tuple[str, str]) -> tuple[str, str]:
    """Side for side, unless the languages show that the direction is turned round."""

    def likeness(order: tuple[str, str]) -> int:
        pairs = zip(ours, order, strict=True)
        return sum((a == b) + (language_code(a) == language_code(b)) for a, b in pairs)

    return max(theirs, theirs[::-1], key=likeness)
