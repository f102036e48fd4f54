"""Stages as Slurm jobs, through submitit. A job that is requeued resumes its stage."""

import shutil
import subprocess
import time
from dataclasses import dataclass
from typing import Any

from fairseq_advaug.errors import UsageError
from fairseq_advaug.experiments.experiment import Experiment
from fairseq_advaug.runner.executors import Job, LocalExecutor
from fairseq_advaug.runner.stage import Stage
from fairseq_advaug.runner.worker import Task

_MINUTES = 240  # A job that needs longer is requeued, and goes on.
_MOST_REQUEUES = 200
_SECONDS_BETWEEN_LOOKS = 5


class _Queue:
    """squeue, since some clusters have no sacct. A requeued job never leaves its list."""

    def __init__(self) -> None:
        self._listed: set[str] = set()
        self._time = -float("inf")

    def add(self, job: str) -> None:
        self._listed.add(job)

    def has(self, job: str) -> bool:
        if time.monotonic() - self._time > _SECONDS_BETWEEN_LOOKS:
            answer = _ask("squeue", "--noheader", "--me", "--all", "--format=%i")
            if answer.returncode == 0:  # A busy controller must not make the jobs look ended.
                self._listed = set(answer.stdout.split())
            self._time = time.monotonic()
        return job in self._listed


def _ask(*command: str) -> "subprocess.CompletedProcess[str]":
    return subprocess.run(command, capture_output=True, text=True, check=False)


@dataclass(frozen=True)
class _SlurmJob:
    number: str
    queue: _Queue

    def is_running(self) -> bool:
        return self.queue.has(self.number)

    def stop(self) -> None:
        if self.is_running():
            _ask("scancel", self.number)


class SlurmExecutor:
    """Light stages, such as the report, run on this machine."""

    def __init__(self, experiment: Experiment) -> None:
        try:
            import submitit
        except ImportError:
            raise UsageError(
                "--executor slurm needs `pip install 'fairseq-advaug[slurm]'`"
            ) from None
        if not all(map(shutil.which, ("sbatch", "squeue", "sinfo", "srun"))):
            raise UsageError("--executor slurm needs Slurm's commands; run it on a login node")
        if "%" in str(experiment.out.absolute()):
            raise UsageError("Slurm reads a % in a path as a pattern; name another --out")
        self._submitit: Any = submitit
        self._experiment, self._options = experiment, _sbatch_options(experiment.slurm)
        self._local, self._queue = LocalExecutor(experiment, 1, 0), _Queue()
        self._jobs: list[_SlurmJob] = []
        self.gpus = self._offered_gpus() if experiment.gpus is None else experiment.gpus

    def _offered_gpus(self) -> int:
        partition = [f"--partition={v}" for k, v in self._options.items() if k == "partition"]
        offers = "gpu" in _ask("sinfo", "--noheader", "--format=%G", *partition).stdout
        return int(offers and "cpu" not in self._experiment.user_flags)

    def start(self, stage: Stage) -> Job | None:
        experiment = self._experiment
        if not stage.is_heavy:
            return self._local.start(stage)
        self._jobs = [job for job in self._jobs if job.is_running()]
        if len(self._jobs) == experiment.jobs:
            return None
        threads = experiment.threads or 1
        folder = experiment.out / "stages" / "slurm"
        executor = self._submitit.SlurmExecutor(folder, max_num_timeout=_MOST_REQUEUES)
        options = {"job-name": stage.name, "time": _MINUTES, "cpus-per-task": threads}
        options |= {"gres": f"gpu:{self.gpus}"} if self.gpus else {}
        options = {key.replace("-", "_"): v for key, v in (options | self._options).items()}
        executor.update_parameters(additional_parameters=options)
        try:
            number = executor.submit(Task(stage, experiment.user_dir, threads)).job_id
        except self._submitit.core.utils.FailedJobError as error:
            cause = " ".join(str(error).split())
            raise UsageError(f"Slurm refuses the job ({cause}); mend --slurm or --gpus") from None
        self._queue.add(number)
        self._jobs.append(_SlurmJob(number, self._queue))
        return self._jobs[-1]


def _sbatch_options(given: list[str]) -> dict[str, Any]:
    options = dict(each.partition("=")[::2] for each in given)
    if not all(options) or not all(options.values()):
        raise UsageError("--slurm takes sbatch's options as NAME=VALUE, such as partition=gpu")
    return {name.replace("_", "-"): value for name, value in options.items()}
