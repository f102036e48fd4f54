"""How many rows are scored against the whole vocabulary at once."""

from collections.abc import Iterator

from torch import Tensor

from fairseq_advaug.common import devices

# A CPU's chunk should stay in its cache. From 32 MiB on, malloc also maps each tensor afresh,
# and the page faults cost more than the product.
CPU_ROWS = 256
CPU_ELEMENTS = 2**22
# A GPU's should be large enough to hide kernel launches.
GPU_ELEMENTS = 2**26
ROW_MULTIPLE = 32
LAYER_ROW_MULTIPLE = 64  # For the position-wise layers.


def cpu_rows(words: int) -> int:
    fitting = CPU_ELEMENTS // words // ROW_MULTIPLE * ROW_MULTIPLE
    return min(CPU_ROWS, max(fitting, 2 * ROW_MULTIPLE))  # Thinner products are slow.


def in_chunks(*rows: Tensor, words: int, fast: bool) -> Iterator[tuple[Tensor, ...]]:
    """Matching parts of tensors [R, ...]. The plain path takes them whole."""
    if not fast:
        return iter([rows])
    size = cpu_rows(words) if devices.on_host(rows[0]) else max(GPU_ELEMENTS // words, 1)
    return zip(*(each.split(size) for each in rows), strict=True)
