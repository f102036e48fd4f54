"""The baselines of the SCA paper that need no language model."""

from typing import Any

import torch
from torch import Tensor

from fairseq_advaug.augment.base import (
    Augmentation,
    Augmented,
    OptionValues,
    Sentences,
    register_augmentation,
)
from fairseq_advaug.ops.padding import positions_like
from fairseq_advaug.ops.sampling import sample_words


@register_augmentation("blank")
class Blank(Augmentation):
    """A picked word becomes <unk>."""

    def __call__(self, sentences: Sentences) -> Augmented:
        picked = sentences.pick(self.prob)
        return Augmented(sentences.tokens.masked_fill(picked, sentences.vocabulary.unk), picked)


@register_augmentation("drop")
class Drop(Augmentation):
    """A picked word leaves the source. In the decoder's input it becomes a zero vector."""

    soft_sides = ("target",)

    def __call__(self, sentences: Sentences) -> Augmented:
        tokens, picked = sentences.tokens, sentences.pick(self.prob)
        if self.side == "target":
            return Augmented(tokens, picked, sentences.table(tokens) * ~picked[..., None])
        kept_first = picked.byte().argsort(dim=1, stable=True)
        tokens = tokens.masked_fill(picked, sentences.vocabulary.pad).gather(1, kept_first)
        return Augmented(tokens, picked)


@register_augmentation("smooth")
class Smooth(Augmentation):
    """A picked word becomes one that is drawn from this side's unigram distribution."""

    # Spread evenly over the corpus. A joined dictionary's own counts would mix the two languages.
    COUNTED_SENTENCES = 200_000

    def __init__(self, task: Any, side: str, values: OptionValues) -> None:
        super().__init__(task, side, values)
        vocabulary = task.vocabularies[side]
        words = torch.cat(task.training_sentences(side, self.COUNTED_SENTENCES))
        counts = words.bincount(minlength=len(vocabulary.candidate)).to(vocabulary.candidate.device)
        counts = counts * vocabulary.candidate
        self.cumulative: Tensor = counts.where(counts.any(), vocabulary.candidate).cumsum(0).float()

    def __call__(self, sentences: Sentences) -> Augmented:
        tokens, picked = sentences.tokens, sentences.pick(self.prob)
        self.cumulative = self.cumulative.to(tokens.device)
        drawn = sample_words(self.cumulative, sentences.draws.uniform(*tokens.shape))
        return Augmented(torch.where(picked, drawn, tokens), picked)


@register_augmentation("swap")
class Swap(Augmentation):
    """Tokens move a few places. In the decoder's input that would show a label too early."""

    sides = ("source",)
    options = ("swap-window", "side")

    def __init__(self, task: Any, side: str, values: OptionValues) -> None:
        super().__init__(task, side, values)
        self.window: int = values["swap_window"]

    def __call__(self, sentences: Sentences) -> Augmented:
        tokens, window = sentences.tokens, self.window
        # Adding noise below window + 1 to the positions lets none move further than the window.
        keys = positions_like(tokens) + (window + 1) * sentences.draws.uniform(*tokens.shape)
        # Nothing crosses a special or protected token: each has a stretch of keys to itself.
        fixed = (~sentences.ordinary).long()
        stretch = 2 * fixed.cumsum(1) - fixed
        order = (keys.double() + stretch * (window + 1)).argsort(dim=1, stable=True)
        return Augmented(tokens.gather(1, order), order != positions_like(tokens))
