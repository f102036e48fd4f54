"""Where stages run: in processes on this machine, side by side over its cores and GPUs."""

import contextlib
import functools
import itertools
import multiprocessing
import os
import signal
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from multiprocessing.process import BaseProcess
from typing import Any, Protocol

from fairseq_advaug.common import gpus
from fairseq_advaug.errors import UsageError
from fairseq_advaug.runner.resources import Resources
from fairseq_advaug.runner.stage import Stage
from fairseq_advaug.runner.worker import Work

# A server that has done the imports saves each stage some seconds. It sees no GPU.
FORKING = "forkserver"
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
        work = Work(stage, self._user_dir, self._threads, {_DEVICES: devices})
        # fairseq counts the GPUs as it is imported, so several need a new interpreter.
        forks = not devices or (self.gpus == 1 and _fork_can_use(devices))
        self._slots[slot] = _Process(_started(work.run_as_child, None if forks else devices))
        return self._slots[slot]


def _started(work: Callable[[], None], devices_of_new_interpreter: str | None) -> BaseProcess:
    context: Any = multiprocessing.get_context("spawn" if devices_of_new_interpreter else FORKING)
    multiprocessing.set_forkserver_preload(_PRELOADED)
    process: BaseProcess = context.Process(target=work)
    with _visible(devices_of_new_interpreter or ""):
        process.start()
    return process


@functools.cache
def _fork_can_use(device: str) -> bool:
    """Some libraries start CUDA as they are imported, and then it does not work in a fork."""
    process = _started(functools.partial(_compute_on, device), None)
    process.join()
    return process.exitcode == 0


def _compute_on(device: str) -> None:
    import torch

    os.environ[_DEVICES] = device
    try:
        torch.ones(1, device="cuda").item()
    except (RuntimeError, AssertionError):
        sys.exit(1)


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
