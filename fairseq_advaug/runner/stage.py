"""A stage: one piece of work, known by its settings and by the content of its inputs."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from fairseq_advaug.common.digests import digest_of
from fairseq_advaug.common.outputs import (
    ANY_WRITER,
    enter_in_ledger,
    in_the_way,
    is_written_by,
    refuse_inputs,
)
from fairseq_advaug.errors import UsageError
from fairseq_advaug.runner.commands import Command
from fairseq_advaug.runner.store import StageRecord


class Progress(NamedTuple):
    done: int
    total: int
    unit: str


@dataclass(kw_only=True, eq=False)
class Stage:
    """A stage does not know what launches it. When its identity changes, it is done again."""

    out: Path
    name: str  # Unique within `out`.
    outputs: list[Path]
    settings: dict[str, Any] = field(default_factory=dict)
    inputs: dict[str, Path] = field(default_factory=dict)  # By what each is to the stage.
    needs: Sequence["Stage"] = ()
    commands: Sequence[Command] = ()
    environment: dict[str, str] = field(default_factory=dict)
    is_heavy: bool = False  # It runs a model, so a cluster's node takes it.

    trains: ClassVar[bool] = False  # Then it is announced, and a further run adds to its log.
    summary: ClassVar[str] = ""  # What it does, if it has no commands that say so.

    @property
    def record_path(self) -> Path:
        return self._own_file("json")

    @property
    def log_path(self) -> Path:
        return self._own_file("log")

    @property
    def lock_path(self) -> Path:
        return self._own_file("lock")

    def _own_file(self, ending: str) -> Path:
        return self.out / "stages" / f"{self.name}.{ending}"

    def record(self) -> StageRecord | None:
        return StageRecord.load(self.record_path)

    def identity(self) -> dict[str, Any]:
        """No path is part of it, so a folder may move."""
        digests = {role: digest_of(path) for role, path in self.inputs.items()}
        return {"settings": json.loads(json.dumps(self.settings)), "inputs": digests}

    def is_finished(self) -> bool:
        record = self.record()
        return (
            record is not None
            and record.finished
            and all(path.is_file() for path in [*self.outputs, *self.inputs.values()])
            and record.identity == self.identity()
            and record.outputs == list(map(digest_of, self.outputs))
        )

    def check_outputs(self) -> None:
        """Raise if it would replace a file that is not ours. Its inputs need not exist yet."""
        files, record = self._existing_outputs(), self.record()
        refuse_inputs(files, self.inputs.values(), "--out")
        if record and not record.outputs:
            return  # It was killed after this check had passed, so the files are its own.
        for path in files:
            # The ledger behind a link may be that of another experiment.
            is_listed = not path.parent.is_symlink() and is_written_by(path, ANY_WRITER)
            if not is_listed and not (record and digest_of(path) in record.outputs):
                raise in_the_way(path, f"the stage '{self.name}'", "--out")

    def _existing_outputs(self) -> list[Path]:
        """Without links, which hold nothing that could be lost."""
        return [path for path in self.outputs if path.is_file() and not path.is_symlink()]

    def check(self) -> None:
        """Raise if running it would destroy work, or pass it off as another's."""

    def progress(self) -> Progress | None:
        return None

    def notes(self) -> list[str]:
        """What its last run had to tell the user."""
        if self.is_heavy:
            return []
        lines = self.log_path.read_text("utf-8", "replace").splitlines()
        return [line for line in lines if line.startswith("warning: ")]

    def perform(self) -> None:
        """Do the work, between two notes. The caller holds the stage's lock."""
        self.check()
        self.check_outputs()
        for path in () if self.trains else self._existing_outputs():
            enter_in_ledger(path, ANY_WRITER)  # So that the stage's commands may replace it.
        record = self.new_record()
        record.save(self.record_path)
        try:
            self.run()
        except Exception:
            if not self.trains:  # The ranks of a training may still be writing.
                record.outputs = [digest_of(x) if x.is_file() else "" for x in self.outputs]
                record.save(self.record_path)
            raise
        for path in self.outputs:
            if not path.is_file():
                raise UsageError(f"it ended without writing {path}; see what its log says of that")
        record.finished, record.outputs = True, list(map(digest_of, self.outputs))
        record.note([*self.inputs.values(), *self.outputs])
        record.save(self.record_path)

    def new_record(self) -> StageRecord:
        return StageRecord(self.identity(), list(map(str, self.commands)))

    def run(self) -> None:
        for command in self.commands:
            command.run()


@dataclass(kw_only=True, eq=False)
class KeptStage(Stage):
    """Its work took long, or other work rests on it. So a change is refused, not carried out."""

    @property
    def folder(self) -> Path:
        return self.out / self.name

    def has_work(self) -> bool:
        return any(path.exists() for path in self.outputs)

    def check(self) -> None:
        if not self.has_work():
            return
        if (record := self.record()) is None:
            raise self.refusal("holds work of unknown settings")
        if differences := _differences(record.identity, self.identity()):
            raise self.refusal(f"was made with {'; '.join(differences)}")

    def refusal(self, cause: str) -> UsageError:
        return UsageError(f"{self.folder} {cause}; name another --out, or remove that folder")


def _differences(stored: dict[str, Any], wanted: dict[str, Any]) -> list[str]:
    def shown(name: str, value: Any) -> str:
        if value is None or value is False:
            return f"no {name}"
        values = value if isinstance(value, list) else [] if value is True else [value]
        return " ".join(map(str, [name, *values]))

    before, now = stored["settings"], wanted["settings"]
    found = [
        f"{shown(name, before.get(name))}, where you ask for {shown(name, now.get(name))}"
        for name in before | now
        if before.get(name) != now.get(name)
    ]
    before, now = stored["inputs"], wanted["inputs"]
    roles = [role for role in before | now if before.get(role) != now.get(role)]
    return found + ([f"another {', '.join(roles[:3])}"] if roles else [])
