"""A parallel folder's text for one LM, laid out as fairseq's language-modelling task wants it."""

import hashlib
import logging
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from fairseq_advaug.common.lines import progress, write_lines
from fairseq_advaug.corpus.binary import BinaryFolder, binarise, part_name
from fairseq_advaug.corpus.codec import Codec
from fairseq_advaug.corpus.monolingual import Monolingual, beside_folder
from fairseq_advaug.errors import UsageError
from fairseq_advaug.lm.sizes import JOINT

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class LanguageData:
    corpus: BinaryFolder
    langs: Sequence[str]  # One side, or both for a joint LM.
    monolingual: Mapping[str, Sequence[Path]] = field(default_factory=dict)  # By language.

    @property
    def name(self) -> str:
        return self.langs[0] if len(self.langs) == 1 else JOINT

    @property
    def files(self) -> list[Path]:
        return [file for lang in self.langs for file in self.monolingual.get(lang, ())]

    def check(self) -> None:
        if self.name == JOINT and not self.corpus.is_joined:
            raise UsageError("--joint needs one dictionary; prepare with --joined-dictionary")
        if not self.corpus.parts("valid", self.langs[-1]):
            raise UsageError(
                f"{self.corpus.prefix('valid', self.langs[-1])}.idx not found, and the best LM is "
                "chosen on it; binarise the corpus with --validpref"
            )
        for text in self._texts():  # All lines are read, so a bad one is refused before training.
            list(text.sentences(most=1))

    def _texts(self) -> list[Monolingual]:
        langs = (lang for lang in self.langs if self.monolingual.get(lang))
        return [beside_folder(self.corpus, lang, self.monolingual[lang]) for lang in langs]

    def fingerprint(self) -> str:
        """A digest of all that the LM would learn from, wherever the files lie."""
        digest = hashlib.sha256()
        for file in (self.corpus.dictionary(self.langs[0]), *self._links().values(), *self.files):
            with file.open("rb") as stream:
                while block := stream.read(1 << 20):
                    digest.update(block)
        return digest.hexdigest()

    def write(self, folder: Path) -> None:
        """Fill an empty `folder` with links to the corpus, and monolingual text as last parts."""
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(self.corpus.dictionary(self.langs[0]), folder / "dict.txt")
        for name, file in self._links().items():
            (folder / name).symlink_to(file.resolve())
        for index, text in enumerate(self._texts(), len(self._parts())):
            self._add(text, folder / part_name("train", index))

    def _parts(self) -> list[Path]:
        return [part for lang in self.langs for part in self.corpus.parts("train", lang)]

    def _links(self) -> dict[str, Path]:
        prefixes = {part_name("train", index): part for index, part in enumerate(self._parts())}
        prefixes["valid"] = self.corpus.prefix("valid", self.langs[-1])
        return {
            f"{name}.{suffix}": Path(f"{prefix}.{suffix}")
            for name, prefix in prefixes.items()
            for suffix in ("bin", "idx")
        }

    def _add(self, text: Monolingual, prefix: Path) -> None:
        codec = Codec(self.corpus.path, text.lang)
        with tempfile.TemporaryDirectory(dir=prefix.parent) as scratch:
            pieces = Path(scratch, "pieces")
            write_lines(pieces, map(codec.encode, progress(text.sentences(), "encoding")))
            summary = binarise(pieces, self.corpus.load_dictionary(text.lang), prefix)
        logger.info(
            f"Added {text.summary()}; "
            f"{summary.num_replaced:,} of their {summary.num_tok:,} tokens are unknown"
        )
