"""One side of a parallel folder, laid out as fairseq's language-modelling task wants it."""

import hashlib
import logging
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from fairseq.data import Dictionary

from fairseq_advaug.common.lines import progress, read_lines, write_lines
from fairseq_advaug.corpus.binary import BinaryFolder, binarise, part_name
from fairseq_advaug.corpus.codec import Codec
from fairseq_advaug.corpus.leaks import held_out_sentences
from fairseq_advaug.errors import UsageError

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class LanguageData:
    corpus: BinaryFolder
    lang: str
    monolingual: Sequence[Path] = ()

    def check(self) -> None:
        if not self.corpus.parts("valid", self.lang):
            raise UsageError(
                f"{self.corpus.prefix('valid', self.lang)}.idx not found, and the best LM is "
                "chosen on it; binarise the corpus with --validpref"
            )
        for file in self.monolingual:
            Codec(self.corpus.path, self.lang)
            held_out = held_out_sentences(self.corpus.path)
            # All lines are read, so that a bad one is refused before any training.
            if sum(bool(line) and line not in held_out for line in read_lines(file)) == 0:
                raise UsageError(
                    f"--monolingual {file} has no text, or only validation and test sentences; "
                    "leave it out"
                )

    def fingerprint(self) -> str:
        """A digest of all that the LM would learn from, wherever the files lie."""
        digest = hashlib.sha256()
        for file in (self.corpus.dictionary(self.lang), *self._links().values(), *self.monolingual):
            with file.open("rb") as stream:
                while block := stream.read(1 << 20):
                    digest.update(block)
        return digest.hexdigest()

    def write(self, folder: Path) -> None:
        """Fill an empty `folder` with links to the corpus, and monolingual text as a last part."""
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(self.corpus.dictionary(self.lang), folder / "dict.txt")
        for name, file in self._links().items():
            (folder / name).symlink_to(file.resolve())
        if self.monolingual:
            self._add_monolingual(folder)

    def _links(self) -> dict[str, Path]:
        parts = self.corpus.parts("train", self.lang)
        prefixes = {part_name("train", index): part for index, part in enumerate(parts)}
        prefixes["valid"] = self.corpus.prefix("valid", self.lang)
        return {
            f"{name}.{suffix}": Path(f"{prefix}.{suffix}")
            for name, prefix in prefixes.items()
            for suffix in ("bin", "idx")
        }

    def _monolingual_lines(self) -> Iterator[str]:
        held_out = held_out_sentences(self.corpus.path)
        for file in self.monolingual:
            left_out = 0
            for line in filter(None, read_lines(file)):
                if line in held_out:
                    left_out += 1
                else:
                    yield line
            if left_out:
                logger.warning(
                    f"warning: {left_out:,} lines of {file} are validation or test sentences, "
                    "and are left out"
                )

    def _add_monolingual(self, folder: Path) -> None:
        codec = Codec(self.corpus.path, self.lang)
        part = part_name("train", len(self.corpus.parts("train", self.lang)))
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            pieces = Path(scratch, "pieces")
            write_lines(pieces, map(codec.encode, progress(self._monolingual_lines(), "encoding")))
            summary = binarise(pieces, Dictionary.load(str(folder / "dict.txt")), folder / part)
        logger.info(
            f"{self.lang}: added {summary.num_seq:,} monolingual sentences; "
            f"{summary.num_replaced:,} of their {summary.num_tok:,} tokens are unknown"
        )
