"""The translation model for the length of one step: embeddings in, states out."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

from fairseq_advaug.common import devices
from fairseq_advaug.common.untyped import FairseqModule
from fairseq_advaug.model.execution import Execution
from fairseq_advaug.model.inputs import Inputs, Pass, Side
from fairseq_advaug.model.paths import decoder_for, encoder_for, head_for


def _stacked(sides: Sequence[Side]) -> Side:
    if len(sides) == 1:
        return sides[0]
    return Side(torch.cat([s.embeddings for s in sides]), torch.cat([s.mask for s in sides]))


class Passes:
    def __init__(self, model: FairseqModule, execution: Execution) -> None:
        self.execution = execution
        self.source_table = model.encoder.embed_tokens
        self.target_table = model.decoder.embed_tokens
        self.pad = self.target_table.padding_idx
        self.encoder = encoder_for(model.encoder, execution)
        self.decoder = decoder_for(model.decoder, execution)
        self.head = head_for(model.decoder, execution)
        self.teaching: set[Inputs] = set()  # Passes that are a teacher which does not learn.
        self._passes: dict[Inputs, Pass] = {}
        self._expected: dict[Inputs, None] = {}
        self._origins: dict[Inputs, tuple[Inputs, Tensor]] = {}

    @property
    def stacks_views(self) -> bool:
        """A GPU pays for each launch; a CPU only loses its cache to a larger batch."""
        return self.execution.fast and not devices.on_host(self.target_table.weight)

    def source(self, tokens: Tensor, embeddings: Tensor | None = None) -> Side:
        """Tokens [B, S] padded on the right, with their own embeddings unless others are given."""
        embeddings = self.source_table(tokens) if embeddings is None else embeddings
        return Side(embeddings, tokens.ne(self.pad))

    def target(self, tokens: Tensor, embeddings: Tensor | None = None) -> Side:
        embeddings = self.target_table(tokens) if embeddings is None else embeddings
        return Side(embeddings, tokens.ne(self.pad))

    def run(self, inputs: Inputs) -> Pass:
        """The training-mode pass on these inputs, computed once."""
        if inputs not in self._passes:
            whole, sentences = self.origin(inputs)
            if sentences is None:
                self._passes[inputs] = self._forward(inputs, dropout=True)
            else:
                self._passes[inputs] = self.run(whole).of_sentences(sentences)
        return self._passes[inputs]

    def expect(self, inputs: Inputs) -> None:
        """Announce a pass, which `run_expected` stacks with the others."""
        self._expected[inputs] = None

    def run_expected(self) -> None:
        self.run_together(self._expected)
        for inputs in self._expected:
            self.run(inputs)

    def take(self, inputs: Inputs, chosen: Tensor) -> Inputs:
        """Some of the sentences. If all are run or expected, these need no pass of their own."""
        part = Inputs(inputs.source.of_sentences(chosen), inputs.target.of_sentences(chosen))
        whole, sentences = self.origin(inputs)
        if whole in self._passes or whole in self._expected:
            self._origins[part] = whole, chosen if sentences is None else sentences[chosen]
        return part

    def origin(self, inputs: Inputs) -> tuple[Inputs, Tensor | None]:
        """The inputs whose pass holds these, and their places there unless they are all of it."""
        return self._origins.get(inputs, (inputs, None))

    def run_without_dropout(self, inputs: Inputs) -> Pass:
        return self._forward(inputs, dropout=False)

    def _forward(self, inputs: Inputs, dropout: bool) -> Pass:
        memory = self.encoder(inputs.source, dropout) if inputs.memory is None else inputs.memory
        return self.decoder(inputs.target, memory, inputs.source.mask, dropout)

    def run_together(self, all_inputs: Iterable[Inputs]) -> None:
        """Prepare `run` for several inputs, as one batch where that pays."""
        by_lengths = defaultdict(list)
        for inputs in dict.fromkeys(self.origin(each)[0] for each in all_inputs):
            if self.stacks_views and inputs not in self._passes:
                by_lengths[inputs.source.mask.size(1), inputs.target.mask.size(1)].append(inputs)
        for group in by_lengths.values():
            if len(group) > 1:
                self._run_stacked(group)

    def _run_stacked(self, group: list[Inputs]) -> None:
        unencoded = [inputs for inputs in group if inputs.memory is None]
        encoded = [inputs for inputs in group if inputs.memory is not None]
        memories = [inputs.memory for inputs in encoded if inputs.memory is not None]
        if unencoded:
            memories.append(self.encoder(_stacked([inputs.source for inputs in unencoded]), True))
        group = encoded + unencoded
        memory = torch.cat(memories) if len(memories) > 1 else memories[0]
        source_mask = torch.cat([inputs.source.mask for inputs in group])
        stacked = self.decoder(_stacked([i.target for i in group]), memory, source_mask, True)
        sizes = [len(inputs.target.mask) for inputs in group]
        self._passes.update(zip(group, stacked.split(sizes), strict=True))
