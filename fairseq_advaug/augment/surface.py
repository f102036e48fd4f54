"""Noise on the source's text, as people type it. The result is cut into pieces afresh."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from fairseq_advaug.augment.base import InLoader, OptionValues, register_augmentation
from fairseq_advaug.augment.batch import Batch
from fairseq_advaug.common.flags import setting
from fairseq_advaug.errors import UsageError
from fairseq_advaug.noise import typos
from fairseq_advaug.noise.keyboards import usual_keyboard


class OnText(InLoader):
    kinds: Sequence[typos.Kind]

    def rewrite(self, batch: Batch, rng: random.Random) -> None:
        batch.text_noises.append(self.alter)

    def has_effect(self) -> bool:
        return any(kind.can_alter(self.task.texts[self.side].sample) for kind in self.kinds)

    def alter(self, text: str, rng: random.Random) -> str:
        raise NotImplementedError


class _ByWord(OnText):
    """`prob` is the chance of each word."""

    def alter(self, text: str, rng: random.Random) -> str:
        return self.kinds[0].alter_quickly(text, self.prob, rng)


class _BySentence(OnText):
    """A writer's habit, so `prob` is the chance of a sentence."""

    lowest_rate: ClassVar[float] = 0

    def alter(self, text: str, rng: random.Random) -> str:
        if rng.random() >= self.prob:
            return text
        # Half of the writers or more are consistent.
        rate = min(self.lowest_rate + 2 * rng.random(), 1)
        return rng.choice(self.kinds).alter_quickly(text, rate, rng)


@register_augmentation("typos")
class Typos(_ByWord):
    """A word gets one slip of the fingers."""

    @dataclass
    class Own:
        edits: str = setting("+".join(typos.EDITS), "the slips, joined by +")
        keyboard: str = setting("", "a layout or a file (default: the source language's)")

    def __init__(self, task: Any, side: str, values: OptionValues) -> None:
        super().__init__(task, side, values)
        edits, layout = self.own.edits.split("+"), self.own.keyboard
        if layout and "key" not in edits:
            raise UsageError("--augment: typos:keyboard= has no effect unless edits= names key")
        layout = layout or usual_keyboard(task.cfg.source_lang)
        self.kinds = [
            typos.typos(edits, layout, task.texts[side].sample, "--augment: typos:edits=")
        ]


@register_augmentation("spacing")
class Spacing(_ByWord):
    """A word is split in two, or joined to the next."""

    kinds = (typos.KINDS["spacing"],)


@register_augmentation("casing")
class Casing(_BySentence):
    """A sentence is in capitals, in small letters, or has a capital in each word."""

    kinds = (*[typos.KINDS["uppercase"]] * 2, typos.KINDS["lowercase"], typos.TITLE_CASE)
    lowest_rate = 0.5

    def has_effect(self) -> bool:
        return not self.task.texts[self.side].codec.lowercase and super().has_effect()


@register_augmentation("diacritics")
class Diacritics(_BySentence):
    """A sentence loses its accents and tone marks, or some of them."""

    kinds = (typos.KINDS["diacritics"],)


@register_augmentation("punctuation")
class Punctuation(_BySentence):
    """A sentence loses its punctuation, or some of it."""

    kinds = (typos.KINDS["punctuation"],)
