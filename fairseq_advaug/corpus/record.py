"""What `prepare` did to a corpus, kept in its folder so that it can be done to new text.

An exported script reads it without torch, so whatever is about pretrained models is imported late.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from fairseq_advaug.common.versioned import Format
from fairseq_advaug.corpus.findings import Finding
from fairseq_advaug.errors import UsageError
from fairseq_advaug.text.casing import CasedSegmenter
from fairseq_advaug.text.dictionary import read_dictionary
from fairseq_advaug.text.languages import language_code, length_in_words
from fairseq_advaug.text.subwords import BPESegmenter, Segmenter, UnigramSegmenter
from fairseq_advaug.text.words import TOKENIZERS, Tokenizer

RECORD_NAME = "prepare.json"
TRAINED_ON_NAME = "trained-on.digests"
# Version 2 lacks `inline_casing`, and 3 the settings for a pretrained model.
_FORMAT = Format(4, remedy="run prepare again")
# Why a pair was dropped, besides the flags of the length filters.
DAMAGED, HELD_OUT = "damaged", "held out"
# What version 1 did, which had no settings for it.
_VERSION_1 = {"fallback": "none", "interpret_langs": False}
# What becomes of a piece that the dictionary lacks: smaller pieces down to bytes, smaller pieces
# down to the characters that it has, or <unk>.
FALLBACKS = ("bytes", "characters", "none")
_NAME_ON_THE_HUB = re.compile(r"\w[\w.-]*(/[\w.-]+)?")
OF_PRETRAINED = (
    "source_prefix",
    "source_related",
    "target_related",
    "trim_vocabulary",
    "trim_keep",
)


@dataclass(frozen=True)
class Settings:
    """The flags of `prepare` that shape its result."""

    source_lang: str
    target_lang: str
    tokenizer: str = "reversible"
    lowercase: bool = False
    bpe_merges: int = 10_000
    joined_dictionary: bool = False
    min_length: int = 1
    max_length: int = 250
    max_ratio: float | None = None
    sentencepiece: int = 0  # The size of its vocabulary, if it takes the place of BPE.
    fallback: str = "bytes"
    inline_casing: bool = False
    # No flag of `prepare` sets the rest. They describe older and adopted folders.
    interpret_langs: bool = True  # Whether the tokeniser treats `eng` as `en`.
    moses_escapes: bool = False
    moses_hyphens: bool = False
    # These have flags again. With a pretrained model, its own pieces are the subwords.
    pretrained: str | None = None
    source_prefix: str = ""
    source_related: str | None = None
    target_related: str | None = None
    trim_vocabulary: bool = False
    trim_keep: str | None = None

    def __post_init__(self) -> None:
        for name in OF_PRETRAINED:
            if getattr(self, name) and not self.pretrained:
                raise UsageError(f"--{name.replace('_', '-')} has no effect without --pretrained")
        if self.trim_keep and not self.trim_vocabulary:
            raise UsageError("--trim-keep has no effect without --trim-vocabulary")
        if self.source_lang == self.target_lang:
            raise UsageError(
                f"-s and -t are both '{self.source_lang}'; give each side its own name"
            )
        if self.tokenizer not in TOKENIZERS:
            raise UsageError(f"--tokenizer must be one of {', '.join(TOKENIZERS)}")
        if self.fallback not in FALLBACKS:
            raise UsageError(f"--fallback must be one of {', '.join(FALLBACKS)}")
        if self.tokenizer == "reversible" and self.fallback != "bytes":
            raise UsageError(f"--fallback {self.fallback} needs --tokenizer moses or none")
        if self.inline_casing and self.lowercase:
            raise UsageError("--inline-casing keeps the case that --lowercase discards; give one")
        if self.inline_casing and self.fallback == "none":
            raise UsageError("--inline-casing needs --fallback bytes or characters for its marks")
        if min(self.bpe_merges, self.sentencepiece) < 0:
            raise UsageError("--bpe-merges and --sentencepiece must be 0 or more")
        if not 0 <= self.min_length <= self.max_length:
            raise UsageError("--min-length must be from 0 up to --max-length")
        if self.max_ratio is not None and not self.max_ratio >= 1:
            raise UsageError("--max-ratio is longer side over shorter side, so must be 1 or more")

    @property
    def langs(self) -> tuple[str, str]:
        return self.source_lang, self.target_lang

    def rejecting_flag(self, words: Iterable[Sequence[str]]) -> str | None:
        """The length filter that drops a pair with these words on its two sides, if any does."""
        shorter, longer = sorted(map(length_in_words, words))
        if shorter < self.min_length:
            return "--min-length"
        if longer > self.max_length:
            return "--max-length"
        if self.max_ratio is not None and longer > self.max_ratio * shorter:
            return "--max-ratio"
        return None

    def tokenizer_for(self, lang: str) -> Tokenizer:
        code = language_code(lang) if self.interpret_langs else lang
        return Tokenizer(
            code, self.tokenizer, self.lowercase, self.moses_escapes, self.moses_hyphens
        )

    def subword_model(self, folder: Path, lang: str) -> Path:
        if self.pretrained:
            from fairseq_advaug.pretrained.pieces import ARCHIVE_NAME

            return folder / ARCHIVE_NAME
        return folder / (
            f"sentencepiece.{lang}.model" if self.sentencepiece else f"bpe.{lang}.codes"
        )

    def segmenter_for(self, folder: Path, lang: str, has_dictionary: bool = True) -> Segmenter:
        kind = UnigramSegmenter if self.sentencepiece else BPESegmenter
        respells = has_dictionary and self.fallback != "none"
        known = read_dictionary(folder, lang) if respells else None
        if self.pretrained:
            from fairseq_advaug.pretrained.pieces import PretrainedSegmenter

            return PretrainedSegmenter(folder, lang == self.target_lang, known)
        segmenter = kind(self.subword_model(folder, lang), known, self.fallback == "bytes")
        return CasedSegmenter(segmenter) if self.inline_casing else segmenter


def split_entry(files: Iterable[Path], pairs: int, dropped: Mapping[str, int]) -> dict[str, Any]:
    return {"files": list(map(str, files)), "pairs": pairs, "dropped": dict(dropped)}


def causes(dropped: Mapping[str, int]) -> str:
    """Such as "2 by --max-length, 5 as damaged"."""
    counts = sorted((cause, count) for cause, count in dropped.items() if count)
    return ", ".join(f"{n:,} {'by' if x[0] == '-' else 'as'} {x}" for x, n in counts) or "none"


@dataclass
class Record:
    settings: Settings
    splits: dict[str, dict[str, Any]] = field(default_factory=dict)  # Each a `split_entry`.
    adopted: bool = False  # Whether `adopt` wrote it, for a folder of fairseq-preprocess.
    findings: list[Finding] = field(default_factory=list)

    @property
    def left_out(self) -> int:
        """How many training pairs were dropped for sharing a sentence with held-out text."""
        return sum(entry.get("dropped", {}).get(HELD_OUT, 0) for entry in self.splits.values())

    def save(self, folder: Path) -> None:
        """With the names of files and not their paths, since it is handed on in bundles."""
        stored = asdict(self)
        for entry in stored["splits"].values():
            entry["files"] = [Path(file).name for file in entry.get("files", ())]
        if kept := self.settings.trim_keep:
            stored["settings"]["trim_keep"] = Path(kept).name
        if (model := self.settings.pretrained) and not _NAME_ON_THE_HUB.fullmatch(model):
            stored["settings"]["pretrained"] = Path(model).resolve().name
        _FORMAT.save(folder / RECORD_NAME, stored)

    @classmethod
    def load(cls, folder: Path) -> "Record":
        path = folder / RECORD_NAME
        if not path.is_file():
            raise UsageError(
                f"{path} not found, so how the text was tokenised is unknown; "
                "name a folder written by `fairseq-advaug prepare`, or first run "
                "`fairseq-advaug adopt` on one from fairseq-preprocess"
            )
        return _FORMAT.read(path, cls._from_stored)

    @classmethod
    def _from_stored(cls, stored: dict[str, Any], version: int) -> "Record":
        settings = Settings(**{**(_VERSION_1 if version == 1 else {}), **stored["settings"]})
        findings = [Finding(**each) for each in stored.get("findings", ())]
        return cls(settings, stored["splits"], stored.get("adopted", False), findings)


def text_files(folder: Path) -> list[Path]:
    """The files that encoding and decoding need. Another folder with copies of them will do."""
    settings = Record.load(folder).settings
    files = [
        folder / RECORD_NAME,
        *(folder / f"dict.{lang}.txt" for lang in settings.langs),
        *(settings.subword_model(folder, lang) for lang in settings.langs),
    ]
    if settings.pretrained:
        from fairseq_advaug.pretrained.description import DESCRIPTION_NAME

        files.append(folder / DESCRIPTION_NAME)
    return files
