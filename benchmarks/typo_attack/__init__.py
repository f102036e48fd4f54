"""A trial: AdvAug's attack chooses among a word's misspellings and segmentations.

With candidates=1 it is random noise, and needs no gradient. BPE only; a GPU waits for the host.
"""

import functools
import itertools
import random
from dataclasses import dataclass

import torch
from fairseq.data import data_utils
from torch.nn import functional

from fairseq_advaug.api import Inputs, View, option, register_term
from fairseq_advaug.augment.choices import parse_augmentations
from fairseq_advaug.criterion import AdvAugCriterion
from fairseq_advaug.model.words import Words
from fairseq_advaug.terms.consistency import SimCut


@functools.cache
def _tools():
    task = AdvAugCriterion._in_training().task
    text = task.texts["source"]
    typos, subwords = (
        x.build(task, "source") for x in parse_augmentations("typos:prob=1,subwords:prob=0.3")
    )

    @functools.cache
    def variants(word):
        rng, plain = random.Random(str(word)), text.text(list(word))
        if not (plain and plain.isalpha() and subwords._spelling(word)):
            return []
        found = [text.tokens(typos.alter(plain, rng)) for _ in range(40)]
        found += [subwords.segment(list(word), rng) for _ in range(10)]
        return [each for each in found if each and each != list(word)]

    return subwords._words, variants


def _means(table, bags, draws):
    starts = torch.tensor([0, *itertools.accumulate(map(len, bags))][:-1], device=draws.device)
    flat = torch.tensor([*itertools.chain(*bags)], device=draws.device)
    return functional.embedding_bag(flat, table.float(), starts, mode="mean")


@register_term("typo-attack")
@dataclass
class TypoAttack(SimCut):
    rate: float = option(0.2, "share of the words")
    candidates: int = option(8, "of each")

    reads_gradients = True

    def views(self, step):
        teacher = step.teacher(two_way=True)
        words_of, variants = _tools()
        rng, pad = (
            random.Random(int(step.draws.generator.integers(2**62))),
            step.source.vocabulary.pad,
        )
        width, rows, picks = step.source.tokens.size(1), [], []
        for number, row in enumerate(step.source.tokens.tolist()):
            rows.append(words := list(words_of([token for token in row if token != pad])))
            start = number * width
            for place, word in enumerate(words):
                if rng.random() < self.rate and variants(word):
                    choices = rng.choices(variants(word), k=self.candidates)
                    picks.append((number, place, word, range(start, start + len(word)), choices))
                start += len(word)
        best = [0] * len(picks)
        if self.candidates > 1 and picks:
            gradient = step.clean_gradients[0].flatten(0, 1)
            with torch.no_grad():
                table = step.translator.source_table.weight
                old = _means(table, [x[2] for x in picks], step.draws)
                new = _means(table, [c for x in picks for c in x[4]], step.draws)
                moves = new.view(len(picks), self.candidates, -1) - old[:, None]
                gradient = _means(gradient, [x[3] for x in picks], step.draws)
                best = (
                    functional.cosine_similarity(moves, gradient[:, None], -1, 1e-20)
                    .argmax(1)
                    .tolist()
                )
        for (number, place, _, _, choices), index in zip(picks, best, strict=True):
            rows[number][place] = choices[index]
        tokens = data_utils.collate_tokens(
            [torch.tensor([*itertools.chain(*x)]) for x in rows], pad
        )
        noisy = Words(tokens.to(step.draws.device), step.source.vocabulary)
        source = self._cut(step, step.translator.source(noisy.tokens), noisy)
        yield View(Inputs(source, self._cut(step, step.original.target, step.target)), [teacher])
