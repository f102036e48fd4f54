"""A stock causal LM that only predicts. It is no module, so no `train()` or checkpoint finds it."""

from collections.abc import Callable

import torch
from fairseq.data import Dictionary
from fairseq.models.transformer import TransformerDecoderBase
from torch import Tensor, nn
from torch.nn import functional

from fairseq_advaug.common.untyped import FairseqModule
from fairseq_advaug.model.execution import Execution
from fairseq_advaug.model.inputs import Side
from fairseq_advaug.model.paths import decoder_for, head_for
from fairseq_advaug.model.prediction import Prediction


class FrozenLM:
    def __init__(
        self, model: FairseqModule, dictionary: Dictionary, side: str, adds_bos: bool
    ) -> None:
        self.model = model.eval().requires_grad_(False)
        self.side, self.pad, self.vocabulary_size = side, dictionary.pad(), len(dictionary)
        # What fairseq's language-modelling task puts before a sentence's first word.
        self.prefix = [dictionary.bos(), dictionary.eos()] if adds_bos else [dictionary.eos()]
        self._readers: dict[object, Callable[[Tensor], Prediction]] = {}

    @torch.no_grad()
    def predict(self, tokens: Tensor, table: nn.Embedding, execution: Execution) -> Prediction:
        """Each token [B, L] from those before it, on the table's device and in its precision.

        The target's tokens are a decoder's input, which has a start symbol of its own.
        """
        if self.side == "target":
            words = functional.pad(tokens[:, 1:], (0, 1), value=self.pad)
            return self.predict_words(words, table.weight, execution).shifted_right()
        return self.predict_words(tokens, table.weight, execution)

    @torch.no_grad()
    def predict_words(self, words: Tensor, like: Tensor, execution: Execution) -> Prediction:
        key = (execution, like.device, like.dtype, execution.dtype(like))
        if key not in self._readers:
            self._readers = {key: self._reader(self.model.to(like), execution)}
        # A pad needs no prediction.
        before = words[:, :-1].masked_fill(words[:, 1:] == self.pad, self.pad)
        for symbol in reversed(self.prefix):
            before = functional.pad(before, (1, 0), value=symbol)
        prediction = self._readers[key](before)
        return Prediction(prediction.states[:, len(self.prefix) - 1 :], prediction.logits)

    def _reader(self, model: FairseqModule, execution: Execution) -> Callable[[Tensor], Prediction]:
        decoder = model.decoder
        if not isinstance(decoder, TransformerDecoderBase):
            return lambda tokens: Prediction(
                model.get_normalized_probs(model(tokens), log_probs=True), lambda scores: scores
            )
        stack = decoder_for(decoder, execution, f"{self.side} LM")
        head = head_for(decoder, execution)

        def read(tokens: Tensor) -> Prediction:
            side = Side(decoder.embed_tokens(tokens), tokens.ne(self.pad))
            return Prediction(stack(side, None, None, False).hidden, head.logits)

        return read
