"""Where stages run: in processes on this machine, side by side over its cores and GPUs."""

import contextlib
import itertools
import multiprocessing
import os
import signal
from collections.abc import Iterator
from dataclasses import dataclass
from multiprocessing.process import BaseProcess
from typing import Any, Protocol

from fairseq_advaug.common import gpus
from fairseq_advaug.errors import UsageError
from fairseq_advaug.runner.resources import Resources
from fairseq_advaug.runner.stage import Stage
from fairseq_advaug.runner.worker import Work

# A server that has done the imports saves each stage some seconds. CUDA does not survive a fork.
START_METHODS = {"cpu": "forkserver", "cuda": "spawn"}
_PRELOADED = ["fairseq_cli.train", "fairseq_advaug", "sacremoses"]
_DEVICES = "CUDA_VISIBLE_DEVICES"


class Job(Protocol):
    def is_running(self) -> bool: ...

    def stop(self) -> None: ...


class Executor(Protocol):
    gpus: int  # Of each stage that runs a model.

    def start(self, stage: Stage) -> Job | None:
        """None if there is no room for it now."""


@dataclass(frozen=True)
class _Process:
    process: BaseProcess

    def is_running(self) -> bool:
        return self.process.is_alive()

    def stop(self) -> None:
        assert self.process.pid is not None
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, signal.SIGKILL)  # Its own children are in its group.
        self.process.kill()
        self.process.join()


class LocalExecutor:
    def __init__(self, resources: Resources) -> None:
        """By default a job has one GPU, on any machine, and there is a job for each GPU."""
        import torch

        usable = () if resources.cpu or resources.gpus == 0 else gpus.usable_gpus()
        self.gpus = min(len(usable), 1) if resources.gpus is None else resources.gpus
        if self.gpus > len(usable):
            raise UsageError(f"--gpus is {self.gpus}, and torch can use {len(usable)}; give fewer")
        jobs = resources.jobs or (len(usable) // self.gpus if self.gpus else 1)
        self._user_dir = resources.user_dir
        self._threads = resources.threads or max(1, torch.get_num_threads() // jobs)
        visible = os.environ.get(_DEVICES)
        names = itertools.cycle(visible.split(",")[i] if visible else str(i) for i in usable)
        self._devices = [",".join(itertools.islice(names, self.gpus)) for _ in range(jobs)]
        self._slots: list[_Process | None] = [None] * jobs

    def start(self, stage: Stage) -> Job | None:
        free = (i for i, job in enumerate(self._slots) if job is None or not job.is_running())
        if (slot := next(free, None)) is None:
            return None
        devices = self._devices[slot] if stage.is_heavy else ""
        context: Any = multiprocessing.get_context(START_METHODS["cuda" if devices else "cpu"])
        multiprocessing.set_forkserver_preload(_PRELOADED)
        work = Work(stage, self._user_dir, self._threads, {_DEVICES: devices})
        process = context.Process(target=work.run_as_child)
        with _visible(devices):
            process.start()
        self._slots[slot] = _Process(process)
        return self._slots[slot]


@contextlib.contextmanager
def _visible(devices: str) -> Iterator[None]:
    """A new interpreter must see only its own GPUs from its first import on."""
    before = os.environ.get(_DEVICES)
    os.environ[_DEVICES] = devices
    try:
        yield
    finally:
        if before is None:
            del os.environ[_DEVICES]
        else:
            os.environ[_DEVICES] = before
