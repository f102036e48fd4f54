"""One side of a parallel folder, laid out as fairseq's language-modelling task wants it."""

import hashlib
import logging
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from fairseq.data import Dictionary

from fairseq_advaug.common.lines import progress, write_lines
from fairseq_advaug.corpus.binary import BinaryFolder, binarise, part_name
from fairseq_advaug.corpus.codec import Codec
from fairseq_advaug.corpus.monolingual import Monolingual, beside_folder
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
        if self.monolingual:  # All lines are read, so that a bad one is refused before training.
            list(self._text().sentences(most=1))

    def _text(self) -> Monolingual:
        return beside_folder(self.corpus, self.lang, self.monolingual)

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

    def _add_monolingual(self, folder: Path) -> None:
        codec, text = Codec(self.corpus.path, self.lang), self._text()
        part = part_name("train", len(self.corpus.parts("train", self.lang)))
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            pieces = Path(scratch, "pieces")
            write_lines(pieces, map(codec.encode, progress(text.sentences(), "encoding")))
            summary = binarise(pieces, Dictionary.load(str(folder / "dict.txt")), folder / part)
        logger.info(
            f"Added {text.summary()}; "
            f"{summary.num_replaced:,} of their {summary.num_tok:,} tokens are unknown"
        )
