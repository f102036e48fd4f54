"""Which GPUs torch can really compute on."""

import functools
import logging
import subprocess
import sys

logger = logging.getLogger(__name__)

_PROBE = """
import torch
for index in range(torch.cuda.device_count()):
    try:
        (torch.ones(1, device=f"cuda:{index}") + 1).item()
        print("usable", index)
    except Exception as error:
        print("unusable", str(error).strip().partition("\\n")[0])
"""


@functools.cache
def usable_gpus() -> tuple[int, ...]:
    """torch also counts a GPU whose driver is too old, or that it has no kernels for."""
    import torch

    if not (count := torch.cuda.device_count()):
        return ()
    # In a process of its own, or this one would hold memory on every GPU for as long as it lives.
    probe = [sys.executable, "-c", _PROBE]
    answer = subprocess.run(probe, capture_output=True, text=True, errors="replace", check=False)
    lines = [line.partition(" ")[::2] for line in answer.stdout.splitlines()]
    usable = tuple(int(rest) for word, rest in lines if word == "usable")
    if len(usable) < count:
        cause = next((rest for word, rest in lines if word == "unusable"), "CUDA does not start")
        logger.warning(
            f"note: torch cannot use {count - len(usable)} of {count} GPUs ({cause}); "
            f"going on with the {'others' if usable else 'CPU'}"
        )
    return usable
