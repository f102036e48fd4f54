"""What fairseq expects of an older numpy."""

import os
import types
from typing import Any

import numpy as np
from fairseq.data import bucket_pad_length_dataset, data_utils
from fairseq.data.indexed_dataset import MMapIndexedDataset

from fairseq_advaug.fairseq_patches.repairs import probing, raises, repair


@repair("numpy-compat", "--sample-break-mode eos and --num-batch-buckets need np.compat")
def _restore_numpy_compat() -> bool:
    if not raises(AttributeError, lambda: getattr(np, "compat").long):  # noqa: B009
        return False
    vars(np)["compat"] = types.SimpleNamespace(long=int)
    return True


@repair("length-buckets", "--num-batch-buckets passes np.percentile a keyword that it has lost")
def _replace_get_buckets() -> bool:
    if not raises(TypeError, lambda: data_utils.get_buckets(np.arange(4), 2)):
        return False

    def get_buckets(sizes: np.ndarray, num_buckets: int) -> np.ndarray:
        upper_edges = np.linspace(0, 100, num_buckets + 1)[1:]
        return np.unique(np.percentile(sizes, upper_edges, method="lower"))

    data_utils.get_buckets = bucket_pad_length_dataset.get_buckets = get_buckets
    return True


@repair("index-offsets", "binarising with several workers overflows the offsets past 2 GiB")
def _widen_index_offsets() -> bool:
    stock_writer = MMapIndexedDataset.Index.writer
    # Merging the workers' files yields int32 sizes, which numpy 2 no longer widens in a sum.
    sizes = np.array([2**30, 1], dtype=np.int32)
    with probing():
        if int(stock_writer(os.devnull, np.uint16)._get_pointers(sizes)[1]) == 2**31:
            return False

    def writer(path: str, dtype: Any) -> Any:
        index = stock_writer(path, dtype)
        stock_get_pointers = index._get_pointers
        index._get_pointers = lambda sizes: stock_get_pointers(map(int, sizes))
        return index

    MMapIndexedDataset.Index.writer = staticmethod(writer)
    return True
