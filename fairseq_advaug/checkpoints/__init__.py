"""fairseq's checkpoints: reading them safely, their dictionaries' fingerprints, averaging."""

from fairseq_advaug.checkpoints.averaging import average
from fairseq_advaug.checkpoints.reading import State, read_checkpoint
from fairseq_advaug.checkpoints.stock import stock_checkpoint

__all__ = ["State", "average", "read_checkpoint", "stock_checkpoint"]
