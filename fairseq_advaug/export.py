"""The first release's import path for `fairseq_advaug.inference.export`."""

from fairseq_advaug.inference.export import export_ctranslate2, export_fairseq

__all__ = ["export_ctranslate2", "export_fairseq"]
