"""Folders and plans of the release before recommended.json had version 2.

tests/fixtures/write_comparisons.sh made the folders. plans-v1.json has the commands and the keys
that the same release gave three plans.
"""

import json
import shlex
import shutil
from dataclasses import replace

import pytest
from experiments import command, experiment, read_json
from harness import PLUGIN, ROOT

from fairseq_advaug.common.digests import key_of
from fairseq_advaug.experiments import presets
from fairseq_advaug.experiments.checking import check
from fairseq_advaug.experiments.plan import make_plan
from fairseq_advaug.experiments.preparing import prepare
from fairseq_advaug.experiments.stages.training import Model

FIXTURES = ROOT / "tests" / "fixtures"


@pytest.fixture(autouse=True)
def folders(tmp_path, monkeypatch):
    shutil.unpack_archive(FIXTURES / "comparisons-v1.tar.xz", tmp_path)
    (tmp_path / "fairseq_advaug").symlink_to(PLUGIN)
    monkeypatch.chdir(tmp_path)


def rerun(out, *options, **keywords):
    config = ["--config", f"{out}/experiment.yaml"]
    return command("compare", *config, *options, flags=None, shared=None, **keywords)


def work_in(folder):
    patterns = ("checkpoint*.pt", "*.bin", "*.generated")
    return {path: path.read_bytes() for each in patterns for path in folder.rglob(each)}


@pytest.mark.parametrize("pinned", json.loads((FIXTURES / "plans-v1.json").read_text()))
def test_a_plan_has_the_commands_and_the_keys_that_it_had(pinned, monkeypatch):
    monkeypatch.setattr(presets, "FOR_FEW_PAIRS", presets.Defaults("dense", "none"))  # As then.
    usual = "--data plain/data --out new --user-dir fairseq_advaug --shared-settings none"
    checked = check(experiment(*usual.split(), "--keep-split", *shlex.split(pinned["options"])))
    planner = replace(checked.planner, gpus=pinned["gpus"], cpu_has_bf16=False)
    found = {}
    for stage in make_plan(planner, checked.methods, prepare(checked, checked.methods)).stages:
        known_by = [stage.settings, sorted(stage.inputs), list(map(str, stage.outputs))]
        key = stage.key() if isinstance(stage, Model) else key_of(known_by)
        if not stage.name.startswith(("report-", "bundle")):
            found[stage.name] = {"key": key[:16], "commands": list(map(str, stage.commands))}
    assert found == pinned["stages"]


@pytest.mark.parametrize("out", ["plain", "synthetic"])
def test_a_finished_folder_trains_nothing_again(tmp_path, out):
    work = work_in(tmp_path / out)
    # Today's translator makes these anew, or runs that are added would have an edge over them.
    old = {path: path.stat().st_ino for path in tmp_path.glob(f"{out}/*/translations-*.json")}
    assert rerun(out).trained == [] and work_in(tmp_path / out) == work
    assert old and all(path.stat().st_ino != inode for path, inode in old.items())
    assert "(to do)" not in rerun(out, "--dry-run").stdout


def test_its_runs_go_on_as_they_began(tmp_path):
    assert rerun("plain", "--method", "baseline", "--epochs", 3).trained == ["baseline-seed1"]
    log = (tmp_path / "plain" / "baseline-seed1" / "train.log").read_text()
    assert [log.count(f"end of epoch {epoch}") for epoch in (1, 2, 3)] == [1, 1, 1]
    assert "bf16" not in read_json(tmp_path / "plain/baseline-seed1/stage.json")["commands"][0]


def test_a_model_is_not_refused_for_lack_of_the_shards_that_it_came_from(tmp_path):
    shutil.rmtree(tmp_path / "synthetic" / "shards")
    assert "# shards/aaaaa (to do)" in rerun("synthetic", "--dry-run").stdout


@pytest.mark.parametrize("records", ["stages/*.json", "*/stage.json"])
def test_work_without_records_is_refused_and_kept(tmp_path, records):
    for path in (tmp_path / "plain").glob(records):
        path.unlink()
    work = work_in(tmp_path / "plain")
    rerun("plain", fails="name another --out")
    assert work_in(tmp_path / "plain") == work
