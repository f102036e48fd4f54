"""Adversarial sentences: AdvGen (Cheng et al. 2019), which AdvAug uses for its Eq. 4.

N versions of each sentence are made at once. They lie next to each other, as B * N rows.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from fairseq_advaug.common import logs
from fairseq_advaug.model.inputs import Inputs, Pass, Side
from fairseq_advaug.model.prediction import Prediction
from fairseq_advaug.ops.chunks import in_chunks
from fairseq_advaug.ops.mixing import mix_versions
from fairseq_advaug.ops.padding import shift_right, take_positions
from fairseq_advaug.ops.sampling import best_words, round_at_random, sample_positions
from fairseq_advaug.ops.targets import Labels
from fairseq_advaug.ops.vocabulary import Vocabulary
from fairseq_advaug.terms.step import Step, Words


@dataclass(frozen=True)
class Adversaries:
    source_tokens: Tensor  # [B * N, S]
    target_tokens: Tensor  # [B * N, T], the decoder's input
    mixed: Inputs  # B sentences


@dataclass(frozen=True)
class _Guide:
    """The pass that steers the target's attack. It has B or B * N sentences."""

    run: Pass
    gradient: Tensor


def attack(step: Step, shares: Tensor) -> Adversaries:
    """N adversarial versions of each pair, and their mix by shares [B, N]."""
    passes, original, versions = step.passes, step.original, shares.size(1)
    source_tokens = _attack_source(step, versions)
    source = Side(mix_versions(passes.source_table(source_tokens), shares), original.source.mask)
    memory = passes.encoder(source, True) if step.cfg.advaug_attack == "mixed" else None
    target_tokens = _attack_target(step, source_tokens, memory)
    target = Side(mix_versions(passes.target_table(target_tokens), shares), original.target.mask)
    for name, words, tokens in (
        ("src_replaced", step.source, source_tokens),
        ("tgt_replaced", step.target, target_tokens),
    ):
        changed = _changed(words, tokens).sum()
        logs.add_share(step.logs, name, changed, words.ordinary.sum() * versions)
    return Adversaries(source_tokens, target_tokens, Inputs(source, target, memory))


def most_harmful(
    table: nn.Module, originals: Tensor, candidates: Tensor, gradient: Tensor
) -> Tensor:
    """The candidate w [..., C] with the largest cosine of e(w) - e(original) and the gradient."""
    moves = table(candidates).float() - table(originals).float()[..., None, :]
    # The gradient's own norm is the same for all candidates.
    cosines = (moves * gradient[..., None, :]).sum(-1) / moves.norm(dim=-1).clamp_min(1e-12)
    cosines = cosines.masked_fill(candidates == originals[..., None], -math.inf)
    return candidates.gather(-1, cosines.argmax(-1, keepdim=True))[..., 0]


def _attack_source(step: Step, versions: int) -> Tensor:
    ratios = _ratios(step, step.cfg.advaug_src_ratio, step.cfg.advaug_synthetic_src_ratio)
    tokens = step.source.tokens.repeat_interleave(versions, 0)
    if ratios is None:
        return tokens
    assert step.source.prediction is not None, "a term that calls attack must set attacks = True"
    gradient, evenly = step.clean_gradients[0], torch.ones_like(tokens)
    table = step.passes.source_table
    return _replace(step, step.source, table, ratios, evenly, [step.source.prediction], gradient)


