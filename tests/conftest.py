import gc
import os
from unittest import mock

import pytest
import torch
from filelock import FileLock
from harness import ADVAUG, REHEARSES_CUDA, train, training_in_this_process
from warm_commands import warm_up

from fairseq_advaug.augment.base import AUGMENTATIONS
from fairseq_advaug.cli import main
from fairseq_advaug.terms.base import TERMS
from fairseq_advaug.text.toy_language import write_corpus

TIERS = ["system", "integration", "unit"]


def pytest_collection_modifyitems(items):
    # The longest files go first, so that no worker is left alone with one at the end.
    items.sort(key=lambda item: TIERS.index(item.path.parent.name))
    warm_up()  # Many tests fork.
    # Otherwise each collection of garbage walks through all that torch and fairseq have imported.
    gc.freeze()


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda") and not (torch.cuda.is_available() or REHEARSES_CUDA):
        pytest.skip("needs a CUDA device")


@pytest.fixture
def own_registries():
    """What a test's --user-dir registers is forgotten after it."""
    with mock.patch.dict(TERMS._classes), mock.patch.dict(AUGMENTATIONS._classes):
        yield


@pytest.fixture(scope="session")
def made_once(tmp_path_factory):
    """Lets pytest's workers share a folder, which the first to ask for it fills."""
    root = tmp_path_factory.getbasetemp()
    root = root.parent if "PYTEST_XDIST_WORKER" in os.environ else root

    def folder(name, fill):
        with FileLock(root / f"{name}.lock"):
            if not (root / f"{name}.done").exists():
                fill(root / name)
                (root / f"{name}.done").touch()
        return root / name

    return folder


@pytest.fixture(scope="session")
def text(made_once):
    return made_once("text", lambda folder: write_corpus(folder, train=600, valid=27, test=21))


def _prepare(text, folder, *flags):
    splits = [f"--{split}pref={text / split}" for split in ("train", "valid", "test")]
    arguments = ["-s", "src", "-t", "tgt", "--tokenizer=none", "--bpe-merges=200", *splits]
    assert main(["prepare", *arguments, f"--destdir={folder}", *flags]) == 0


@pytest.fixture(scope="session")
def data(made_once, text):
    """Without pieces for bytes, which would double its size. `separate_data` has them."""
    flags = ["--joined-dictionary", "--fallback=none"]
    return made_once("data", lambda folder: _prepare(text, folder, *flags))


@pytest.fixture(scope="session")
def separate_data(made_once, text):
    return made_once("separate-data", lambda folder: _prepare(text, folder))


@pytest.fixture(scope="session")
def train_lms():
    def run(data, folder, *flags):
        shape = ["--decoder-layers=1", "--decoder-embed-dim=32", "--decoder-ffn-embed-dim=32"]
        schedule = ["--max-update=40", "--max-tokens=512", "--warmup-updates=5", "--lr=0.01"]
        with training_in_this_process():
            arguments = [data, "--save-dir", folder, "--cpu", *shape, *schedule, *flags]
            return main(["train-lm", *map(str, arguments)])

    return run


@pytest.fixture(scope="session")
def lms(made_once, data, train_lms):
    return made_once("lms", lambda folder: train_lms(data, folder))


@pytest.fixture(scope="session")
def trained(made_once, data):
    """The checkpoint of a small model, with its joint LM, that has learned much of the task."""

    def fill(folder):
        schedule = ["--max-tokens=512", "--dropout=0", "--lr=0.005", "--validate-interval=99"]
        train(data, folder, *ADVAUG, "--advaug-terms=clean", *schedule, updates=300)
        train(data, folder, *ADVAUG, *schedule, "--reset-optimizer", updates=30)

    return made_once("trained", fill) / "checkpoint_last.pt"
