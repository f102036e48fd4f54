"""Pads fairseq's batches to a few shapes. Their sentences stay as they are.

Filler sentences would give fewer shapes, but `aut` would mix with them and the curriculum would
count them.
"""

from typing import Any

from fairseq import utils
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
    """What a step reads of a batch, with both sides padded on the right to one length."""
    inputs = {key: sample["net_input"][key] for key in ("src_tokens", "prev_output_tokens")}
    others = {key: sample[key] for key in ("target", NOISY_SOURCE) if key in sample}
    longest = max(tokens.size(1) for tokens in (*inputs.values(), *others.values()))
    length = padded_length(longest, len(sample["target"]), max_tokens)

    def widened(tokens: Tensor) -> Tensor:
        return functional.pad(tokens, (0, length - tokens.size(1)), value=pad)

    batch = utils.apply_to_sample(widened, {"net_input": inputs, **others})
    return {"id": sample["id"], "ntokens": sample["ntokens"], **batch}
