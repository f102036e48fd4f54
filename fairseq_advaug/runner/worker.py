"""What a process of its own does with one stage, on this machine or on a cluster's node."""

import contextlib
import logging
import os
import signal
import sys
import threading
import traceback
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import dataclass, field
from multiprocessing import parent_process
from pathlib import Path

from filelock import FileLock

from fairseq_advaug.errors import UsageError
from fairseq_advaug.runner.commands import CommandFailed
from fairseq_advaug.runner.stage import Stage

# With these, fairseq-train takes itself for one rank of a job that Slurm or torchrun has laid out.
_OF_OTHER_LAUNCHERS = ("SLURM_STEP_NODELIST", "SLURM_JOB_NODELIST", "MASTER_ADDR")


def import_user_dir(user_dir: Path | None) -> None:
    if user_dir is None:
        return
    if not user_dir.exists():
        raise UsageError(f"--user-dir {user_dir} not found; name the folder of your package")
    from fairseq import utils

    utils.import_user_module(Namespace(user_dir=str(user_dir)))


@dataclass(frozen=True)
class Work:
    stage: Stage
    user_dir: Path | None
    threads: int | None  # None leaves the number to torch.
    environment: dict[str, str] = field(default_factory=dict)

    def __call__(self) -> None:
        """The stage's record tells whether it went well, and the log's last line why not."""
        import torch

        stage = self.stage
        for path in (stage.log_path, stage.lock_path):
            path.parent.mkdir(parents=True, exist_ok=True)
        # A job on a cluster can outlive the command that submitted it, and meet its successor.
        with FileLock(stage.lock_path), _output_into(stage.log_path, stage.trains):
            for name in _OF_OTHER_LAUNCHERS:
                os.environ.pop(name, None)
            os.environ.update(self.environment | stage.environment)
            if self.threads:
                torch.set_num_threads(self.threads)
                os.environ["OMP_NUM_THREADS"] = os.environ["MKL_NUM_THREADS"] = str(self.threads)
            try:
                import_user_dir(self.user_dir)
                if not stage.is_finished():
                    stage.perform()
            except CommandFailed:
                pass
            except UsageError as error:
                print(error, file=sys.stderr)
            except Exception as error:
                traceback.print_exc()
                if "\n" in str(error):
                    print(f"{type(error).__name__}:", *str(error).split(), file=sys.stderr)

    def run_as_child(self) -> None:
        """It dies with its parent, even a killed one, and takes its own children along."""
        os.setsid()
        # fairseq derives its ranks' port from this, so trainings side by side would take the same.
        os.environ.pop("SLURM_JOB_ID", None)
        threading.Thread(target=_follow_parent, daemon=True).start()
        self()

    def checkpoint(self) -> object:
        """submitit calls this when Slurm is about to stop the job, and requeues what it returns."""
        from submitit.helpers import DelayedSubmission

        return DelayedSubmission(self)


def _follow_parent() -> None:
    parent = parent_process()
    assert parent is not None
    parent.join()
    os.killpg(0, signal.SIGKILL)


@contextlib.contextmanager
def _output_into(log: Path, keep: bool) -> Iterator[None]:
    """By descriptor, so that it holds for child processes too. What submitit says stays out."""
    logging.getLogger("submitit").propagate = False
    earlier = {descriptor: os.dup(descriptor) for descriptor in (1, 2)}
    with log.open("ab" if keep else "wb") as stream:
        for descriptor in earlier:
            os.dup2(stream.fileno(), descriptor)
    sys.stdout, sys.stderr = (
        open(descriptor, "w", 1, "utf-8", "backslashreplace", closefd=False)  # noqa: SIM115
        for descriptor in earlier
    )
    layout = "%(asctime)s | %(levelname)s | %(name)s | %(message)s"  # That of fairseq-train.
    logging.basicConfig(
        format=layout, datefmt="%Y-%m-%d %H:%M:%S", level="INFO", stream=sys.stdout, force=True
    )
    try:
        yield
    finally:
        for descriptor, copy in earlier.items():
            os.dup2(copy, descriptor)
