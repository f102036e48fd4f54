"""Stages as Slurm jobs, through submitit. A job that is requeued resumes its stage."""

import os
import shutil
import subprocess
import time
from dataclasses import dataclass, replace
from typing import Any

from fairseq_advaug.common.stock_training import SAVE_WITHIN_EPOCHS
from fairseq_advaug.errors import UsageError
from fairseq_advaug.runner.executors import Job, LocalExecutor
from fairseq_advaug.runner.resources import Resources
from fairseq_advaug.runner.sbatch import SbatchOptions
from fairseq_advaug.runner.stage import Stage
from fairseq_advaug.runner.worker import Work

_JOBS = 16
_MINUTES = 240  # A job that needs longer is requeued, and goes on.
_MOST_REQUEUES = 200
_SECONDS_BETWEEN_LOOKS = 5
_SECONDS_WITHOUT_ANSWER = 900  # A controller may be busy or restart, but not for this long.
_SECONDS_FOR_NFS = 90  # By default, NFS may show a folder as it was 60 seconds ago.


class _Queue:
    """squeue, since some clusters have no sacct. A requeued job never leaves its list."""

    def __init__(self) -> None:
        self.listed: set[str] = set()
        self._asked = self._answered = -float("inf")

    def refresh(self) -> None:
        if (now := time.monotonic()) - self._asked < _SECONDS_BETWEEN_LOOKS:
            return
        self._asked = now
        answer = _ask("squeue", "--noheader", f"--user={os.getuid()}", "--all", "--format=%i")
        if answer.returncode == 0:
            self.listed, self._answered = set(answer.stdout.split()), now
        elif now - self._answered > _SECONDS_WITHOUT_ANSWER:
            raise UsageError(
                f"squeue fails ({' '.join(answer.stderr.split())}); "
                "once Slurm answers, run the command again to go on"
            )


def _ask(*command: str) -> "subprocess.CompletedProcess[str]":
    return subprocess.run(command, capture_output=True, text=True, check=False)


@dataclass
class _SlurmJob:
    number: str
    stage: Stage
    queue: _Queue
    last_listed: float

    def is_running(self) -> bool:
        """Also for a while after its end, until its record has reached this machine."""
        self.queue.refresh()
        if self.number in self.queue.listed:
            self.last_listed = time.monotonic()
            return True
        is_overdue = time.monotonic() - self.last_listed > _SECONDS_FOR_NFS
        return not is_overdue and not self.stage.is_finished()

    def stop(self) -> None:
        if self.number in self.queue.listed:
            _ask("scancel", self.number)


class SlurmExecutor:
    """Light stages, such as the report, run on this machine."""

    def __init__(self, resources: Resources) -> None:
        try:
            import submitit
        except ImportError:
            raise UsageError(
                "--executor slurm needs `pip install 'fairseq-advaug[slurm]'`"
            ) from None
        if not all(map(shutil.which, ("sbatch", "squeue", "sinfo", "srun"))):
            raise UsageError("--executor slurm needs Slurm's commands; run it on a login node")
        self._submitit: Any = submitit
        self._resources, self._options = resources, SbatchOptions.parse(resources.slurm)
        self._local, self._queue = LocalExecutor(replace(resources, jobs=1, gpus=0)), _Queue()
        self._jobs: list[_SlurmJob] = []
        self.gpus = 0 if resources.cpu else self._count_gpus()
        threads = resources.threads or self._options.threads
        self._threads = threads or (None if self._options.sizes_the_job else 1)

    def _count_gpus(self) -> int:
        counts = {self._resources.gpus, self._options.gpus}
        given = [count for count in counts if count is not None]
        if len(given) > 1:
            raise UsageError("--gpus and --slurm ask for different numbers of GPUs; give only one")
        return given[0] if given else int(self._offers_gpus())

    def _offers_gpus(self) -> bool:
        """In the partition that the jobs will go to. sinfo marks the default one with a star."""
        named = self._options.given.get("partition") or os.environ.get("SBATCH_PARTITION")
        only = [f"--partition={named}"] if named else []
        lines = _ask("sinfo", "--noheader", "--format=%P %G", *only).stdout.splitlines()
        offers = (line.partition(" ")[::2] for line in lines)
        return any("gpu" in gres for name, gres in offers if named or name.endswith("*"))

    def start(self, stage: Stage) -> Job | None:
        folder = stage.out.absolute() / "stages" / "slurm"
        if "%" in str(folder):
            raise UsageError("Slurm reads a % in a path as a pattern; name another --out")
        if not f"{folder}{stage.name}".isprintable():
            raise UsageError("a line break cannot stand in a job's script; mend --out or --method")
        if not stage.is_heavy:
            return self._local.start(stage)
        self._queue.refresh()  # So nothing is submitted that could not be followed.
        self._jobs = [job for job in self._jobs if job.number in self._queue.listed]
        if len(self._jobs) >= (self._resources.jobs or _JOBS):
            return None
        executor = self._submitit.SlurmExecutor(folder, max_num_timeout=_MOST_REQUEUES)
        executor.update_parameters(**self._parameters(stage))
        work = Work(stage, self._resources.user_dir, self._threads, {SAVE_WITHIN_EPOCHS: "1"})
        try:
            number = executor.submit(work).job_id
        except self._submitit.core.utils.FailedJobError as error:
            cause = " ".join(str(error).split())
            raise UsageError(f"Slurm refuses the job ({cause}); mend --slurm or --gpus") from None
        self._queue.listed.add(number)
        self._jobs.append(_SlurmJob(number, stage, self._queue, time.monotonic()))
        return self._jobs[-1]

    def _parameters(self, stage: Stage) -> dict[str, Any]:
        options: dict[str, Any] = {"job-name": stage.name, "time": _MINUTES}
        if self._threads and "cpus-per-gpu" not in self._options.given:
            options["cpus-per-task"] = self._threads
        options |= self._options.with_gpus(self.gpus)
        cores = options.get("cpus-per-task")
        return {
            "additional_parameters": {key.replace("-", "_"): v for key, v in options.items()},
            # Some versions of srun do not inherit this from sbatch.
            "srun_args": [f"--cpus-per-task={cores}"] if cores else [],
        }
