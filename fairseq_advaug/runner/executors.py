"""Where stages run: in processes on this machine, side by side over its cores and GPUs."""

import contextlib
import multiprocessing
import os
import signal
from collections.abc import Iterator
from dataclasses import dataclass
from multiprocessing.process import BaseProcess
from typing import Any, Protocol

import torch

from fairseq_advaug.errors import UsageError
from fairseq_advaug.experiments.experiment import Experiment
from fairseq_advaug.runner.stage import Stage
from fairseq_advaug.runner.worker import Task

# A server that has done the imports saves each stage some seconds. CUDA does not survive a fork.
START_METHODS = {"cpu": "forkserver", "cuda": "spawn"}
_PRELOADED = ["fairseq_advaug.cli", "fairseq_cli.train"]
_DEVICES = "CUDA_VISIBLE_DEVICES"


class Job(Protocol):
    def is_running(self) -> bool: ...

    def stop(self) -> None: ...


class Executor(Protocol):
    gpus: int  # Of each stage.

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
    def __init__(self, experiment: Experiment, jobs: int, gpus: int | None) -> None:
        """By default, the jobs share out the visible GPUs, and the threads."""
        self._user_dir = experiment.user_dir
        self._threads = experiment.threads or max(1, torch.get_num_threads() // jobs)
        count = 0 if "cpu" in experiment.user_flags else torch.cuda.device_count()
        self.gpus = min(count, max(1, count // jobs)) if gpus is None else gpus
        if not 0 <= self.gpus <= count:
            raise UsageError(f"--gpus is {self.gpus}, and {count} are visible; give at most that")
        visible = os.environ.get(_DEVICES, ",".join(map(str, range(count)))).split(",")
        self._devices = [
            ",".join(visible[(slot * self.gpus + i) % count] for i in range(self.gpus))
            for slot in range(jobs)
        ]
        self._slots: list[_Process | None] = [None] * jobs

    def start(self, stage: Stage) -> Job | None:
        free = (i for i, job in enumerate(self._slots) if job is None or not job.is_running())
        if (slot := next(free, None)) is None:
            return None
        devices = self._devices[slot] if stage.is_heavy else ""
        context: Any = multiprocessing.get_context(START_METHODS["cuda" if devices else "cpu"])
        multiprocessing.set_forkserver_preload(_PRELOADED)
        task = Task(stage, self._user_dir, self._threads, {_DEVICES: devices})
        process = context.Process(target=task.run_as_child)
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
