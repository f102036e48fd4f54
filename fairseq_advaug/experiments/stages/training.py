"""The stages that train: a translation model, the LMs, and the average of a run's last epochs."""

import json
import re
import sys
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from fairseq_advaug.checkpoints import read_checkpoint
from fairseq_advaug.common.digests import digest_of, key_of
from fairseq_advaug.common.outputs import OutputFolder
from fairseq_advaug.evaluation.training_log import LOG_NAME
from fairseq_advaug.experiments.flags import Flags
from fairseq_advaug.runner.commands import Command
from fairseq_advaug.runner.scheduler import in_order
from fairseq_advaug.runner.stage import KeptStage, Progress, Stage
from fairseq_advaug.runner.store import StageRecord

LAST, BEST = "checkpoint_last.pt", "checkpoint_best.pt"
_CHECKPOINTS = (LAST, "checkpoint[0-9]*.pt", "checkpoint_[0-9]*.pt")
RUN_RECORD_NAME = "stage.json"  # Inside the folder, so that it goes wherever the checkpoints go.


def has_model(out: Path) -> bool:
    return any(out.glob("*/**/checkpoint*.pt"))


def has_trained_on(out: Path, file: Path) -> bool:
    runs = (path for path in out.glob(f"*/**/{RUN_RECORD_NAME}") if any(path.parent.rglob("*.pt")))
    records = filter(None, map(StageRecord.load, runs))
    return any(digest_of(file) in record.identity["inputs"].values() for record in records)


@dataclass(frozen=True)
class Length:
    """Training ends at the first limit that it reaches. 0 is no limit."""

    epochs: int = 0
    updates: int = 0

    def __str__(self) -> str:
        limits = asdict(self).items()
        return " or ".join(f"{n:,} {unit[: -1 if n == 1 else None]}" for unit, n in limits if n)

    def flags(self) -> Flags:
        limits = {"max-epoch": self.epochs, "max-update": self.updates}
        return {name: (str(limit),) for name, limit in limits.items() if limit}


@dataclass(frozen=True)
class Position:
    """How far a checkpoint has come."""

    whole_epochs: int
    is_within_epoch: bool
    updates: int
    seconds: float  # With the stages before it, as fairseq's clock runs on when it fine-tunes.

    @classmethod
    def of(cls, checkpoint: Path) -> "Position":
        state = read_checkpoint(checkpoint)
        extra, updates = state["extra_state"], state["optimizer_history"][-1]["num_updates"]
        next_batch = extra["train_iterator"]
        is_within = next_batch["iterations_in_epoch"] > 0
        return cls(next_batch["epoch"] - 1, is_within, updates, extra["previous_training_time"])

    def has_reached(self, length: Length) -> bool:
        return 0 < length.epochs <= self.whole_epochs or 0 < length.updates <= self.updates

    def is_beyond(self, length: Length) -> bool:
        begun = self.whole_epochs + self.is_within_epoch
        return 0 < length.epochs < begun or 0 < length.updates < self.updates


@dataclass(kw_only=True, eq=False)
class Model(KeptStage):
    """Later stages know it by its identity, since a checkpoint's bytes include the time."""

    is_heavy: bool = True

    trains = True

    @property
    def record_path(self) -> Path:
        return self.folder / RUN_RECORD_NAME

    def key(self) -> str:
        return key_of(self.identity())

    def identity(self) -> dict[str, Any]:
        identity = super().identity()
        for need in self.needs:
            if isinstance(need, Model):
                identity["inputs"][need.name] = need.key()
        return identity


