"""What a new process imports. Slow libraries must wait until they are needed, and no longer."""

import os
import subprocess
import sys
from unittest import mock

import pytest

from fairseq_advaug import __version__
from fairseq_advaug.cli.running import run_command

SLOW = {"torch", "fairseq", "numpy", "sacrebleu", "sacremoses", "matplotlib", "transformers"}


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)


def test_help_the_version_and_usage_errors_import_nothing_slow():
    result = python(
        "import contextlib, sys\n"
        "from fairseq_advaug.cli import COMMANDS, main\n"
        "lines = [[name, flag] for name in COMMANDS for flag in ('--help', '--wrong')]\n"
        "for words in (['--version'], ['--help'], [], *lines):\n"
        "    with contextlib.suppress(SystemExit):\n"
        "        main(words)\n"
        "        raise AssertionError(words)\n"
        "print('\\n', *sys.modules)"
    )
    first, *_, loaded = result.stdout.splitlines()
    assert first == f"fairseq-advaug {__version__}" and not SLOW & set(loaded.split())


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
        "assert 'checkpoint-loading' in patches.repairs.MENDED\n"
        "print(logging.root.level == logging.WARNING, logging.root.handlers)"
    )
    assert (result.stdout, result.stderr) == ("True []\n", "")


@pytest.mark.parametrize(("policy", "spins"), [(None, "10000"), ("ACTIVE", None)])
def test_a_command_limits_spinning_unless_the_user_has_chosen(policy, spins):
    seen = []
    with mock.patch.dict(os.environ, {"OMP_WAIT_POLICY": policy} if policy else {}, clear=True):
        run_command("test", lambda _: seen.append(os.environ.get("GOMP_SPINCOUNT")), None)
    assert seen == [spins]
