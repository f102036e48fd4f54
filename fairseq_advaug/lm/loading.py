"""Loads a frozen LM, and refuses one that would make training silently wrong."""

import logging
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from fairseq import utils
from fairseq.data import Dictionary, data_utils
from fairseq.tasks.language_modeling import LanguageModelingTask
from torch import Tensor

from fairseq_advaug.checkpoints import read_checkpoint
from fairseq_advaug.common.untyped import FairseqModule
from fairseq_advaug.errors import UsageError
from fairseq_advaug.lm.frozen import FrozenLM
from fairseq_advaug.model.execution import Execution

logger = logging.getLogger(__name__)

_REMEDY = "train both LMs on this data with `fairseq-advaug train-lm`"
# In nats a token. An LM of the wrong language is several nats better on the other side.
_WRONG_SIDE_MARGIN = 0.5
_MARGIN_OF_A_JOINT_LM = 2.0  # It has learnt both languages, and one of them is the easier.


def load_language_model(
    path: Path, name: str, dictionary: Dictionary, side: str
) -> tuple[FairseqModule, Any]:
    """The model in evaluation mode, and its task's settings. `name` stands for it in errors."""
    if not path.is_file():
        raise UsageError(f"{name} is not a file; name a checkpoint, or {_REMEDY}")
    state = read_checkpoint(path, name)
    task_cfg = state["cfg"]["task"]
    if task_cfg.get("_name") != "language_modeling":
        raise UsageError(f"{name} was not trained by --task language_modeling; {_REMEDY}")

    # Copied beside the checkpoint, the dictionary survives a move to another machine.
    folders = [path.parent, Path(utils.split_paths(task_cfg.data)[0])]
    stored = next((f / "dict.txt" for f in folders if (f / "dict.txt").is_file()), None)
    if stored is None:
        raise UsageError(f"{name}: its dictionary is gone; copy it to {path.with_name('dict.txt')}")
    if Dictionary.load(str(stored)).symbols != dictionary.symbols:
        raise UsageError(f"{name}: {stored} is not the {side} dictionary of the data; {_REMEDY}")

    with torch.random.fork_rng(devices=[]):  # Building a model draws its first weights.
        task = LanguageModelingTask(task_cfg, dictionary, dictionary, targets=[])
        model = task.build_model(state["cfg"]["model"], from_checkpoint=True)
    try:
        model.load_state_dict(state["model"], strict=True, model_cfg=state["cfg"]["model"])
    except RuntimeError:
        raise UsageError(f"{name} was not trained with {stored}; {_REMEDY}") from None
    return model.eval(), task_cfg


def load_lm(path: Path, side: str, dictionary: Dictionary, longest: int) -> FrozenLM:
    """`longest` is the most tokens that a training sentence of this side has."""
    name = f"--augment-{side}-lm {path}"
    model, task_cfg = load_language_model(path, name, dictionary, side)
    if task_cfg.self_target or task_cfg.past_target:
        raise UsageError(f"{name} does not predict the next word; {_REMEDY}")
    lm = FrozenLM(model, dictionary, side, task_cfg.add_bos_token)
    if longest + len(lm.prefix) - 1 > model.max_positions():
        raise UsageError(
            f"{name} reads {model.max_positions()} tokens, and a sentence has {longest}; "
            "train it with a larger --tokens-per-sample"
        )
    return lm


def check_language(
    lm: FrozenLM,
    path: Path,
    own: Sequence[Tensor],
    other: Sequence[Tensor] | None,
    is_resumed: bool,
    is_joint: bool = False,
) -> None:
    """Log the LM's perplexity on its side, and refuse an LM that is swapped or untrained."""
    nll, uniform = _mean_nll(lm, own), math.log(lm.vocabulary_size)
    logger.info(f"{lm.side} LM: perplexity {math.exp(min(nll, 50)):.1f} on some training sentences")
    margin = _MARGIN_OF_A_JOINT_LM if is_joint else _WRONG_SIDE_MARGIN
    if other is not None and _mean_nll(lm, other) < min(nll - margin, uniform):
        raise UsageError(
            f"--augment-{lm.side}-lm {path} fits the other side's text better than its own; "
            "are the two LMs swapped?"
        )
    if not nll < uniform:  # Also if it is NaN.
        problem = f"--augment-{lm.side}-lm {path} predicts its text worse than a uniform guess"
        if not is_resumed:
            raise UsageError(
                f"{problem}; train it for longer, by train-lm's --max-epoch or by --lm-epochs"
            )
        logger.warning(f"warning: {problem}; this run has begun with it, and so goes on")


@torch.no_grad()
def _mean_nll(lm: FrozenLM, sentences: Sequence[Tensor]) -> float:
    words = data_utils.collate_tokens([sentence[:32] for sentence in sentences], lm.pad)
    prediction = lm.predict_words(words, torch.empty(0), Execution(fast=False))
    logits = prediction.logits(prediction.states).flatten(0, 1)
    return float(torch.nn.functional.cross_entropy(logits, words.flatten(), ignore_index=lm.pad))
