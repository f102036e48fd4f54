"""All that a term or an augmentation of your own needs. See docs/extending.md."""

from fairseq_advaug.augment.base import Augmentation, Augmented, Sentences, register_augmentation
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
    "Sentences",
    "Side",
    "Step",
    "Teacher",
    "Term",
    "View",
    "attack",
    "option",
    "register_augmentation",
    "register_term",
]
