"""The tokens of one side of a batch, with what is known of them."""

from dataclasses import dataclass
from functools import cached_property

from torch import Tensor

from fairseq_advaug.model.prediction import Prediction
from fairseq_advaug.ops.vocabulary import Vocabulary


@dataclass(frozen=True)
class Words:
    """One side of the original batch: the source, or the decoder's input."""

    tokens: Tensor  # [B, L], padded on the right
    vocabulary: Vocabulary
    prediction: Prediction | None = None  # Of the LM that proposes words, if a term attacks.

    @cached_property
    def ordinary(self) -> Tensor:
        """[B, L] bool: the tokens that may be changed."""
        return self.vocabulary.ordinary[self.tokens]
