"""The one place that tells a CPU's branch of the fast path from a GPU's.

Call it as `devices.on_host(...)`: tests replace it, to run every branch of a GPU on a CPU.
"""

from torch import Tensor


def on_host(values: Tensor) -> bool:
    """Whether the values can be read without waiting for a device, and launches cost nothing."""
    return values.is_cpu
