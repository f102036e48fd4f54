"""AdvAug, soft contextual augmentation and their rivals for stock fairseq."""

from fairseq_advaug import compat

compat.apply()

# Importing these registers the three components with fairseq.
from fairseq_advaug import criterion, task  # noqa: E402, F401
from fairseq_advaug.model import architectures  # noqa: E402, F401
