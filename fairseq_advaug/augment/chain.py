"""Several augmentations of one side's tokens, one after another."""

from collections.abc import Mapping
from dataclasses import replace

import torch

from fairseq_advaug.augment.base import Augmentation, Augmented, Sentences
from fairseq_advaug.errors import UsageError


class Chain(Augmentation):
    def __init__(self, links: Mapping[str, Augmentation]) -> None:
        self.links = links

    def __call__(self, sentences: Sentences) -> Augmented:
        *earlier, last = self.links
        changed = []
        for name in earlier:
            result = self.links[name](sentences)
            if result.embeddings is not None:
                raise UsageError(
                    f"--augment {name} gives embeddings, which {last} cannot read; name it last, "
                    "and give only one such augmentation to a side"
                )
            changed.append(result.changed.sum())
            sentences = replace(sentences, tokens=result.tokens)
        result = self.links[last](sentences)
        return replace(result, changed=torch.stack([*changed, result.changed.sum()]))
