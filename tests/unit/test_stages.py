"""The store, the scheduler and the local executor, on stages that only copy a file."""

import os
import shutil
import signal
from dataclasses import dataclass
from unittest import mock

import pytest

from fairseq_advaug.errors import UsageError
from fairseq_advaug.experiments.stages.training import Length, Training
from fairseq_advaug.runner import executors
from fairseq_advaug.runner.executors import LocalExecutor
from fairseq_advaug.runner.progress import ProgressLine
from fairseq_advaug.runner.resources import Resources
from fairseq_advaug.runner.scheduler import attempt, run_stages
from fairseq_advaug.runner.stage import KeptStage, Stage


@dataclass(kw_only=True, eq=False)
class Copy(Stage):
    def run(self):
        with (self.out / "runs").open("a") as runs:
            runs.write(f"{self.name} ")
        if self.settings.get("killed"):
            os.kill(os.getpid(), signal.SIGKILL)
        assert not self.settings.get("fails")
        shutil.copyfile(self.inputs["text"], self.outputs[0])


@dataclass(kw_only=True, eq=False)
class KeptCopy(Copy, KeptStage):
    pass


@pytest.fixture(autouse=True)
def forking():
    with mock.patch.object(executors, "FORKING", "fork"):
        yield


@pytest.fixture
def out(tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "a").write_text("one")
    return tmp_path / "out"


def copy(out, source, name, *needs, kind=Copy, **fields):
    files = {"inputs": {"text": out / source}, "outputs": [out / name]}
    return kind(out=out, name=name, needs=needs, **files, **fields)


def ran(out, *goals):
    (out / "runs").write_text("")
    run_stages(goals, LocalExecutor(Resources(jobs=2, gpus=0)))
    return (out / "runs").read_text().split()


def test_a_stage_runs_again_only_for_other_content_or_settings(out):
    def chain(out, **settings):
        return copy(out, "b", "c", copy(out, "a", "b", settings=settings))

    assert ran(out, chain(out)) == ["b", "c"]
    (out / "a").write_text("one")
    out = out.rename(out.with_name("moved"))
    assert ran(out, chain(out)) == []
    assert ran(out, chain(out, other=1)) == ["b"]
    before = (out / "a").stat()
    (out / "a").write_text("two")
    os.utime(out / "a", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert ran(out, chain(out, other=1)) == ["b", "c"]


@pytest.mark.parametrize("history", ["none", "finished", "failed"])
def test_a_foreign_or_corrected_output_is_refused_before_any_stage_runs(out, history):
    if history == "finished":
        ran(out, copy(out, "a", "c"))
    elif history == "failed":
        assert attempt([copy(out, "a", "c", settings={"fails": True})], LocalExecutor(Resources()))
    (out / "c").write_text("corrected")
    with pytest.raises(UsageError, match="c would be lost"):
        ran(out, copy(out, "b", "c", copy(out, "a", "b")))
    assert (out / "c").read_text() == "corrected" and not (out / "runs").read_text()


def test_what_a_killed_stage_left_is_its_own(out):
    assert attempt([copy(out, "a", "b", settings={"killed": True})], LocalExecutor(Resources()))
    (out / "b").write_text("o")
    assert ran(out, copy(out, "a", "b")) == ["b"] and (out / "b").read_text() == "one"


def test_kept_work_is_refused_with_what_differs(out):
    def kept(rate):
        return copy(out, "a", "b", kind=KeptCopy, settings={"--rate": [rate]})

    ran(out, kept("1"))
    with pytest.raises(UsageError, match="made with --rate 1, where you ask for --rate 2"):
        ran(out, kept("2"))
    (out / "a").write_text("two")
    with pytest.raises(UsageError, match="made with another text"):
        ran(out, kept("1"))
    assert (out / "b").read_text() == "one"
    (out / "b").unlink()
    assert ran(out, kept("2")) == ["b"]


def test_a_failure_stops_only_what_needs_it(out):
    killed = copy(out, "a", "b", settings={"killed": True})
    goals = [copy(out, "b", "c", killed), copy(out, "a", "d")]
    failures = attempt(goals, LocalExecutor(Resources(gpus=0)))
    assert list(failures) == ["b"] and "it was killed" in failures["b"]
    assert (out / "runs").read_text().split() == ["b", "d"]


@pytest.mark.parametrize(
    ("content", "message"), [("{", "damaged"), ('{"format_version": 2}', "later release")]
)
def test_an_unreadable_record_is_named(out, content, message):
    ran(out, stage := copy(out, "a", "b"))
    stage.record_path.write_text(content)
    with pytest.raises(UsageError, match=message):
        ran(out, stage)


def test_the_time_left_follows_the_pace_since_the_run_resumed(out, caplog):
    stage = Training(out=out, name="run", outputs=[], length=Length(epochs=10))
    stage.folder.mkdir()
    stage.log_path.write_text("end of epoch 4 (average epoch stats below)\n")
    with mock.patch("time.monotonic", return_value=0) as clock, caplog.at_level("INFO"):
        line = ProgressLine(stage)
        stage.log_path.write_text("end of epoch 6 (average epoch stats below)\n")
        clock.return_value = 120
        line.update()
        assert caplog.messages[-1] == "run: 02:00, epoch 6 of 10, 04:00 left"
        stage.log_path.write_text("end of epoch 9 (average epoch stats below)\n")
        clock.return_value = 180  # So most of the first two minutes went on something else.
        line.update()
    assert caplog.messages[-1] == "run: 03:00, epoch 9 of 10, 00:20 left"
