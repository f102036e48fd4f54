"""The loss of a view, written plainly: the reference for `fused_loss`."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from fairseq_advaug.ops.targets import Labels, Score, Selection, Target, Teacher, total_weight

TINY = 1e-30


def smoothing_masses(smoothing: float, words: int) -> tuple[float, float]:
    """What fairseq's smoothing gives the label on top of every word's mass, and that mass."""
    every_word = smoothing / (words - 1)
    return 1 - smoothing - every_word, every_word


def plain_loss(
    log_probs_of: Callable[[Tensor], Tensor],
    hidden: Tensor,
    targets: Sequence[Target],
    selection: Selection | None = None,
) -> Score:
    """Score states [B, T, D]; `log_probs_of` is the output layer, to [B, T, V]."""
    log_probs = log_probs_of(hidden)
    loss = nll = entropy = torch.zeros_like(targets[0].weight)  # [B, T]

    for labels in (target for target in targets if isinstance(target, Labels)):
        on_label, every_word = smoothing_masses(labels.smoothing, log_probs.size(-1))
        label_nll = -log_probs.gather(-1, labels.tokens[..., None])[..., 0]
        nll = nll + labels.weight * label_nll
        loss = loss + labels.weight * (on_label * label_nll - every_word * log_probs.sum(-1))

    teachers = [target for target in targets if isinstance(target, Teacher)]
    if teachers:
        weight = total_weight(teachers)
        mixture = torch.zeros_like(log_probs)
        for teacher in teachers:
            with torch.set_grad_enabled(teacher.hidden.requires_grad):
                probs = log_probs_of(teacher.hidden).exp()
            mixture = mixture + (teacher.weight / weight.clamp_min(TINY))[..., None] * probs
        log_mixture = mixture.clamp_min(TINY).log()
        loss = loss + weight * (mixture * (log_mixture - log_probs)).sum(-1)  # Eq. 12 and 13
        entropy = -weight * (mixture * log_mixture).sum(-1)

    if selection is None:
        return Score(loss.sum(), nll.sum())
    ranked = loss + entropy if selection.by_cross_entropy else loss
    difficulty = ranked.detach().sum(1) / total_weight(targets).sum(1).clamp_min(TINY)
    kept = difficulty > selection.threshold
    return Score((loss.sum(1) * kept).sum(), nll.sum(), difficulty, kept)
