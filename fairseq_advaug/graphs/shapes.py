"""Pads fairseq's batches to a few shapes. Their sentences stay as they are.

Filler sentences would give fewer shapes, but `aut` would mix with them and the curriculum would
count them.
"""

from collections.abc import Sequence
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


def padded_lengths(lengths: Sequence[int], sentences: int, max_tokens: int | None) -> list[int]:
    """One for both sides, which gives the fewest shapes, unless that would double a side."""
    common = padded_length(max(lengths), sentences, max_tokens)
    own = (padded_length(length, sentences, None) for length in lengths)
    return [length if 2 * length <= common else common for length in own]


def padded(sample: Sample, pad: int, max_tokens: int | None) -> Sample:
    """What a step reads of a batch, padded on the right."""
    inputs, noisy = sample["net_input"], sample.get(NOISY_SOURCE)
    longest = max(each.size(1) for each in (inputs["src_tokens"], noisy) if each is not None)
    lengths = longest, sample["target"].size(1)
    source, target = padded_lengths(lengths, len(sample["target"]), max_tokens)

    def widened(tokens: Tensor, length: int) -> Tensor:
        return functional.pad(tokens, (0, length - tokens.size(1)), value=pad)

    return {
        "id": sample["id"],
        "ntokens": sample["ntokens"],
        "net_input": {
            "src_tokens": widened(inputs["src_tokens"], source),
            "prev_output_tokens": widened(inputs["prev_output_tokens"], target),
        },
        "target": widened(sample["target"], target),
        **({} if noisy is None else {NOISY_SOURCE: widened(noisy, source)}),
    }
