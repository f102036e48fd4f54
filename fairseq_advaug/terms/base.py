"""What a term is, and how `--advaug-terms` names them."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import ClassVar

from fairseq_advaug.common.flags import check_ranges
from fairseq_advaug.common.flags import setting as option
from fairseq_advaug.common.options import read_options, schema_of, split_entries
from fairseq_advaug.common.registry import Registry
from fairseq_advaug.errors import UsageError
from fairseq_advaug.terms.step import Step, View

FLAG = "--advaug-terms"


@dataclass
class Term:
    """A method of the criterion. Its fields are its options: floats, ints or bools."""

    weight: float = option(1.0, "multiplies the term")
    ramp: int = option(0, "updates over which the weight rises from 0")
    # By keyword only, so that a subclass's options keep their places.
    share: float = field(
        default=1.0,
        kw_only=True,
        metadata={
            "help": "the random share of a batch's sentences it runs on",
            "range": (0.001, 1),
        },
    )

    learns_labels: ClassVar[bool] = False  # Without one such term, nothing teaches translation.
    reads_augmented: ClassVar[bool] = False  # It takes the task's batch, in place of `clean`.
    attacks: ClassVar[bool] = False  # It calls `attack`, which needs a proposal.
    reads_proposals: ClassVar[bool] = False  # It reads `step.source.prediction` itself.
    reads_gradients: ClassVar[bool] = False  # It differentiates by the embeddings.

    @property
    def needs_proposals(self) -> bool:
        return self.attacks or self.reads_proposals

    def views(self, step: Step) -> Iterable[View]:
        raise NotImplementedError

    def weight_at(self, updates: int) -> float:
        return self.weight * min(1, updates / self.ramp) if self.ramp else self.weight


TERMS: Registry[Term] = Registry(FLAG)
register_term = TERMS.register


@register_term("clean")
@dataclass
class Clean(Term):
    """The label-smoothed loss of the batch, as in stock training."""

    learns_labels = True

    def views(self, step: Step) -> Iterable[View]:
        yield step.clean


def split_terms(text: str) -> dict[str, dict[str, str]]:
    """Each term's options, as they are written."""
    return split_entries(text, FLAG, ", with a weight")


def parse_terms(text: str) -> dict[str, Term]:
    terms = {name: _build(name, options) for name, options in split_terms(text).items()}
    if not any(term.learns_labels and term.weight > 0 for term in terms.values()):
        choices = ", ".join(name for name in TERMS.names() if TERMS[name].learns_labels)
        raise UsageError(f"{FLAG}: no term of '{text}' learns the labels; add one of {choices}")
    return terms


def _build(name: str, options: dict[str, str]) -> Term:
    kind = TERMS[name]
    term = kind(**read_options(FLAG, name, options, schema_of(kind)))
    check_ranges(term, kind, prefix=f"{FLAG}: {name}:")
    return term
