"""Importing this registers our task, criterion and models with fairseq."""

from fairseq_advaug import criterion, task  # noqa: F401
from fairseq_advaug.checkpoints import fingerprints  # noqa: F401
from fairseq_advaug.inference import inheritance  # noqa: F401
from fairseq_advaug.lm import standalone  # noqa: F401
from fairseq_advaug.model import architectures  # noqa: F401
from fairseq_advaug.model.pretrained import architecture  # noqa: F401
