"""A full disk, an unwritable place or Ctrl-C: one line, nothing lost, and a rerun finishes."""

import contextlib
import os
import resource
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest
from harness import PLUGIN, cli, contents, refusal, succeeds, training_in_this_process

from fairseq_advaug.common.outputs import ANY_WRITER, LEDGER_NAME, enter_in_ledger

WRITERS = [
    *("prepare", "add-synthetic", "export", "bundle", "ctranslate2"),
    *("translate", "noise", "evaluate", "report"),
]
REPLACE_A_FILE = dict.fromkeys(("export", "translate", "noise"), "")
REPLACE_A_FILE |= {"evaluate": "results.json", "report": "report.html"}


@pytest.fixture(scope="module")
def inputs(data, trained, tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    (folder / "generated").write_text("S-0\tkano\nH-0\t-0.1\tdog\n")
    succeeds("evaluate", data, "--system", "a", trained, "--beam=1", "--output", folder)
    succeeds("export", trained, "--format=bundle", "--output", folder / "bundle")
    return folder


@pytest.fixture(params=WRITERS)
def writer(request, data, text, trained, inputs):
    """Its name, and its arguments up to the output's path."""
    if request.param == "ctranslate2":
        pytest.importorskip("ctranslate2")
    return request.param, {
        "prepare": ["prepare", "-ssrc", "-ttgt", "--trainpref", text / "train", "--destdir"],
        "add-synthetic": ["add-synthetic", data, "--generated", inputs / "generated", "--destdir"],
        "export": ["export", trained, "--output"],
        "bundle": ["export", trained, "--format=bundle", "--output"],
        "translate": ["translate", inputs / "bundle", "--input", text / "test.src", "--output"],
        "ctranslate2": ["export", trained, "--format=ctranslate2", "--output"],
        "noise": ["noise", "typos", "--rate=0.1", "--input", text / "train.src", "--output"],
        "evaluate": ["evaluate", data, "--system", "a", trained, "--beam=1", "--output"],
        "report": ["report", inputs, "--output"],
    }[request.param]


@contextlib.contextmanager
def full_disk():
    """No file may grow past 300 bytes."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (300, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def files(folder):
    return {name: each for name, each in contents(folder).items() if LEDGER_NAME not in name}


def ctrl_c():
    """At the last moment, when everything is written and about to get its name."""
    interrupt = mock.Mock(side_effect=KeyboardInterrupt)
    return mock.patch.multiple(Path, rename=interrupt, replace=interrupt)


@pytest.mark.parametrize(
    ("fault", "message"), [(full_disk, "cannot write"), (ctrl_c, "interrupted")]
)
def test_a_fault_while_writing_destroys_nothing(writer, tmp_path, fault, message):
    (name, arguments), output = writer, tmp_path / "output"
    if name in REPLACE_A_FILE:
        earlier = output / REPLACE_A_FILE[name]
        earlier.parent.mkdir(exist_ok=True)
        earlier.write_text("an earlier result")
        enter_in_ledger(earlier, ANY_WRITER)
    before = files(tmp_path)
    with fault():
        result = cli(*arguments, output)
    assert result.returncode != 0 and message in result.stderr.splitlines()[-1]
    assert files(tmp_path) == before
    succeeds(*arguments, output)
    assert files(tmp_path) != before


def test_an_unwritable_place_is_named(writer, tmp_path):
    (tmp_path / "file").touch()  # Permissions would not stop root.
    assert str(tmp_path / "file") in refusal(*writer[1], tmp_path / "file" / "output")


def test_train_lm_survives_ctrl_c_a_full_disk_and_a_cut_checkpoint(data, tmp_path):
    shape = ["--decoder-layers=1", "--decoder-embed-dim=16", "--max-tokens=4096", "--cpu"]
    arguments = ["train-lm", data, "--save-dir", tmp_path, *shape, "--log-format=simple"]
    command = [
        sys.executable,
        "-m",
        "fairseq_advaug.cli",
        *arguments,
        "--max-epoch=9999",
        "--patience=-1",
    ]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    environment = {**os.environ, "PYTHONUNBUFFERED": "1"}

    def as_in_a_terminal():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with subprocess.Popen(
        command, start_new_session=True, preexec_fn=as_in_a_terminal, env=environment, **pipes
    ) as process:
        next(line for line in process.stdout if "begin training epoch 2" in line)
        os.killpg(process.pid, signal.SIGINT)
        stderr = process.communicate()[1]
    assert stderr.endswith("fairseq-advaug train-lm: interrupted\n") and "Traceback" not in stderr

    last = tmp_path / "src" / "checkpoint_last.pt"
    whole = last.read_bytes()
    last.write_bytes(whole[:999])
    assert f"{last} is cut short" in refusal(*arguments)
    last.write_bytes(whole)
    with full_disk():
        assert "too large" in refusal(*arguments, "--max-epoch=3")
    assert last.read_bytes() == whole
    with training_in_this_process():
        succeeds(*arguments, "--max-epoch=3")
    assert (tmp_path / "tgt" / "checkpoint_best.pt").exists()


def test_the_doctor_describes_the_installation_and_trains():
    with training_in_this_process():
        report = succeeds("doctor")
    assert all(text in report for text in ("torch: ", "device cpu", "repair ", str(PLUGIN)))
    assert report.endswith("two updates of AdvAug ran\n")


def test_the_doctor_finds_an_lm_of_other_data(data, lms, tmp_path):
    source = shutil.copytree(lms / "src", tmp_path / "src", symlinks=True) / "checkpoint_best.pt"
    with training_in_this_process():
        assert "AdvAug and SCA ran" in succeeds("doctor", data, "--source-lm", source)
    source.with_name("dict.txt").write_text("other 1\n")
    assert "is not the source dictionary" in refusal("doctor", data, "--source-lm", source)
