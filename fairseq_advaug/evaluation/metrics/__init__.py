"""The metrics that `evaluate --metrics` can name."""

from fairseq_advaug.evaluation.metrics import comet, ngrams  # noqa: F401
from fairseq_advaug.evaluation.metrics.base import (
    METRICS,
    Metric,
    MetricSetup,
    Segments,
    register_metric,
)

__all__ = ["METRICS", "Metric", "MetricSetup", "Segments", "register_metric"]
