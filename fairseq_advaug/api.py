"""All that a term, an augmentation or a metric of your own needs. See docs/architecture.md."""

from fairseq_advaug.augment.base import Augmentation, Augmented, Sentences, register_augmentation
from fairseq_advaug.evaluation.metrics import Metric, Segments, register_metric
from fairseq_advaug.model.inputs import Inputs, Side
from fairseq_advaug.ops.targets import Labels, Teacher
from fairseq_advaug.terms.attack import attack
from fairseq_advaug.terms.base import Term, option, register_term
from fairseq_advaug.terms.step import Step, View

__all__ = [
    "Augmentation",
    "Augmented",
    "Inputs",
    "Labels",
    "Metric",
    "Segments",
    "Sentences",
    "Side",
    "Step",
    "Teacher",
    "Term",
    "View",
    "attack",
    "option",
    "register_augmentation",
    "register_metric",
    "register_term",
]
