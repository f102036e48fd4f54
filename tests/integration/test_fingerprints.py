"""A checkpoint refuses another dictionary, and accepts its own wherever that has moved."""

import os
import shutil

import pytest
import torch
from harness import ADVAUG, STOCK, cli, generate, load, refusal, succeeds, train

from fairseq_advaug.checkpoints import fingerprints
from fairseq_advaug.errors import UsageError

MISMATCH = "was not trained with the dictionaries of"


def reorder(folder):
    """As preparing the folder anew may do: as many symbols, in another order."""
    for path in folder.glob("dict.*.txt"):
        first, second, *rest = path.read_text().splitlines(keepends=True)
        path.write_text("".join([second, first, *rest]))
    return folder


@pytest.fixture(scope="module")
def reordered(data, tmp_path_factory):
    return reorder(shutil.copytree(data, tmp_path_factory.mktemp("reordered") / "data"))


def without_fingerprint(checkpoint, path, **task_settings):
    state = load(checkpoint)
    del state["extra_state"][fingerprints.KEY]
    state["cfg"]["task"].update(task_settings)
    torch.save(state, path)
    return path


def test_fine_tuning_and_generating_refuse_a_reordered_dictionary(
    reordered, trained, tmp_path, monkeypatch
):
    start = ["--finetune-from-model", trained, "--no-save", "--disable-validation"]
    with pytest.raises(UsageError, match=f"{MISMATCH} {reordered}.*prepare --like"):
        train(reordered, tmp_path, *ADVAUG, *start)
    with pytest.raises(UsageError, match=MISMATCH):
        generate(reordered, trained)
    monkeypatch.setenv(fingerprints.ALLOW_OTHER, "1")
    assert "although the source" in train(reordered, tmp_path, *STOCK, *start, updates=1).log


def test_a_folder_prepared_anew_is_refused_and_the_moved_one_accepted(data, tmp_path):
    folder, model = shutil.copytree(data, tmp_path / "data"), tmp_path / "model"
    train(folder, model, *STOCK, "--disable-validation", updates=1)
    moved, checkpoint = shutil.copytree(folder, tmp_path / "moved"), model / "checkpoint_last.pt"
    reorder(folder)
    system = ["--system", "a", checkpoint, "--beam=1"]
    assert MISMATCH in refusal("evaluate", folder, *system)
    assert MISMATCH in refusal("preview", folder, checkpoint)
    with pytest.raises(UsageError, match=MISMATCH):
        train(folder, model, *STOCK, updates=2)

    succeeds("evaluate", moved, *system)
    resumed = train(moved, model, *STOCK, "--disable-validation", updates=2)
    assert resumed.column("num_updates") == [2]


@pytest.mark.parametrize("kind", ["fairseq", "bundle", "ctranslate2"])
def test_export_refuses_another_dictionary(reordered, trained, tmp_path, kind):
    if kind == "ctranslate2":
        pytest.importorskip(kind)
    flags = ["--format", kind, "--data", reordered, "--output", tmp_path / "out"]
    assert MISMATCH in refusal("export", trained, *flags)
    assert not list(tmp_path.iterdir())


def test_an_export_keeps_the_fingerprint(reordered, trained, tmp_path):
    succeeds("export", trained, "--output", tmp_path / "model.pt")
    assert MISMATCH in refusal("evaluate", reordered, "--system", "a", tmp_path / "model.pt")
    state = load(trained)
    state["extra_state"][fingerprints.KEY]["target"] = "another"
    torch.save(state, tmp_path / "other.pt")
    output = ["--output", tmp_path / "mean.pt"]
    assert "other dictionaries" in refusal("export", trained, tmp_path / "other.pt", *output)


def test_a_checkpoint_without_one_is_compared_with_its_training_folder(
    data, reordered, trained, tmp_path
):
    old = without_fingerprint(trained, tmp_path / "old.pt")
    assert f"differs from {data}" in refusal("evaluate", reordered, "--system", "a", old)
    with pytest.raises(UsageError, match=MISMATCH):
        train(reordered, tmp_path, *STOCK, "--finetune-from-model", old)

    os.utime(old, (0, 0))
    result = cli("evaluate", data, "--system", "a", old, "--beam=1")
    assert result.returncode == 0 and "if that folder was prepared anew" in result.stderr
    orphan = without_fingerprint(trained, tmp_path / "orphan.pt", data="gone")
    result = cli("evaluate", data, "--system", "a", orphan, "--beam=1")
    assert result.returncode == 0 and "fingerprint" not in result.stderr
