"""A sentence's tokens become text after one fetch from the GPU. No result changes.

fairseq waits for the device several times for each token, and for each source that
fairseq-interactive prints, that took longer than its translation.
"""

from collections.abc import Callable
from typing import Any

from fairseq.data import Dictionary
from torch import Tensor

from fairseq_advaug.fairseq_patches.repairs import around


@around(Dictionary, "string")
def _string(
    stock: Callable[..., str], dictionary: Dictionary, tensor: Any, *args: Any, **kwargs: Any
) -> str:
    is_sentence = isinstance(tensor, Tensor) and tensor.dim() == 1
    return stock(dictionary, tensor.tolist() if is_sentence else tensor, *args, **kwargs)
