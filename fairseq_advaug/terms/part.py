"""A random part of a batch, as the terms with a `share` below 1 see it."""

from dataclasses import dataclass, replace
from functools import cached_property

from torch import Tensor

from fairseq_advaug.model.inputs import Inputs, Side
from fairseq_advaug.terms.step import Step, Words

FEWEST_SENTENCES = 2  # A mix needs a partner.


def part_of(step: Step, sentences: int) -> Step:
    """So many of the step's sentences, or the step itself if it has no more."""
    sentences = max(sentences, FEWEST_SENTENCES)
    if sentences >= step.sentences:
        return step
    chosen, passes = step.draws.subset(step.sentences, sentences), step.passes
    return Part(
        passes,
        step.cfg,
        step.draws,
        _words(step.source, chosen),
        _words(step.target, chosen),
        step.labels.of_sentences(chosen),
        None if step.augmented is None else passes.take(step.augmented, chosen),
        step.clean_reads_augmented,
        None if step.synthetic is None else step.synthetic[chosen],
        step.logs,
        step.scale * step.sentences / sentences,
        step.augmented_words
        and (_words(step.augmented_words[0], chosen), _words(step.augmented_words[1], chosen)),
        whole=step,
        chosen=chosen,
    )


def _words(words: Words, chosen: Tensor) -> Words:
    prediction = words.prediction
    if prediction is not None:
        prediction = replace(prediction, states=prediction.states[chosen])
    return Words(words.tokens[chosen], words.vocabulary, prediction)


@dataclass(eq=False, kw_only=True)
class Part(Step):
    """Where the larger batch is run in any case, its pass serves the part too."""

    whole: Step
    chosen: Tensor  # [B]: its sentences' places in the whole

    def __post_init__(self) -> None:
        self._scores = self.whole._scores

    @cached_property
    def original(self) -> Inputs:
        return self.passes.take(self.whole.original, self.chosen)

    @cached_property
    def clean_gradients(self) -> tuple[Tensor, ...]:
        whole, sentences = self.passes.origin(self.original)
        if sentences is None:
            return super().clean_gradients
        owner = self.whole
        while owner.original is not whole:
            assert isinstance(owner, Part)
            owner = owner.whole
        if "clean_gradients" in vars(owner):
            return tuple(gradient[sentences] for gradient in owner.clean_gradients)
        # With no gradient for the other sentences, a CPU leaves them out of its products.
        hidden = self.passes.run(whole).hidden
        is_chosen = hidden.new_zeros(len(hidden), 1, 1).index_fill_(0, sentences, 1)
        with hidden.register_hook(lambda gradient: gradient * is_chosen):
            sides = self.original.source, self.original.target
            return self.gradients(owner.clean_nll, *sides, keep_graph=True)

    def gradients(self, loss: Tensor, *sides: Side, keep_graph: bool = False) -> tuple[Tensor, ...]:
        # A shared pass has read the whole's embeddings, of which the part's are copies.
        own, whole = self.original, self.whole.original
        originals = {own.source: whole.source, own.target: whole.target}
        gradients = self.whole.gradients(
            loss, *(originals.get(side, side) for side in sides), keep_graph=keep_graph
        )
        return tuple(
            gradient[self.chosen] if side in originals else gradient
            for side, gradient in zip(sides, gradients, strict=True)
        )
