"""Opens a bundle or a checkpoint for translating."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fairseq_advaug.corpus.binary import BinaryFolder
    from fairseq_advaug.inference.translator import Translator


def load_bundle(folder: Path, cpu: bool = False) -> "Translator":
    from fairseq_advaug.inference.translator import Translator

    return Translator.of_bundle(folder, cpu)


def load_checkpoint(path: Path, corpus: "BinaryFolder", cpu: bool = False) -> "Translator":
    from fairseq_advaug.inference.translator import Translator, best_device

    return Translator.of_checkpoint(path, corpus, best_device(cpu))