def _attack_target(step: Step, source_tokens: Tensor, memory: Tensor | None) -> Tensor:
    ratios = _ratios(step, step.cfg.advaug_tgt_ratio, step.cfg.advaug_synthetic_tgt_ratio)
    if ratios is None:
        return step.target.tokens.repeat_interleave(len(source_tokens) // step.sentences, 0)
    guide = _guide(step, source_tokens, memory)
    own = Prediction(guide.run.hidden.detach(), step.passes.head.logits).shifted_right()
    weights = attention_to_changes(guide.run, _changed(step.source, source_tokens))
    table = step.passes.target_table
    lm = step.target.prediction
    proposers = [own] if lm is None else [own, lm]
    return _replace(step, step.target, table, ratios, weights, proposers, guide.gradient)


def attention_to_changes(run: Pass, changed: Tensor) -> Tensor:
    """[B * N, T]: what each word of the decoder's input paid to the changed [B * N, S] words."""
    attention = run.attention()
    if attention is None:
        return run.hidden.new_zeros(len(changed), run.hidden.size(1))
    changed = changed.view(len(attention), -1, 1, changed.size(1))
    return shift_right((attention.float()[:, None] * changed).sum(-1).flatten(0, 1), 0)


def _guide(step: Step, source_tokens: Tensor, memory: Tensor | None) -> _Guide:
    passes = step.passes
    if step.cfg.advaug_attack == "clean":
        return _Guide(passes.run(step.original), step.clean_gradients[1])
    source_mask = step.original.source.mask
    if memory is None:
        with torch.no_grad():
            attacked = passes.source(source_tokens)
            memory, source_mask = passes.encoder(attacked, False), attacked.mask
    embeddings, mask, labels, weight = (
        values.detach().repeat_interleave(len(source_mask) // step.sentences, 0)
        for values in (
            step.original.target.embeddings,
            step.original.target.mask,
            step.labels.tokens,
            step.labels.weight,
        )
    )
    target = Side(embeddings.requires_grad_(), mask)
    run = passes.decoder(target, memory.detach(), source_mask, False)
    (gradient,) = step.gradients(passes.head.nll(run.hidden, Labels(labels, weight)), target)
    return _Guide(run, gradient)


def _ratios(step: Step, real: float, synthetic: float) -> tuple[Tensor | float, float] | None:
    """Each sentence's ratio and the largest possible, or None if nothing is to be replaced."""
    if step.synthetic is None:
        return (real, real) if real else None
    largest = max(real, synthetic)
    return (torch.where(step.synthetic, synthetic, real), largest) if largest else None


def _changed(words: Words, versions: Tensor) -> Tensor:
    return versions != words.tokens.repeat_interleave(len(versions) // len(words.tokens), 0)


def _candidates(
    step: Step, vocabulary: Vocabulary, proposers: list[Prediction], positions: Tensor
) -> Tensor:
    """The best words [B * N, K, C] of one prediction, or of the decoder's mixed with an LM's."""
    count, best = min(step.cfg.advaug_candidates, vocabulary.candidate_count), []
    states = [proposer.states_at(positions) for proposer in proposers]
    words, fast = len(vocabulary.candidate), step.passes.execution.fast
    for chunk in in_chunks(*states, words=words, fast=fast):
        scores, *others = (p.logits(rows[None]) for p, rows in zip(proposers, chunk, strict=True))
        if others:
            model, lm = (each.float().softmax(-1) for each in (scores, *others))
            scores = torch.lerp(model, lm, step.cfg.advaug_tgt_lm_share)
        best.append(best_words(vocabulary.only_candidates(scores[0]), count))
    return torch.cat(best).view(*positions.shape, count)


@torch.no_grad()
def _replace(
    step: Step,
    words: Words,
    table: nn.Module,
    ratios: tuple[Tensor | float, float],
    position_weights: Tensor,
    proposers: list[Prediction],
    gradient: Tensor,
) -> Tensor:
    """Tokens [B * N, L]: draw positions, take the best proposals there, keep the most harmful."""
    (rows, length), (ratio, largest) = position_weights.shape, ratios
    tokens, ordinary, expected = (
        values.repeat_interleave(rows // step.sentences, 0)
        for values in (words.tokens, words.ordinary, words.ordinary.sum(1) * ratio)
    )
    uniform = step.draws.uniform(rows, length + 1)
    counts = round_at_random(expected, uniform[:, 0])
    most = min(math.ceil(largest * length), length)
    positions, picked = sample_positions(position_weights, ordinary, counts, most, uniform[:, 1:])

    candidates = _candidates(step, words.vocabulary, proposers, positions)
    originals = tokens.gather(1, positions)
    gradient = take_positions(gradient, positions.view(len(gradient), -1)).view(rows, most, -1)
    harmful = most_harmful(table, originals, candidates, gradient)
    return tokens.scatter(1, positions, torch.where(picked, harmful, originals))
