"""AdvAug, soft contextual augmentation and their rivals for stock fairseq."""

from fairseq_advaug import compat

compat.apply()
