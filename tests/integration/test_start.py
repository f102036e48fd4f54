"""What a new process imports. Slow libraries must wait until they are needed, and no longer."""

import subprocess
import sys

import pytest

SLOW = {"torch", "fairseq", "numpy", "sacrebleu", "sacremoses", "matplotlib", "transformers"}


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)


def test_the_package_alone_imports_nothing_slow():
    loaded = python("import sys, fairseq_advaug.cli; print(*sys.modules)").stdout.split()
    assert not SLOW & set(loaded)


@pytest.mark.parametrize("imports", ["import fairseq_advaug, fairseq", "import fairseq_advaug.api"])
def test_the_plugin_is_active_once_fairseq_is_imported(imports, monkeypatch):
    # With this, torch itself would load anything. Our reader stays safe, so it needs the repair.
    monkeypatch.setenv("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", "1")
    result = python(
        f"{imports}\n"
        "import logging, sys\n"
        "fairseq, patches = sys.modules['fairseq'], sys.modules['fairseq_advaug.fairseq_patches']\n"
        "assert 'advaug' in fairseq.criterions.CRITERION_REGISTRY\n"
        "assert 'augmented_translation' in fairseq.tasks.TASK_REGISTRY\n"
        "assert 'advaug_transformer_tiny' in fairseq.models.ARCH_MODEL_REGISTRY\n"
        "assert 'checkpoint-loading' in [each.name for each in patches.active_repairs()]\n"
        "print(logging.root.level == logging.WARNING, logging.root.handlers)"
    )
    assert (result.stdout, result.stderr) == ("True []\n", "")
