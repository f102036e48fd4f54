"""The criterion's methods. Importing a term's module registers it."""

from fairseq_advaug.terms import adversarial, consistency, perturbation, soft, vicinal  # noqa: F401
