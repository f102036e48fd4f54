"""Pads fairseq's batches to a few shapes. Their sentences stay as they are.

Filler sentences would give fewer shapes, but `aut` would mix with them and the curriculum would
count them.
"""

from typing import Any

from torch import Tensor
from torch.nn import functional

from fairseq_advaug.augment.rewriting import NOISY_SOURCE

Sample = dict[str, Any]
_SLACK = 1.25


def padded_length(length: int, sentences: int, max_tokens: int | None) -> int:
    """The length that fills the batch, as most batches nearly do, or else one of a ladder."""
    full = (max_tokens or 0) // sentences
    if length <= full <= _SLACK * length:
        return full
    rung = max(2 ** (length.bit_length() - 3), 4)  # Four of them for each doubling.
    return -(-length // rung) * rung


def padded(sample: Sample, pad: int, max_tokens: int | None) -> Sample:
    """What a step reads of a batch, with more padding on the right."""

    def widened(*alike: Tensor) -> list[Tensor]:
        length = padded_length(max(each.size(1) for each in alike), len(alike[0]), max_tokens)
        return [functional.pad(each, (0, length - each.size(1)), value=pad) for each in alike]

    inputs = sample["net_input"]
    source, noisy = widened(inputs["src_tokens"], sample.get(NOISY_SOURCE, inputs["src_tokens"]))
    previous, target = widened(inputs["prev_output_tokens"], sample["target"])
    return {
        "id": sample["id"],
        "ntokens": sample["ntokens"],
        "net_input": {"src_tokens": source, "prev_output_tokens": previous},
        "target": target,
        **({NOISY_SOURCE: noisy} if NOISY_SOURCE in sample else {}),
    }