@dataclass(kw_only=True, eq=False)
class Training(Model):
    """One fairseq-train. Its length is no part of its identity, so it can go on."""

    length: Length
    schedule: Flags = field(default_factory=dict)  # The flags that follow from the length.
    tokens: int = 0  # The target tokens of its whole length, roughly.
    rehearsal: Sequence[str] = ()  # Its arguments, on data that is there already.

    @property
    def log_path(self) -> Path:
        return self.folder / LOG_NAME

    def key(self) -> str:
        return key_of([self.identity(), asdict(self.length)])

    def has_work(self) -> bool:
        return any(self.folder.glob("checkpoint*.pt"))

    def is_finished(self) -> bool:
        record = self.record()
        has_length = record is not None and record.lengths[-1]["length"] == asdict(self.length)
        return has_length and super().is_finished()

    @property
    def _checkpoints(self) -> OutputFolder:
        """Going on, fairseq would replace some of these, and delete the oldest by their names."""
        return OutputFolder(
            self.folder, "fairseq-train", _CHECKPOINTS, "--out", self.record_path.name
        )

    def check_outputs(self) -> None:
        super().check_outputs()
        if (record := self.record()) and record.finished and not self.is_finished():
            self._checkpoints.check()

    def check(self) -> None:
        super().check()
        if self.is_finished() or not self.has_work():
            return
        if (self.folder / LAST).is_file():
            position = Position.of(self.folder / LAST)
            if position.is_beyond(self.length):
                done = Length(position.whole_epochs), Length(0, position.updates)
                shown = f"{done[0]} ({done[1]})" if position.whole_epochs else done[1]
                raise self.refusal(f"has had {shown}, where you ask for {self.length}")
        elif (record := self.record()) is None or record.finished:
            raise self.refusal(f"has lost its {LAST}")

    def new_record(self) -> StageRecord:
        record, earlier = super().new_record(), self.record() if self.has_work() else None
        now = {"length": asdict(self.length), "schedule": json.loads(json.dumps(self.schedule))}
        before = earlier.lengths if earlier else []
        record.lengths = [*(each for each in before if each != now), now]
        return record

    def run(self) -> None:
        # Started at its limit, fairseq-train would make one more update.
        last = self.folder / LAST
        if not (last.is_file() and Position.of(last).has_reached(self.length)):
            self.commands[-1].run()
        self._checkpoints.claim()
        if wandb := sys.modules.get("wandb"):  # A forked worker skips its handler at exit.
            wandb.finish()

    def has_passed_its_length(self) -> bool:
        last = self.folder / LAST
        return last.is_file() and Position.of(last).is_beyond(self.length)

    def changed_schedule(self) -> bool:
        """Whether it began as a shorter run, with another warm-up or half-life."""
        record = self.record()
        return record is not None and len({str(each["schedule"]) for each in record.lengths}) > 1

    def tokens_to_go(self) -> int:
        done, total, _ = self.progress()
        return self.tokens * max(total - done, 0) // total

    def progress(self) -> Progress:
        log = self.log_path.read_bytes() if self.log_path.is_file() else b""
        if self.length.epochs:
            counts = re.findall(rb"end of epoch (\d+)", log)
            return Progress(int(counts[-1]) if counts else 0, self.length.epochs, "epoch")
        counts = re.findall(rb'num_updates[=": ]+(\d+)', log)
        return Progress(int(counts[-1]) if counts else 0, self.length.updates, "update")


@dataclass(kw_only=True, eq=False)
class Finishing(Training):
    """A run's last few epochs. They are done again if the stages before them go further."""

    def _is_outdated(self) -> bool:
        if (record := self.record()) is None or not super().has_work():
            return False
        before = {each.name for each in in_order(self.needs) if isinstance(each, Training)}

        def without_start(identity: dict[str, Any]) -> dict[str, Any]:
            inputs = identity["inputs"].items()
            return identity | {"inputs": {role: key for role, key in inputs if role not in before}}

        stored, now = record.identity, self.identity()
        return stored != now and without_start(stored) == without_start(now)

    def has_work(self) -> bool:
        return super().has_work() and not self._is_outdated()

    def perform(self) -> None:
        if self._is_outdated():
            self.check_outputs()
            for path in [x for each in (BEST, *_CHECKPOINTS) for x in self.folder.glob(each)]:
                path.unlink()
        super().perform()


@dataclass(kw_only=True, eq=False)
class LanguageModels(Model):
    """One `train-lm`, which itself refuses a folder of other text or another size."""

    def has_work(self) -> bool:
        return any(self.folder.glob("*/checkpoint*.pt"))

    def seconds(self) -> float:
        return sum(Position.of(path).seconds for path in self.folder.glob(f"*/{LAST}"))


@dataclass(kw_only=True, eq=False)
class Average(Stage):
    """The mean of a run's last epochs. If it ended within an epoch, that is the last of them."""

    summary = "fairseq-advaug export, on the checkpoints of the last epochs"

    def run(self) -> None:
        last, count = self.inputs["checkpoint"], self.settings["epochs"]
        position = Position.of(last)
        epochs = range(1, position.whole_epochs + 1)
        kept = [last.with_name(f"checkpoint{epoch}.pt") for epoch in epochs]
        kept += [last] * position.is_within_epoch
        if self.settings.get("a quarter at most"):
            count = min(count, max(len(kept) // 4, 1))
        Command.of("fairseq-advaug", "export", *kept[-count:], "--output", self.outputs[0]).run()
