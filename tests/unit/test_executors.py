"""What a stage is given on machines that we lack: several GPUs, and Slurm. Both are mocks."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import pytest

from fairseq_advaug.common import gpus
from fairseq_advaug.errors import UsageError
from fairseq_advaug.runner import executors
from fairseq_advaug.runner.launching import executor_for
from fairseq_advaug.runner.resources import Resources
from fairseq_advaug.runner.scheduler import run_stages
from fairseq_advaug.runner.stage import Stage


def heavy_stage(out, name="run", kind=Stage):
    return kind(out=out, name=name, outputs=[], is_heavy=True)


@pytest.mark.parametrize(
    ("asked", "devices"),
    [
        ({}, [*"4578"]),
        ({"jobs": 1}, ["4"]),
        ({"jobs": 5}, [*"45784"]),
        ({"gpus": 2}, ["4,5", "7,8"]),
    ],
    ids=str,
)
def test_a_run_has_one_gpu_unless_the_user_says(tmp_path, monkeypatch, asked, devices):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,5,6,7,8")
    monkeypatch.setattr(gpus, "usable_gpus", lambda: (0, 1, 3, 4))
    monkeypatch.setattr(executors, "_fork_can_use", lambda _: False)
    executor, seen = executor_for(Resources(**asked)), []
    with mock.patch("multiprocessing.get_context") as context:
        start = context.return_value.Process.return_value.start
        start.side_effect = lambda: seen.append(os.environ["CUDA_VISIBLE_DEVICES"])
        started = [executor.start(heavy_stage(tmp_path)) for _ in range(len(devices) + 1)]
    assert seen == devices and started[-1] is None and executor.gpus == asked.get("gpus", 1)
    assert context.call_args.args == ("spawn",)
    assert os.environ["CUDA_VISIBLE_DEVICES"] == "4,5,6,7,8"


@dataclass(kw_only=True, eq=False)
class NamesItsDevices(Stage):
    def run(self):
        (self.out / self.name).write_text(os.environ["CUDA_VISIBLE_DEVICES"])


def test_a_stage_with_one_gpu_is_forked_if_cuda_works_in_a_fork(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,5")
    monkeypatch.setattr(gpus, "usable_gpus", lambda: (0, 1))
    monkeypatch.setattr(executors, "FORKING", "fork")
    monkeypatch.setattr(executors, "_fork_can_use", executors._fork_can_use.__wrapped__)
    with mock.patch("torch.ones", side_effect=RuntimeError("cannot re-initialize CUDA")):
        assert not executors._fork_can_use("4")
    with mock.patch("torch.ones"), mock.patch("multiprocessing.context.SpawnProcess.start") as new:
        stages = [heavy_stage(tmp_path, name, NamesItsDevices) for name in "ab"]
        run_stages(stages, executor_for(Resources()))
        assert [(tmp_path / name).read_text() for name in "ab"] == ["4", "5"] and not new.called
        executor_for(Resources(gpus=2)).start(heavy_stage(tmp_path))
        assert new.called


def test_a_gpu_that_torch_counts_but_cannot_use_gives_the_cpu(tmp_path, monkeypatch, caplog):
    (tmp_path / "torch.py").write_text(
        "class cuda:\n    device_count = lambda: 1\n"
        "def ones(*_, **__):\n    raise RuntimeError('the driver is too old\\nand more')"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setattr("torch.cuda.device_count", lambda: 1)
    monkeypatch.setattr(gpus, "usable_gpus", gpus.usable_gpus.__wrapped__)
    assert executor_for(Resources()).gpus == 0
    assert "(the driver is too old); going on with the CPU" in caplog.text


@dataclass(kw_only=True, eq=False)
class ChoosesRanks(Stage):
    def run(self):
        from fairseq.dataclass.configs import DistributedTrainingConfig
        from fairseq.distributed.utils import infer_init_method
        from omegaconf import OmegaConf

        cfg = OmegaConf.create(vars(DistributedTrainingConfig()))
        cfg.distributed_world_size, cfg.tpu = 2, False
        with (
            mock.patch("torch.cuda.device_count", return_value=2),
            mock.patch("subprocess.check_output", side_effect=AssertionError("it asks Slurm")),
        ):
            infer_init_method(cfg)
        (self.out / self.name).write_text(cfg.distributed_init_method)


def test_within_a_slurm_job_local_runs_lay_out_their_own_ranks(tmp_path, monkeypatch):
    for name in ("JOB_ID", "JOB_NODELIST", "STEP_NODELIST"):
        monkeypatch.setenv(f"SLURM_{name}", "7")
    monkeypatch.setattr(executors, "FORKING", "fork")
    stages = [heavy_stage(tmp_path, name, ChoosesRanks) for name in "abc"]
    run_stages(stages, executor_for(Resources(jobs=3, gpus=0)))
    addresses = {(tmp_path / name).read_text() for name in "abc"}
    assert len(addresses) > 1 and all(each.startswith("tcp://localhost:") for each in addresses)


class Cluster:
    """Its default partition has no GPUs."""

    def __init__(self):
        self.now, self.queue, self.is_up, self.script = 0, "", True, ""

    def ask(self, command, **_):
        if command[0] == "sinfo":
            offers = "gpu gpu:8\n" + "main* (null)\n" * ("--partition=gpu" not in command)
            return subprocess.CompletedProcess(command, 0, offers, "")
        return subprocess.CompletedProcess(command, not self.is_up, self.queue, "no controller")

    def submit(self, command, **_):
        self.script, self.queue = Path(command[1]).read_text(), "7"
        return lambda: "Submitted batch job 7"


@pytest.fixture
def cluster(monkeypatch):
    pytest.importorskip("submitit")
    cluster = Cluster()
    monkeypatch.delenv("SBATCH_PARTITION", raising=False)
    monkeypatch.setattr("shutil.which", lambda name: name)
    monkeypatch.setattr("subprocess.run", cluster.ask)
    monkeypatch.setattr("submitit.core.utils.CommandFunction", cluster.submit)
    monkeypatch.setattr("time.monotonic", lambda: cluster.now)
    monkeypatch.setattr("submitit.core.core.PicklingExecutor._throttle", lambda _: None)
    return cluster


@pytest.mark.parametrize(
    ("entries", "gpus", "threads", "lines"),
    [
        ("", 0, 1, "cpus-per-task=1"),
        ("partition=gpu", 1, 1, "cpus-per-task=1 gres=gpu:1"),
        ("partition=gpu gres=tmp:9G", 1, 1, "cpus-per-task=1 gres=tmp:9G,gpu:1"),
        ("gres=gpu:4", 4, 1, "cpus-per-task=1 gres=gpu:4"),
        ("gpus_per_node=a100:2", 2, 1, "cpus-per-task=1 gpus-per-node=a100:2"),
        ("cpus-per-task=8", 0, 8, "cpus-per-task=8"),
        ("exclusive", 0, None, "exclusive"),
    ],
)
def test_a_job_gets_what_the_user_means(tmp_path, cluster, entries, gpus, threads, lines):
    from submitit.core.utils import DelayedSubmission

    executor = executor_for(Resources("slurm", slurm=entries.split()))
    executor.start(heavy_stage(tmp_path))
    asked = [line.removeprefix("#SBATCH --") for line in cluster.script.splitlines()]
    assert [x for x in asked if x.startswith(("cpus", "gres", "gpus", "excl"))] == lines.split()
    work = DelayedSubmission.load(next(tmp_path.rglob("*_submitted.pkl"))).function
    assert (executor.gpus, work.threads) == (gpus, threads)


@pytest.mark.parametrize(
    "entry",
    ["mem=1G\ntouch x", "mem\n=1", "mem", "wrap=touch x", "wra=x", "export=BASH_ENV=x", "nodes=2"],
)
def test_an_entry_that_would_run_or_repeat_something_is_refused(entry):
    with pytest.raises(UsageError, match="--slurm"):
        Resources("slurm", slurm=[entry])


def test_a_line_break_in_a_path_reaches_no_script(tmp_path, cluster):
    with pytest.raises(UsageError, match="line break"):
        executor_for(Resources("slurm")).start(heavy_stage(tmp_path / "a\ntouch x"))


def test_a_silent_controller_is_borne_for_a_while(tmp_path, cluster):
    job = executor_for(Resources("slurm")).start(heavy_stage(tmp_path))
    cluster.is_up, cluster.script, cluster.now = False, "", 60
    assert job.is_running()
    cluster.now = 3600
    for act in (
        job.is_running,
        lambda: executor_for(Resources("slurm")).start(heavy_stage(tmp_path)),
    ):
        with pytest.raises(UsageError, match=r"squeue fails \(no controller\)"):
            act()
    assert not cluster.script


@pytest.mark.parametrize("arrives", [True, False])
def test_a_record_that_is_late_is_waited_for(tmp_path, cluster, arrives):
    job = executor_for(Resources("slurm")).start(stage := heavy_stage(tmp_path))
    cluster.queue, cluster.now = "", 30
    assert job.is_running()
    if arrives:
        stage.perform()
    else:
        cluster.now = 300
    assert not job.is_running()
