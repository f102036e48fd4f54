"""The task's methods. Importing an augmentation's module registers it."""

from fairseq_advaug.augment import bpe_dropout, contextual, copying, noise, surface  # noqa: F401
from fairseq_advaug.augment.base import Augmentation, Augmented, Sentences, register_augmentation

__all__ = ["Augmentation", "Augmented", "Sentences", "register_augmentation"]
