"""What the criterion and the task both make of their shared flags."""

import functools
import logging
import re
from typing import Any

import torch
from fairseq.data import Dictionary

from fairseq_advaug.common.flags import SharedConfig
from fairseq_advaug.errors import UsageError
from fairseq_advaug.model.execution import Execution, has_bf16
from fairseq_advaug.ops.vocabulary import Vocabulary
from fairseq_advaug.text.subwords import BYTE_PIECE

logger = logging.getLogger(__name__)

# What fills a dictionary up, and the pieces for bytes, which are no text on their own.
_FILLER = re.compile(rf"madeupword\d{{4}}|{BYTE_PIECE.pattern}")


def execution_of(cfg: SharedConfig) -> Execution:
    # `is True`, because outside fairseq's commands these still hold their "${...}".
    if cfg.advaug_bf16 and (cfg.advaug_fp16 is True or cfg.advaug_amp is True):
        raise UsageError("--advaug-bf16 replaces --fp16 and --amp; give only one of them")
    return Execution(fast=cfg.advaug_path == "fast", bf16=cfg.advaug_bf16)


def refuse_sharding(cfg: SharedConfig) -> None:
    if cfg.advaug_ddp_backend == "fully_sharded":
        raise UsageError(
            "--ddp-backend fully_sharded hides the embedding table, which augmentation reads; "
            "use pytorch_ddp or legacy_ddp"
        )


@functools.cache
def warn_if_slow(execution: Execution, device: torch.device) -> None:
    if execution.bf16 and not has_bf16(device):
        logger.warning(f"this {device.type} has no bf16 instructions: --advaug-bf16 is slower here")


def vocabularies_of(task: Any, cfg: SharedConfig) -> tuple[Vocabulary, Vocabulary]:
    """The source's and the target's."""
    dictionaries = task.source_dictionary, task.target_dictionary
    if dictionaries[0] is None or not (hasattr(task, "src_dict") or hasattr(task, "langs")):
        raise UsageError(
            "--criterion advaug needs source and target text: use a translation --task"
        )
    protected = _language_tags(task)
    for name in filter(None, map(str.strip, cfg.advaug_protect.split(","))):
        pattern = re.compile(".*".join(map(re.escape, name.split("*"))))
        matches = {s for each in dictionaries for s in each.symbols if pattern.fullmatch(s)}
        if not matches:
            raise UsageError(
                f"--advaug-protect: neither dictionary has '{name}'; "
                "a protected token must be one symbol, which BPE has not split"
            )
        protected |= matches
    return vocabulary_of(dictionaries[0], protected), vocabulary_of(dictionaries[1], protected)


def _language_tags(task: Any) -> set[str]:
    """The symbols that mBART's task and the multilingual one add to their dictionaries."""
    languages = getattr(task, "langs", ())
    return {"<mask>", *(form.format(name) for name in languages for form in ("[{}]", "__{}__"))}


def vocabulary_of(dictionary: Dictionary, protected: set[str] | None = None) -> Vocabulary:
    ordinary = torch.tensor([symbol not in (protected or ()) for symbol in dictionary.symbols])
    ordinary[[dictionary.pad(), dictionary.bos(), dictionary.eos()]] = False
    candidate = ordinary & torch.tensor([not _FILLER.fullmatch(s) for s in dictionary.symbols])
    candidate[dictionary.unk()] = False
    if not candidate.any():
        raise UsageError("no word of the dictionary may be proposed; shorten --advaug-protect")
    count = int(candidate.sum())
    return Vocabulary(
        ordinary, candidate, count, dictionary.pad(), dictionary.eos(), dictionary.unk()
    )
