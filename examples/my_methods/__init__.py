from dataclasses import dataclass

from fairseq_advaug.api import (
    Augmentation,
    Augmented,
    Inputs,
    Side,
    Term,
    View,
    option,
    register_augmentation,
    register_term,
)


@register_term("jitter")
@dataclass
class Jitter(Term):
    """A source with Gaussian noise should give the clean prediction."""

    std: float = option(0.02, "of the noise")

    def views(self, step):
        source = step.original.source
        noise = self.std * step.draws.normal(*source.embeddings.shape).to(source.embeddings)
        noisy = Side(source.embeddings + noise * step.source.ordinary[..., None], source.mask)
        yield View(Inputs(noisy, step.original.target), [step.teacher()])


@register_augmentation("fade")
class Fade(Augmentation):
    """A picked word keeps half of its embedding."""

    def __call__(self, sentences):
        picked, embeddings = sentences.pick(self.prob), sentences.table(sentences.tokens)
        return Augmented(sentences.tokens, picked, embeddings / (1 + picked[..., None]))
