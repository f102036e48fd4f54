"""fairseq's binarised folders: their file names, and writing a split."""

import itertools
from dataclasses import dataclass
from pathlib import Path

from fairseq.binarizer import BinarizeSummary, FileBinarizer, VocabularyDatasetBinarizer
from fairseq.data import Dictionary

from fairseq_advaug.errors import UsageError


def part_name(split: str, index: int) -> str:
    """fairseq's names for the parts of a split: train, train1, train2."""
    return f"{split}{index or ''}"


@dataclass(frozen=True)
class BinaryFolder:
    path: Path
    source_lang: str
    target_lang: str

    @classmethod
    def find(cls, path: Path, source: str | None, target: str | None) -> "BinaryFolder":
        """The one language pair with training data in `path` that fits the given languages."""
        if not path.is_dir():
            raise UsageError(f"{path} is not a folder; name the --destdir of prepare")
        langs = sorted(file.name[len("dict.") : -len(".txt")] for file in path.glob("dict.*.txt"))
        pairs = [cls(path, *pair) for pair in itertools.permutations(langs, 2)]
        pairs = [pair for pair in pairs if pair.parts("train", pair.source_lang)]
        if not pairs:
            raise UsageError(
                f"{path} holds no binarised training pairs (dict.LANG.txt, train.*.idx); "
                "write them with `fairseq-advaug prepare` or fairseq-preprocess"
            )
        fitting = [pair for pair in pairs if {source, target} - {None} <= set(pair.langs)]
        if not fitting or len({frozenset(pair.langs) for pair in fitting}) > 1:
            names = ", ".join("-".join(pair.langs) for pair in pairs)
            raise UsageError(f"{path} holds {names}; choose one pair with -s and -t")
        return fitting[0]

    @property
    def langs(self) -> tuple[str, str]:
        return self.source_lang, self.target_lang

    def dictionary(self, lang: str) -> Path:
        return self.path / f"dict.{lang}.txt"

    def load_dictionary(self, lang: str) -> Dictionary:
        return Dictionary.load(str(self.dictionary(lang)))

    def prefix(self, split: str, lang: str) -> Path:
        return self.path / f"{split}.{self.source_lang}-{self.target_lang}.{lang}"

    def parts(self, split: str, lang: str) -> list[Path]:
        """The prefixes that fairseq concatenates for `split`."""
        prefixes = (self.prefix(part_name(split, index), lang) for index in itertools.count())
        return list(itertools.takewhile(lambda prefix: Path(f"{prefix}.idx").is_file(), prefixes))


def binarise(
    pieces: Path, dictionary: Dictionary, prefix: Path, workers: int = 1
) -> BinarizeSummary:
    """Write `prefix`.bin and .idx, as fairseq-preprocess does."""
    return FileBinarizer.multiprocess_dataset(
        str(pieces),
        "mmap",
        VocabularyDatasetBinarizer(dictionary),
        str(prefix),
        vocab_size=len(dictionary),
        num_workers=workers,
    )
