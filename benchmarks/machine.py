"""How many runs of the tiny model a machine holds at once, and what to call it in scores.csv."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

import torch

_BYTES_OF_A_RUN = 3 * 2**30  # On a GPU: a guess that leaves room for CUDA's context.


@dataclass(frozen=True, eq=False)
class Slot:
    hardware: str
    environment: dict[str, str]


def slots(count: int | None, threads: int) -> list[Slot]:
    """Each thread of a run needs a core, also to feed its GPU."""
    fitting, gpus = max(len(os.sched_getaffinity(0)) // threads, 1), torch.cuda.device_count()
    environment = {"OMP_NUM_THREADS": str(threads)}
    if not gpus:
        name = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
        # `compare` computes in bf16 where the processor has it.
        precision = "bf16" if torch.cpu._is_avx512_bf16_supported() else "fp32"
        width = "one thread" if threads == 1 else f"{threads} threads"
        hardware = f"{name[0] if name else 'CPU'}, {precision}, {width}"
        return [Slot(hardware, environment) for _ in range(count or fitting)]
    card = torch.cuda.get_device_properties(0)
    count = count or min(fitting, gpus * max(card.total_memory // _BYTES_OF_A_RUN, 1))
    ids = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(map(str, range(gpus)))).split(",")
    return [
        Slot(
            f"{card.name}, fp16, {-(-count // gpus)} runs at once",
            environment | {"CUDA_VISIBLE_DEVICES": ids[index % gpus]},
        )
        for index in range(count)
    ]
