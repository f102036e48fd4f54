"""fairseq's binarised folders: their file names, and writing a split."""

import itertools
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from fairseq.binarizer import BinarizeSummary, FileBinarizer, VocabularyDatasetBinarizer
from fairseq.data import Dictionary, data_utils
from torch import Tensor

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
        pairs = [pair for pair in pairs if pair._is_stored("train", pair.source_lang)]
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

    @property
    def is_joined(self) -> bool:
        first, second = (self.dictionary(lang).read_bytes() for lang in self.langs)
        return first == second

    def tokens(self, lang: str) -> int:
        """Of one epoch."""
        parts = [data_utils.load_indexed_dataset(str(part)) for part in self.parts("train", lang)]
        return sum(int(part.sizes.sum()) for part in parts)

    def dictionary(self, lang: str) -> Path:
        return self.path / f"dict.{lang}.txt"

    def load_dictionary(self, lang: str) -> Dictionary:
        return Dictionary.load(str(self.dictionary(lang)))

    def prefix(self, split: str, lang: str) -> Path:
        """Like fairseq, this also finds a split that was binarised for the other direction."""
        turned = BinaryFolder(self.path, self.target_lang, self.source_lang)
        is_turned = not self._is_stored(split, lang) and turned._is_stored(split, lang)
        return (turned if is_turned else self)._own_prefix(split, lang)

    def _own_prefix(self, split: str, lang: str) -> Path:
        return self.path / f"{split}.{self.source_lang}-{self.target_lang}.{lang}"

    def _is_stored(self, split: str, lang: str) -> bool:
        return Path(f"{self._own_prefix(split, lang)}.idx").is_file()

    def dataset(self, split: str, lang: str) -> Sequence[Tensor]:
        prefix = self.prefix(split, lang)
        if (sentences := data_utils.load_indexed_dataset(str(prefix))) is None:
            raise UsageError(f"{prefix}.idx or .bin is missing; copy the folder again, whole")
        return sentences

    def sample(self, split: str, lang: str, most: int) -> list[list[str]]:
        """The pieces of up to `most` sentences, spread evenly over the split's first part."""
        return list(self.pieces(split, lang, -(-len(self.dataset(split, lang)) // most) or 1))

    def pieces(self, split: str, lang: str, step: int = 1) -> Iterator[list[str]]:
        symbols, sentences = self.load_dictionary(lang).symbols, self.dataset(split, lang)
        try:
            for index in range(0, len(sentences), step):
                yield [symbols[token] for token in sentences[index].tolist()[:-1]]
        except IndexError:
            raise UsageError(
                f"{self.prefix(split, lang)}.bin was not binarised with {self.dictionary(lang)}; "
                "restore its own dictionary"
            ) from None

    def parts(self, split: str, lang: str) -> list[Path]:
        """The prefixes that fairseq concatenates for `split`."""
        prefixes = (self.prefix(part_name(split, index), lang) for index in itertools.count())
        return list(itertools.takewhile(lambda prefix: Path(f"{prefix}.idx").is_file(), prefixes))

    def copy_to(self, folder: Path) -> None:
        """Its files, without subfolders and hidden ones, such as the list of who wrote them."""
        for file in self.path.iterdir():
            if file.is_file() and not file.name.startswith("."):
                shutil.copyfile(file, folder / file.name)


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
