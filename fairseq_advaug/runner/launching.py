"""Picks the executor that the user has asked for."""

from fairseq_advaug.runner.executors import Executor, LocalExecutor
from fairseq_advaug.runner.resources import Resources
from fairseq_advaug.runner.slurm import SlurmExecutor


def executor_for(resources: Resources) -> Executor:
    return SlurmExecutor(resources) if resources.executor == "slurm" else LocalExecutor(resources)
