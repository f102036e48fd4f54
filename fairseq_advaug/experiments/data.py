"""What a plan knows of a prepared folder."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from fairseq_advaug.corpus.binary import BinaryFolder
from fairseq_advaug.corpus.record import RECORD_NAME, text_files
from fairseq_advaug.experiments.experiment import DataOptions
from fairseq_advaug.runner.stage import Stage

MONOLINGUAL = "monolingual"


@dataclass(frozen=True)
class Data:
    """It need not be there yet, so a plan can be made and checked before any work."""

    path: Path  # As commands name it.
    corpus: BinaryFolder  # As we read it: that folder, or else one that is like it.
    suffix: str = ""  # Of the folders that belong to its vocabulary alone.
    made_by: Sequence[Stage] = ()

    @property
    def is_to_come(self) -> bool:
        return self.path != self.corpus.path

    @property
    def is_joined(self) -> bool:
        return self.corpus.is_joined

    def text(self, lang: str) -> Path:
        """The sentences without translations."""
        return self.path / f"{MONOLINGUAL}.{lang}.txt"

    def shards(self, lang: str) -> list[Path]:
        """Their pieces."""
        found = self.corpus.path.glob(f"{MONOLINGUAL}.{lang}.*.pieces")
        return sorted(self.path / path.name for path in found)

    def monolingual_tokens(self, lang: str) -> int:
        shards = self.readable().shards(lang)
        return sum(sum(map(shard.read_bytes().count, b" \n\n")) for shard in shards)  # With </s>.

    def files(self, *splits: str) -> dict[str, Path]:
        """The tokeniser's and the dictionaries, and those of these splits. For a stage's inputs."""
        names = [path.name for path in text_files(self.corpus.path) if path.name != RECORD_NAME]
        for split, lang in itertools.product(splits, self.corpus.langs):
            parts = self.corpus.parts(split, lang)
            names += [f"{part.name}.{kind}" for part in parts for kind in ("bin", "idx")]
        return {name: self.path / name for name in names}

    def raw(self, split: str) -> list[Path]:
        return [self.path / f"{split}.raw.{lang}" for lang in self.corpus.langs]

    def test_files(self, options: DataOptions) -> dict[str, list[Path]]:
        """Its own test sets, and those of --test, which replace any of the same name."""
        names = sorted(path.name.partition(".")[0] for path in self.corpus.path.glob("test*.raw.*"))
        return {name: self.raw(name) for name in names} | options.test_files

    def readable(self) -> "Data":
        """The folder that is like it, if it is still to come."""
        return Data(self.corpus.path, self.corpus, self.suffix)
