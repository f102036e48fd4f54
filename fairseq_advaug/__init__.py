"""AdvAug, soft contextual augmentation and their rivals for stock fairseq."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from fairseq_advaug.activation import activate_with_fairseq

if TYPE_CHECKING:
    from fairseq_advaug.inference.translator import Translator

__version__ = "0.1.0"

activate_with_fairseq()


def load(folder: str | os.PathLike[str], cpu: bool = False) -> "Translator":
    """Open a bundle or a CTranslate2 export. Its `translate(lines)` returns a list of lines."""
    from fairseq_advaug.inference.loading import load_bundle  # Training needs none of it.

    return load_bundle(Path(folder).expanduser(), cpu)
