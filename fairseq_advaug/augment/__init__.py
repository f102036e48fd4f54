"""The task's methods. Importing an augmentation's module registers it."""

from fairseq_advaug.augment import (  # noqa: F401
    bpe_dropout,
    contextual,
    copying,
    joining,
    lexicon,
    noise,
    phrases,
    pointing,
    surface,
)
