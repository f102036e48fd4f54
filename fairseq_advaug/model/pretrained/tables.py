"""The tables of a pretrained model, in the order of fairseq's dictionary and without any scale."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from fairseq_advaug.pretrained.description import ABSENT, Description

PAD = 1  # In every dictionary of fairseq's.
_BIAS_OF_ABSENT = -100.0


class Table(nn.Module):
    """Its padding symbol learns like any other, since T5's decoder starts with it."""

    padding_idx = PAD

    def __init__(self, rows: Tensor) -> None:
        super().__init__()
        self.weight = nn.Parameter(rows)
        self.num_embeddings, self.embedding_dim = rows.shape

    def forward(self, tokens: Tensor) -> Tensor:
        return functional.embedding(tokens, self.weight)

    def keep_padding_row(self) -> None:
        def without_gradient(weight: Tensor) -> None:
            assert weight.grad is not None
            weight.grad[PAD] = 0

        self.weight.register_post_accumulate_grad_hook(without_gradient)


class _WithNewRows(torch.autograd.Function):
    """Writes the new rows into their places. Joining the two would copy a gigabyte for NLLB."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor, new_rows: Tensor) -> Tensor:
        ctx.count = len(new_rows)
        rows.data[-ctx.count :] = new_rows
        return rows.detach()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[None, Tensor]:
        return None, gradient[-ctx.count :].clone()


class MostlyFrozenTable(nn.Module):
    """Only its last rows learn: the new tags and characters, which know nothing yet."""

    padding_idx = PAD

    def __init__(self, rows: Tensor, new: int) -> None:
        super().__init__()
        self.rows = nn.Parameter(rows, requires_grad=False)
        self.new_rows = nn.Parameter(rows[-new:].clone())
        self.num_embeddings, self.embedding_dim = rows.shape

    @property
    def weight(self) -> Tensor:
        return _WithNewRows.apply(self.rows, self.new_rows)

    def forward(self, tokens: Tensor) -> Tensor:
        among_new = tokens - (len(self.rows) - len(self.new_rows))
        new = functional.embedding(among_new.clamp_min(0), self.new_rows)
        return torch.where(among_new[..., None] >= 0, new, functional.embedding(tokens, self.rows))


def _original_ids(description: Description) -> Tensor:
    """The original row that each symbol of the dictionary starts from."""
    first, count = description.first_new, len(description.new)
    starts = torch.tensor([each.start for each in description.new], dtype=torch.long)
    inserted = torch.cat(
        [torch.arange(first), starts, torch.arange(first, description.size - count)]
    )
    return inserted[torch.tensor(description.ids).clamp_min(0)]


@torch.no_grad()
def starting_rows(description: Description, original: Tensor) -> Tensor:
    """[V, D], for the symbols of the dictionary."""
    rows = original[_original_ids(description)]
    if description.specials[0] == ABSENT:
        rows[0] = 0
    # Half of a new character is random: copies of one row would take long to grow apart.
    generator, sample = torch.Generator().manual_seed(1), original[:: len(original) // 4096 + 1]
    for row, piece in enumerate(description.new, len(rows) - len(description.new)):
        if not piece.is_tag:
            noise = torch.normal(sample.mean(0), sample.std(0), generator=generator)
            rows[row] = (rows[row] + noise) / 2
    return rows


def starting_bias(description: Description, original: Tensor) -> Tensor:
    bias = original[_original_ids(description)]
    return bias.masked_fill(torch.tensor(description.ids) == ABSENT, _BIAS_OF_ABSENT)
