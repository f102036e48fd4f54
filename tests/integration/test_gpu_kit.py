"""The kit for a node without a network. Its jobs are rehearsed by hand: see docs/install.md."""

import os
import subprocess
import sys
from importlib import metadata

import pytest
from harness import ROOT
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

KIT = ROOT / "tests" / "gpu"


def listed(name):
    lines = (KIT / name).read_text().splitlines()
    return {Requirement(line).name for line in lines if line and not line.startswith("#")}


def test_the_kit_or_the_node_has_every_requirement():
    requirements = map(Requirement, metadata.requires("fairseq-advaug"))
    on_node = {"python_version": "3.12", "extra": ""}
    needed = {
        canonicalize_name(each.name)
        for each in requirements
        if each.marker is None or each.marker.evaluate(on_node)
    }
    # pooch only downloads, which such a node cannot do.
    assert "torch" in needed and needed <= listed("wheels.txt") | listed("node.txt") | {"pooch"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "choose a job"),
        ("tests", "needs --out"),
        ("speed --out", "--out needs a folder"),
        ("pack --cpu", "pack has no option '--cpu'"),
        ("train --out results --corpus text", "train has no option '--corpus'"),
        ("train --out results", "run 'tests/gpu.sh pack'"),
        ("pack --corpus .", "has no train.de"),
    ],
)
def test_a_wrong_call_is_refused_before_any_work(tmp_path, arguments, message):
    result = subprocess.run(
        [ROOT / "tests" / "gpu.sh", *arguments.split()],
        cwd=tmp_path,
        env={**os.environ, "ADVAUG_KIT": str(tmp_path / "kit"), "PYTHON": sys.executable},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 1 and message in result.stderr
    assert not list(tmp_path.iterdir())
