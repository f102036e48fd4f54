"""The criterion's methods. Importing a term's module registers it."""

from fairseq_advaug.terms import adversarial, consistency, perturbation, soft, vicinal  # noqa: F401
from fairseq_advaug.terms.base import Term, option, register_term
from fairseq_advaug.terms.step import Step, View

__all__ = ["Step", "Term", "View", "option", "register_term"]
