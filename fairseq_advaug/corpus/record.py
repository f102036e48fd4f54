"""What `prepare` did to a corpus, kept in its folder so that it can be done to new text."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from fairseq_advaug.corpus.subwords import BPESegmenter, Segmenter, UnigramSegmenter
from fairseq_advaug.corpus.words import TOKENIZERS, Tokenizer
from fairseq_advaug.errors import UsageError

RECORD_NAME = "prepare.json"
FORMAT_VERSION = 1


@dataclass(frozen=True)
class Settings:
    """The flags of `prepare` that shape its result."""

    source_lang: str
    target_lang: str
    tokenizer: str = "moses"
    lowercase: bool = False
    bpe_merges: int = 10_000
    joined_dictionary: bool = False
    min_length: int = 1
    max_length: int = 250
    max_ratio: float | None = None
    sentencepiece: int = 0  # The size of its vocabulary, if it takes the place of BPE.

    def __post_init__(self) -> None:
        if self.source_lang == self.target_lang:
            raise UsageError(
                f"-s and -t are both '{self.source_lang}'; give each side its own name"
            )
        if self.tokenizer not in TOKENIZERS:
            raise UsageError(f"--tokenizer must be one of {', '.join(TOKENIZERS)}")
        if min(self.bpe_merges, self.sentencepiece) < 0:
            raise UsageError("--bpe-merges and --sentencepiece must be 0 or more")
        if not 0 <= self.min_length <= self.max_length:
            raise UsageError("--min-length must be from 0 up to --max-length")
        if self.max_ratio is not None and not self.max_ratio >= 1:
            raise UsageError("--max-ratio is longer side over shorter side, so must be 1 or more")

    @property
    def langs(self) -> tuple[str, str]:
        return self.source_lang, self.target_lang

    def tokenizer_for(self, lang: str) -> Tokenizer:
        return Tokenizer(lang, self.tokenizer, self.lowercase)

    def subword_model(self, folder: Path, lang: str) -> Path:
        return folder / (
            f"sentencepiece.{lang}.model" if self.sentencepiece else f"bpe.{lang}.codes"
        )

    def segmenter_for(self, folder: Path, lang: str) -> Segmenter:
        kind = UnigramSegmenter if self.sentencepiece else BPESegmenter
        return kind(self.subword_model(folder, lang))


@dataclass
class Record:
    settings: Settings
    # For each split, where it came from and what was kept. People read this; no code does.
    splits: dict[str, dict[str, Any]] = field(default_factory=dict)

    def save(self, folder: Path) -> None:
        text = json.dumps({"format_version": FORMAT_VERSION, **asdict(self)}, indent=2)
        (folder / RECORD_NAME).write_text(text + "\n", encoding="utf-8")

    @classmethod
    def load(cls, folder: Path) -> "Record":
        path = folder / RECORD_NAME
        if not path.is_file():
            raise UsageError(
                f"{path} not found, so how the text was tokenised is unknown; "
                "name a folder written by `fairseq-advaug prepare`"
            )
        try:
            stored = json.loads(path.read_bytes())
            version = stored["format_version"]
            if version == FORMAT_VERSION:
                return cls(Settings(**stored["settings"]), stored["splits"])
        except (ValueError, KeyError, TypeError) as error:
            raise UsageError(f"{path} is damaged ({error!r}); run prepare again") from None
        raise UsageError(
            f"{path} has format version {version}, and this release reads {FORMAT_VERSION}; "
            "upgrade fairseq-advaug"
        )


def text_files(folder: Path) -> list[Path]:
    """The files that encoding and decoding need. Another folder with copies of them will do."""
    settings = Record.load(folder).settings
    return [
        folder / RECORD_NAME,
        *(folder / f"dict.{lang}.txt" for lang in settings.langs),
        *(settings.subword_model(folder, lang) for lang in settings.langs),
    ]
