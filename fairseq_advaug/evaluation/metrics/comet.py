"""COMET, a neural metric from the optional package unbabel-comet."""

import logging
from importlib import metadata
from pathlib import Path

import numpy as np

from fairseq_advaug.errors import UsageError
from fairseq_advaug.evaluation.metrics.base import Metric, MetricSetup, Segments, register_metric


@register_metric("comet")
class Comet(Metric):
    """100 times COMET's mean over the sentences, and over their references."""

    label = "COMET"
    needs_source = True

    def __init__(self, setup: MetricSetup) -> None:
        super().__init__(setup)
        try:
            import comet
        except ImportError as error:
            raise UsageError(
                f"--metrics comet needs `pip install 'fairseq-advaug[comet]'` ({error})"
            ) from None
        from fairseq_advaug.checkpoints.reading import require_safe

        logging.getLogger("pytorch_lightning").setLevel(logging.WARNING)
        name = setup.comet_model
        try:
            path = Path(name if Path(name).exists() else comet.download_model(name))
            path = path / "checkpoints" / "model.ckpt" if path.is_dir() else path
            require_safe(path)  # Older versions of its loader would run code in the file.
            self._model = comet.load_from_checkpoint(str(path.absolute()))
        except UsageError:
            raise
        except Exception as error:  # COMET raises plain Exceptions.
            raise UsageError(
                f"COMET cannot load {name} ({error}); check the connection, "
                "or name a downloaded model's folder with --comet-model"
            ) from None

    def statistics(self, segments: Segments) -> np.ndarray:
        import torch

        gpus = int(torch.cuda.is_available() and not self.setup.cpu)
        scores = np.zeros(len(segments.hypotheses))  # [N]
        for references in segments.references:
            texts = zip(segments.sources, segments.hypotheses, references, strict=True)
            samples = [dict(zip(("src", "mt", "ref"), each, strict=True)) for each in texts]
            scores += self._model.predict(samples, gpus=gpus, num_workers=0).scores
        return np.stack([scores / len(segments.references), np.ones_like(scores)], axis=1)

    def score(self, totals: np.ndarray) -> float:
        summed, sentences = totals
        return float(100 * summed / sentences)

    def signature(self) -> str:
        count, version = self.setup.reference_count or "var", metadata.version("unbabel-comet")
        name = self.setup.comet_model
        name = Path(name).resolve().name if Path(name).exists() else name
        return f"nrefs:{count}|model:{name}|version:{version}"
