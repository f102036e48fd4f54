"""Lets torch's idle threads sleep, for as long as other programs need the same cores.

Between two operations they spin, which is fastest on a free machine. On a busy one, a spinning
thread holds the core that a thread with work is waiting for, and a step takes ten times as long.
OpenMP has no switch for this in a running program. But GNU's stops spinning whenever it manages
more threads than there are cores, so we give it spare ones that do nothing.
"""

import functools
import math
import os
import threading
import time
from pathlib import Path
from typing import Any

import torch
from fairseq.trainer import Trainer

from fairseq_advaug.fairseq_patches.repairs import around

CPU_TIMES = Path("/proc/stat")
_SECONDS_BETWEEN_LOOKS = 1
_TOLERATED_CORES = 0.3  # Others may use this much more than our threads leave them.


def _others_seconds() -> float:
    """The time that other processes have had on our cores, up to a constant."""
    ours = {f"cpu{number}" for number in os.sched_getaffinity(0)}
    rows = (line.split() for line in CPU_TIMES.read_text().splitlines())
    ticks = sum(int(each) for row in rows if row[0] in ours for each in row[1:4])
    return ticks / os.sysconf("SC_CLK_TCK") - time.process_time()


def _hold_a_team(release: threading.Event) -> None:
    """Each thread that runs a parallel operation gets a team of its own, until it ends."""
    torch.ones(2**15 * torch.get_num_threads() + 1)
    release.wait()


class CoreSharing:
    def __init__(self) -> None:
        self._looked, self._others = time.monotonic(), _others_seconds()
        self._release: threading.Event | None = None

    def look(self) -> None:
        cores, threads = len(os.sched_getaffinity(0)), torch.get_num_threads()
        if threads == 1 or (now := time.monotonic()) - self._looked < _SECONDS_BETWEEN_LOOKS:
            return
        others = _others_seconds()
        used = (others - self._others) / (now - self._looked)
        self._looked, self._others = now, others
        is_busy = used > max(cores - threads, 0) + _TOLERATED_CORES
        if is_busy and self._release is None:
            self._release = threading.Event()
            for _ in range(math.ceil(cores / (threads - 1))):
                threading.Thread(target=_hold_a_team, args=[self._release], daemon=True).start()
        elif not is_busy and self._release is not None:
            self._release.set()
            self._release = None


_sharing = functools.cache(CoreSharing)


def _train_step(stock: Any, trainer: Any, *args: Any, **kwargs: Any) -> Any:
    if not trainer.cuda:
        _sharing().look()
    return stock(trainer, *args, **kwargs)


if CPU_TIMES.exists():  # On Linux.
    around(Trainer, "train_step")(_train_step)
    os.register_at_fork(after_in_child=_sharing.cache_clear)
