"""The entries of --slurm, and what they say about a job's GPUs and threads."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from fairseq_advaug.errors import UsageError

_GPU_COUNTS = ("gpus", "gpus-per-node", "gpus-per-task")
_TASK_COUNTS = ("nodes", "ntasks", "ntasks-per-node")
_SWITCHES = {"exclusive", "requeue", "contiguous", "oversubscribe", "spread-job", "hold"}


@dataclass(frozen=True)
class SbatchOptions:
    given: dict[str, str | bool]  # True for an option without a value.

    @classmethod
    def parse(cls, entries: Sequence[str]) -> "SbatchOptions":
        given: dict[str, str | bool] = {}
        for entry in entries:
            # Each becomes a line of the job's script, so a line break would start a command.
            match = re.fullmatch(r"([a-z][a-z0-9-]*)(?:=(.+))?", _with_dashes(entry))
            if not match or not entry.isprintable() or not (match[2] or match[1] in _SWITCHES):
                raise UsageError(
                    f"--slurm takes sbatch's options as NAME=VALUE on one line, such as "
                    f"partition=gpu, or a switch, such as exclusive; got {entry!r}"
                )
            name, value = match[1], match[2]
            # sbatch accepts the start of a name for the name.
            sets_variables = "export-file".startswith(name) and (name != "export" or "=" in value)
            if "wrap".startswith(name) or sets_variables:
                raise UsageError(f"--slurm {name} could run other code; set it in your shell")
            if name == "array" or (name in _TASK_COUNTS and value != "1"):
                raise UsageError(f"--slurm {entry}: a job is one task on one node; use --jobs")
            given[name] = value or True
        return cls(given)

    @property
    def gpus(self) -> int | None:
        """From `gres=gpu`, `gres=gpu:a100:4` or `gpus=4`. None if they say nothing of GPUs."""
        asked = [str(self.given[name]) for name in _GPU_COUNTS if name in self.given]
        resources = str(self.given.get("gres", "")).split(",")
        asked = asked[:1] or [each for each in resources if each.partition(":")[0] == "gpu"]
        counts = [each.rpartition(":")[2] for each in asked]
        return sum(int(count) if count.isdecimal() else 1 for count in counts) if asked else None

    @property
    def threads(self) -> int | None:
        count = str(self.given.get("cpus-per-task", ""))
        return int(count) if count.isdecimal() else None

    @property
    def sizes_the_job(self) -> bool:
        """Whether Slurm works out the number of cores."""
        return "exclusive" in self.given or "cpus-per-gpu" in self.given

    def with_gpus(self, gpus: int) -> dict[str, str | bool]:
        if self.gpus is not None or not gpus:
            return self.given
        others = [str(self.given["gres"])] if "gres" in self.given else []
        return self.given | {"gres": ",".join([*others, f"gpu:{gpus}"])}


def _with_dashes(entry: str) -> str:
    name, sign, value = entry.partition("=")
    return name.replace("_", "-") + sign + value
