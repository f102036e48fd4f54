"""Whether the attack harms, whether soft words keep their meaning, and what each term teaches."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

import torch
from tabulate import tabulate
from torch import Tensor
from torch.nn import functional

from fairseq_advaug.augment.contextual import word_distribution
from fairseq_advaug.criterion import Sample
from fairseq_advaug.errors import UsageError
from fairseq_advaug.evaluation.replay import PiecePair, Replay
from fairseq_advaug.model.inputs import Inputs
from fairseq_advaug.model.prediction import Prediction
from fairseq_advaug.model.words import Words
from fairseq_advaug.terms.attack import attack
from fairseq_advaug.terms.base import split_terms
from fairseq_advaug.terms.curriculum import Curriculum
from fairseq_advaug.terms.objective import sum_of_terms
from fairseq_advaug.terms.step import Step, View

_SENTENCES_A_BATCH = 20
_AFTER_EVERY_RAMP = 10**9  # Updates.

# A row's label, the form of its cell, and the sum and the count that one batch adds to its mean.
_Measured = tuple[str, str, Tensor, Tensor]


def _batches(replay: Replay, pairs: Sequence[PiecePair]) -> Iterator[Sample]:
    count = -(-len(pairs) // _SENTENCES_A_BATCH)
    return (replay.batch(pairs[first::count]) for first in range(count))


def diagnose(
    replay: Replay, sets: Mapping[str, Sequence[PiecePair]], most: int, terms: str | None
) -> Iterator[str]:
    """Two tables, on these sets and on `most` training pairs. `terms` replace those of training."""
    corpus = replay.corpus
    if corpus.parts("train", corpus.source_lang):
        sides = (corpus.sample("train", lang, most) for lang in corpus.langs)
        sets = {"training": list(filter(replay.fits, zip(*sides, strict=True))), **sets}
    sets = {name: pairs for name, pairs in sets.items() if pairs}
    yield from (_harm_and_meaning(replay, sets), "")
    try:
        yield _gradients(replay, next(iter(sets.values())), terms or replay.own_terms)
    except UsageError as error:  # Training may have had a user's own term, or a file that is gone.
        if terms:
            raise
        yield f"note: no gradients can be measured ({error})"


def _harm_and_meaning(replay: Replay, sets: Mapping[str, Sequence[PiecePair]]) -> str:
    """A table with a column for each set of pairs. Dropout is off."""
    rows, columns = {}, []
    for pairs in sets.values():
        totals: dict[int, Tensor] = defaultdict(lambda: torch.zeros(2))
        for batch in _batches(replay, pairs):
            step = replay.step(batch, replay.attacker)
            attacked = attack(step, torch.ones(step.sentences, 1))
            measured = [*_harm(step, attacked.source_tokens, attacked.target_tokens)]
            for row, (label, form, part, whole) in enumerate([*measured, *_meaning(replay, step)]):
                rows[row] = label, form
                totals[row] += torch.tensor([float(part), float(whole)])
        columns.append([rows[row][1].format(part / whole) for row, (part, whole) in totals.items()])
    headings = ["", *(f"{name}, {len(pairs):,} pairs" for name, pairs in sets.items())]
    return _table(zip([label for label, _ in rows.values()], *columns, strict=True), headings)


def _table(rows: Iterable[Sequence[str]], headings: Sequence[str]) -> str:
    alignment = ["left", *["right"] * len(headings[1:])]
    return tabulate(rows, headings, "plain", disable_numparse=True, colalign=alignment)


@torch.no_grad()
def bits(step: Step, source: Tensor, target: Tensor) -> Tensor:
    """The summed loss of the step's labels, on these source [B, S] and decoder [B, T] tokens."""
    passes = step.passes
    hidden = passes.run(Inputs(passes.source(source), passes.target(target))).hidden
    return passes.head.nll(hidden, step.labels) / math.log(2)


def _own_prediction(step: Step, source: Tensor) -> Prediction:
    passes = step.passes
    hidden = passes.run(Inputs(passes.source(source), step.original.target)).hidden
    return Prediction(hidden, passes.head.logits).shifted_right()


@torch.no_grad()
def _harm(step: Step, source: Tensor, target: Tensor) -> Iterator[_Measured]:
    """The attack's tokens against two kinds of chance, which replace the very same positions."""
    cfg, tokens = step.cfg, step.labels.weight.sum()
    clean = bits(step, step.source.tokens, step.target.tokens)
    yield "Loss, in bits a token", "{:.2f}", clean, tokens

    assert step.source.prediction is not None
    changed = source != step.source.tokens, target != step.target.tokens
    proposed = chances_at(step.source, step.source.prediction, changed[0])
    proposed_source = _drawn(step.source, changed[0], proposed, cfg.advaug_candidates)
    guide = step.source.tokens if cfg.advaug_attack == "clean" else proposed_source
    proposed = chances_at(step.target, _own_prediction(step, guide), changed[1])
    if step.target.prediction is not None:
        lm = chances_at(step.target, step.target.prediction, changed[1])
        proposed = torch.lerp(proposed, lm, cfg.advaug_tgt_lm_share)
    sources = source, proposed_source, _drawn(step.source, changed[0])
    targets = (
        target,
        _drawn(step.target, changed[1], proposed, cfg.advaug_candidates),
        _drawn(step.target, changed[1]),
    )
    for attacked, inputs in (
        (f"{cfg.advaug_src_ratio:.0%} of the source", [step.target.tokens] * 3),
        (f"{cfg.advaug_tgt_ratio:.0%} of the decoder's input too", targets),
    ):
        labels = (
            f"Its rise, with an attack on {attacked}",
            "... with random candidates of the same proposer instead",
            "... with random words instead",
        )
        for label, *pair in zip(labels, sources, inputs, strict=True):
            yield label, "{:+.2f}", bits(step, *pair) - clean, tokens


