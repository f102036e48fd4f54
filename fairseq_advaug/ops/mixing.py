"""Interpolation of sentences (Eq. 9)."""

import torch
from torch import Tensor


def mix_with_partners(
    embeddings: Tensor, mask: Tensor, partners: Tensor, share: Tensor
) -> tuple[Tensor, Tensor]:
    """Eq. 9: share * sentence + (1 - share) * its partner, and the mask of the result.

    Embeddings are [B, L, D]; partners and share are [B]. A pad counts as a zero vector.
    """
    own = embeddings * mask[..., None]
    other = own.index_select(0, partners)
    return torch.lerp(other, own, share[:, None, None].to(own.dtype)), mask | mask[partners]


def mix_versions(embeddings: Tensor, shares: Tensor) -> Tensor:
    """[B, L, D] from N consecutive versions of each sentence, [B * N, L, D], and shares [B, N]."""
    versions = embeddings.unflatten(0, shares.shape)
    return (versions * shares[..., None, None].to(embeddings.dtype)).sum(1)
