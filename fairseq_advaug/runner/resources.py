"""All that an executor is told."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from fairseq_advaug.errors import UsageError
from fairseq_advaug.runner.sbatch import SbatchOptions

EXECUTORS = ("local", "slurm")


@dataclass(frozen=True)
class Resources:
    """Each field but `cpu` is the option of that name. None leaves the choice to the executor."""

    executor: str = "local"
    jobs: int | None = None
    threads: int | None = None  # Of each job.
    gpus: int | None = None  # Of each job.
    slurm: Sequence[str] = ()
    cpu: bool = False  # Whether the user's flags keep training off the GPUs.
    user_dir: Path | None = None

    def __post_init__(self) -> None:
        if self.executor not in EXECUTORS:
            raise UsageError(f"--executor takes {' or '.join(EXECUTORS)}, not '{self.executor}'")
        for name, least in (("jobs", 1), ("threads", 1), ("gpus", 0)):
            if (value := getattr(self, name)) is not None and value < least:
                raise UsageError(f"--{name} takes a whole number from {least} up, not {value}")
        if self.cpu and self.gpus:
            raise UsageError("--gpus has no effect with --cpu; leave one out")
        if self.slurm and self.executor != "slurm":
            raise UsageError("--slurm has no effect without --executor slurm")
        SbatchOptions.parse(self.slurm)
