"""AdvAug, soft contextual augmentation and their rivals for stock fairseq."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fairseq_advaug.inference.translator import TextTranslator

try:
    from fairseq_advaug import fairseq_patches

    fairseq_patches.apply()

    # Importing these registers the components with fairseq.
    from fairseq_advaug import criterion, task  # noqa: F401
    from fairseq_advaug.checkpoints import fingerprints  # noqa: F401
    from fairseq_advaug.lm import standalone  # noqa: F401
    from fairseq_advaug.model import architectures  # noqa: F401
    from fairseq_advaug.model.pretrained import architecture  # noqa: F401

except KeyboardInterrupt:
    # These imports take seconds, and come before our command can handle Ctrl-C.
    if os.path.basename(sys.argv[0]) != "fairseq-advaug":
        raise
    sys.exit("fairseq-advaug: interrupted")


def load(folder: str | os.PathLike[str], cpu: bool = False) -> "TextTranslator":
    """Open a bundle or a CTranslate2 export. Its `translate(lines)` returns a list of lines."""
    from fairseq_advaug.inference.translator import TextTranslator  # Training needs none of it.

    return TextTranslator.of_bundle(Path(folder).expanduser(), cpu)
