"""A comparison gives the same scores when it is killed, run twice at once, or run on Slurm."""

import multiprocessing
import os
import random
import shutil
import socket
import subprocess
import sys
import time

import pytest
import torch
from experiments import TINY, command, scores_in
from harness import load

from fairseq_advaug.experiments.stages.rounds import Round

# The usual run of the tests kills it twice. ADVAUG_KILLS=5 is the full trial.
KILLS = int(os.environ.get("ADVAUG_KILLS", "2"))


def options(data, out):
    methods = ["--method", "baseline,aut@pretrain=1@average=2", "--epochs", 4, "--beam", 1]
    plain = ["--shared-settings", "none", "--noise", "none", "--lenpen", 1]
    return ["--data", data, "--out", out, *methods, "--threads", 1, *plain]


@pytest.fixture(scope="module")
def unbroken(data, tmp_path_factory):
    out = tmp_path_factory.mktemp("unbroken")
    command("compare", *options(data, out))
    return scores_in(out)


def start(data, out, *more):
    words = map(str, [*options(data, out), *more, "--", *TINY])
    return subprocess.Popen(
        [sys.executable, "-m", "fairseq_advaug.cli", "compare", *words],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    )


def forked(*arguments):
    (process := multiprocessing.get_context("fork").Process(target=command, args=arguments)).start()
    return process


def wait_until(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def logged_bytes(out):
    return sum(path.stat().st_size for path in out.glob("*/train.log"))


@pytest.mark.parametrize("jobs", [2] if KILLS < 5 else [1, 2])
def test_killed_at_random_moments(data, tmp_path, unbroken, jobs):
    moments = random.Random(jobs)
    for _ in range(KILLS):
        before = logged_bytes(tmp_path)
        engine = forked("compare", *options(data, tmp_path), "--jobs", jobs)
        wait_until(lambda: not engine.is_alive() or logged_bytes(tmp_path) > before)  # noqa: B023
        time.sleep(moments.uniform(0.3, 1.5))
        engine.kill()
        engine.join()
    command("compare", *options(data, tmp_path), "--jobs", jobs)
    assert scores_in(tmp_path) == unbroken


@pytest.mark.skipif(KILLS < 5, reason="it belongs to the full trial")
def test_killed_in_each_round(data, text, tmp_path, monkeypatch):
    # The translations of so weak a model would all be dropped, and its scores are noise.
    monkeypatch.setattr("fairseq_advaug.corpus.synthetic_pairs.fault_of", lambda *_: None)
    monkeypatch.setattr(Round, "_is_better", lambda *_: True)
    lines = (text / "train.tgt").read_text().splitlines(keepends=True)
    (tmp_path / "more").write_text("".join(lines[:40]))
    more = ["--monolingual", tmp_path / "more", "--shard-lines", 20, "--round-epochs", 3]
    more += ["--method", "phrases", "--epochs", 2, "--generation", "top10"]
    command("compare", *options(data, tmp_path / "unbroken"), *more)
    arguments = ["compare", *options(data, out := tmp_path / "killed"), *more]
    for sign in ("round1/generated/mono*", "round2/checkpoint_last.pt", "round3/data"):
        engine = forked(*arguments)
        wait_until(lambda: not engine.is_alive() or any(out.glob(f"*/{sign}")))  # noqa: B023
        engine.kill()
        engine.join()
        assert not (out / "phrases-seed1" / sign.partition("/")[0] / "round.json").exists()
    command(*arguments)
    assert scores_in(out) == scores_in(tmp_path / "unbroken")
    ours, theirs = (load(x / "checkpoint_last.pt") for x in tmp_path.glob("*/phrases-seed1"))
    torch.testing.assert_close(ours["model"], theirs["model"], rtol=0, atol=0)


def test_a_second_command_on_the_folder_waits_and_trains_nothing(data, tmp_path, unbroken):
    arguments = ["compare", *options(data, tmp_path)]
    first = forked(*arguments)
    wait_until(lambda: not first.is_alive() or logged_bytes(tmp_path))
    second = command(*arguments)
    first.join()
    assert first.exitcode == 0
    assert "waiting for it to end" in second.stderr and second.trained == []
    assert scores_in(tmp_path) == unbroken


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.fixture
def slurm(tmp_path_factory, monkeypatch):
    """A cluster of one node, on loopback."""
    if os.environ.get("ADVAUG_TEST_SLURM") != "1":
        pytest.skip("set ADVAUG_TEST_SLURM=1, as root and with slurmctld and slurmd installed")
    folder, host = tmp_path_factory.mktemp("slurm"), socket.gethostname().partition(".")[0]
    settings = f"""
        ClusterName=test SlurmctldHost={host}(127.0.0.1) SlurmUser=root
        SlurmctldPort={free_port()} SlurmdPort={free_port()} AuthType=auth/none CredType=cred/none
        CommunicationParameters=NoCtldInAddrAny,NoInAddrAny ProctrackType=proctrack/linuxproc
        TaskPlugin=task/none SlurmdParameters=config_overrides SelectType=select/cons_tres
        SelectTypeParameters=CR_CPU KillWait=1 StateSaveLocation={folder} SlurmdSpoolDir={folder}
        SlurmctldPidFile={folder}/controller.pid SlurmdPidFile={folder}/node.pid
    """.split()
    settings += [f"NodeName={host} NodeAddr=127.0.0.1 CPUs=2", "PartitionName=only Nodes=ALL"]
    (folder / "slurm.conf").write_text("".join(f"{line}\n" for line in settings))
    monkeypatch.setenv("SLURM_CONF", str(folder / "slurm.conf"))
    daemons = [subprocess.Popen([shutil.which(name), "-D"]) for name in ("slurmctld", "slurmd")]
    try:
        wait_until(lambda: "idle" in subprocess.getoutput("sinfo --noheader --format=%T"), 60)
        yield
    finally:
        subprocess.run(["scancel", "--me"], check=False)
        for daemon in daemons:
            daemon.terminate()
            daemon.wait()


def test_on_slurm_with_a_job_requeued(data, tmp_path, slurm):
    # A job has some seconds of grace, in which it must not finish. Only a local run takes bf16.
    longer = ["--epochs", 30, "--fp32"]
    command("compare", *options(data, tmp_path / "local"), *longer)
    unbroken, tmp_path = scores_in(tmp_path / "local"), tmp_path / "cluster"
    command("compare", *options(data, tmp_path), "--executor=slurm", fails="Slurm refuses the job")
    folder = tmp_path / "aut@pretrain=1@average=2-seed1"
    with start(data, tmp_path, *longer, "--executor=slurm", "--slurm", "partition=only") as engine:
        wait_until(lambda: engine.poll() is not None or (folder / "checkpoint_last.pt").exists())
        job = subprocess.getoutput(f"squeue --noheader --format=%i --name={folder.name}")
        subprocess.run(["scontrol", "requeue", job], check=True)
        wait_until(lambda: subprocess.getoutput(f"squeue --noheader --format=%t -j {job}") == "PD")
        subprocess.run(["scontrol", "update", f"jobid={job}", "starttime=now"], check=True)
        assert engine.wait() == 0, engine.stderr.read()
    assert f"Loaded checkpoint {folder}/checkpoint_last.pt" in (folder / "train.log").read_text()
    assert scores_in(tmp_path) == unbroken
