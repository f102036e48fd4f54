"""Beam search by fairseq."""

from fairseq_advaug.inference.engines import FairseqEngine, best_device

__all__ = ["FairseqEngine", "best_device"]