def chances_at(
    words: Words, lm: Prediction, where: Tensor, temperature: float = 1, top_k: int = 0
) -> Tensor:
    """The LM's probabilities [K, V] at the K positions that `where` [B, L] marks."""
    logits = words.vocabulary.only_candidates(lm.logits(lm.states[where][None])[0])
    return word_distribution(logits, temperature, top_k)


def _drawn(words: Words, where: Tensor, chances: Tensor | None = None, best: int = 0) -> Tensor:
    """[B, L], with another word at each marked position: any, or any of the `best` likeliest."""
    originals = words.tokens[where][:, None]  # [K, 1]
    allowed = words.vocabulary.candidate.expand(len(originals), -1)
    if chances is not None:
        likeliest = chances.topk(min(best, words.vocabulary.candidate_count)).indices
        allowed = allowed & torch.zeros_like(allowed).scatter(1, likeliest, True)
    lots = (1 + torch.rand(allowed.shape)) * allowed.scatter(1, originals, False)
    return words.tokens.masked_scatter(where, lots.argmax(1))


@torch.no_grad()
def _meaning(replay: Replay, step: Step) -> Iterator[_Measured]:
    """For each model that proposes words or makes soft ones, how well it knows the original."""
    soft = float(split_terms(replay.own_terms).get("soft", {}).get("temperature", 1)), 0
    models = {"The decoder": (step.target, _own_prediction(step, step.source.tokens), *soft)}
    if step.cfg.advaug_proposal == "bilm":
        assert step.source.prediction is not None
        models["The joint LM"] = step.source, step.source.prediction, *soft
    for side, sca, words, lm in replay.sca_predictions(step):
        models[f"SCA's {side} LM"] = words, lm, sca.temperature, sca.top_k
    for name, (words, lm, temperature, top_k) in models.items():
        chances = chances_at(words, lm, words.ordinary, temperature, top_k)
        originals = words.tokens[words.ordinary]
        hits, count = (chances.argmax(1) == originals).sum(), words.ordinary.sum()
        yield f"{name}'s likeliest word is the original", "{:.0%}", hits, count
        weight = chances.gather(1, originals[:, None]).sum()
        yield "... and its soft word gives the original a weight of", "{:.0%}", weight, count


def _gradients(replay: Replay, pairs: Sequence[PiecePair], terms: str) -> str:
    """A table of each term's gradient by the model's weights, against that of the clean loss.

    The pairs count as one batch. Dropout is on, and terms share the clean pass as in training.
    """
    # The plain path, since the fast one frees what a second backward pass would need.
    criterion = replay.criterion(terms, replay.own_augment, "plain")
    reads_augmented = criterion.task.changes_batches and criterion.clean_reads_augmented
    shown = {n: t for n, t in criterion.terms.items() if n != "clean" or reads_augmented}
    if not shown:
        return "The checkpoint learnt from the clean loss alone. To try others, name --terms."
    weights = [each for each in replay.model.parameters() if each.requires_grad]

    def gradient(loss: Tensor) -> Tensor:
        parts = torch.autograd.grad(loss, weights, retain_graph=True, materialize_grads=True)
        return torch.cat([part.flatten() for part in parts])

    clean, sums = torch.zeros(()), dict.fromkeys(shown, torch.zeros(()))
    replay.model.train()
    for batch in _batches(replay, pairs):
        if criterion.task.changes_batches:
            task = criterion.task
            batch = task.augment(task.with_rewriting(batch, {}), replay.model, {})
        step = replay.step(batch, criterion)
        clean = clean + gradient(step.score(View(step.original, [step.labels])).total)
        for name, term in shown.items():
            loss, _ = sum_of_terms(step, {name: term}, Curriculum(0), lambda: _AFTER_EVERY_RAMP)
            sums[name] = sums[name] + gradient(loss)
    replay.model.eval()
    rows = [
        [
            f"{name}, on the augmented batch" if name == "clean" else name,
            f"{own.norm() / clean.norm():.2f}",
            f"{functional.cosine_similarity(own, clean, dim=0):+.2f}",
        ]
        for name, own in sums.items()
    ]
    return _table(rows, ["Gradient against the clean one", "ratio of norms", "cosine"])
