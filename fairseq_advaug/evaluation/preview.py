"""Shows what training makes of a sentence, by calling the code that training calls."""

from collections.abc import Iterator

import torch
from fairseq.data import Dictionary
from torch import Tensor

from fairseq_advaug.evaluation.diagnosis import bits, chances_at
from fairseq_advaug.evaluation.replay import PiecePair, Replay
from fairseq_advaug.inference.search import Search
from fairseq_advaug.inference.translator import Translator
from fairseq_advaug.terms.attack import attack

_SHOWN_CANDIDATES = 4


def example(
    replay: Replay, pair: PiecePair, translator: Translator, search: Search
) -> Iterator[tuple[str, str]]:
    """Labels and texts, in pieces. Dropout is off, so losses differ by the changed words alone."""
    task, tags = replay.attacker.task, replay.trained.tags
    step = replay.step(replay.batch([pair]), replay.attacker)
    adversaries = attack(step, torch.full((1, 2), 0.5))
    sources = torch.cat([step.source.tokens, adversaries.source_tokens])  # [3, S]
    targets = torch.cat([step.target.tokens, adversaries.target_tokens])  # [3, T]
    untagged = sources[:, len(tags.before_source) : -len(tags.after_source)].tolist()
    pieces = [[task.src_dict[token] for token in row] for row in untagged]
    names = "original", "adversarial 1", "adversarial 2"
    for name, source, target, translation in zip(
        names, sources, targets, translator.engine.best(pieces, search), strict=True
    ):
        loss = bits(step, source[None], target[None]) / step.labels.weight.sum()
        yield name, f"loss {loss:.2f} bits a token"
        yield "  source", _marked(task.src_dict, sources[0], source)
        yield "  decoder input", _marked(task.tgt_dict, targets[0], target)
        yield "  translation", translator.target.decode(" ".join(translation))
    for side, sca, words, lm in replay.sca_predictions(step):
        dictionary = getattr(task, f"{side}_dictionary")
        picked = words.ordinary & (torch.rand(words.tokens.shape) < sca.prob)
        soft = chances_at(words, lm, picked, sca.temperature, sca.top_k)
        for token, chances in zip(words.tokens[picked], soft, strict=True):
            best = zip(*chances.topk(_SHOWN_CANDIDATES), strict=True)
            mix = " + ".join(f"{share:.2f} {dictionary[word]}" for share, word in best)
            yield f"soft {side} word", f"{dictionary[token]} → {mix} + ..."


def _marked(dictionary: Dictionary, old: Tensor, new: Tensor) -> str:
    return " ".join(
        dictionary[after] if after == before else f"[{dictionary[before]} → {dictionary[after]}]"
        for before, after in zip(old, new, strict=True)
        if before != dictionary.eos()
    )
