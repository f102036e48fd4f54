"""Machines and libraries other than ours give the same result, or a clear error."""

import sys
import threading
from types import SimpleNamespace
from unittest import mock

import pytest
from fairseq import checkpoint_utils
from harness import ADVAUG, assert_close, load, train

from fairseq_advaug.common.stock_training import SAVE_WITHIN_EPOCHS
from fairseq_advaug.errors import UsageError
from fairseq_advaug.fairseq_patches import busy_cores, timed_checkpoints
from fairseq_advaug.lm.training import fairseq_arguments
from fairseq_advaug.pretrained.hub import import_extra


def test_a_job_that_is_stopped_within_an_epoch_goes_on_from_there(data, tmp_path, monkeypatch):
    train(data, tmp_path / "unbroken", *ADVAUG, updates=4)
    monkeypatch.setenv(SAVE_WITHIN_EPOCHS, "1")
    monkeypatch.setattr(timed_checkpoints, "LEAST_SECONDS", 0)
    save = checkpoint_utils.save_checkpoint

    def save_and_stop(*arguments):
        save(*arguments)
        raise KeyboardInterrupt

    stopping = mock.patch.object(checkpoint_utils, "save_checkpoint", save_and_stop)
    with stopping, pytest.raises(KeyboardInterrupt):
        train(data, tmp_path / "job", *ADVAUG, updates=4)
    assert [path.name for path in (tmp_path / "job").glob("*.pt")] == ["checkpoint_last.pt"]
    assert len(train(data, tmp_path / "job", *ADVAUG, updates=4).updates) == 3
    assert_close(*(load(tmp_path / x / "checkpoint_best.pt")["model"] for x in ("job", "unbroken")))


def test_an_lm_has_the_same_batch_on_any_number_of_gpus(tmp_path):
    assert "--distributed-world-size 1" in " ".join(fairseq_arguments(tmp_path, "tiny", []))


def test_an_old_transformers_is_refused_when_it_is_first_needed(monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", SimpleNamespace(__version__="5.20.0"))
    with pytest.raises(UsageError, match=r"5.20.0 is too old; .*transformers>=5.27"):
        import_extra()


@pytest.mark.skipif(not busy_cores.CPU_TIMES.exists(), reason="needs Linux")
def test_spare_teams_are_held_only_while_others_need_our_cores(monkeypatch):
    machine = SimpleNamespace(now=0, others=0)
    monkeypatch.setattr(busy_cores, "time", SimpleNamespace(monotonic=lambda: machine.now))
    monkeypatch.setattr(busy_cores, "_others_seconds", lambda: machine.others)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(8))
    monkeypatch.setattr("torch.get_num_threads", lambda: 5)
    sharing, before = busy_cores.CoreSharing(), set(threading.enumerate())

    def holders_after_others_used(cores):
        machine.now, machine.others = machine.now + 2, machine.others + 2 * cores
        sharing.look()
        return set(threading.enumerate()) - before

    assert not holders_after_others_used(3)
    holders = holders_after_others_used(4)
    assert len(holders) == 2 and holders_after_others_used(6) == holders
    holders_after_others_used(0)
    for each in holders:
        each.join(10)
    assert not holders_after_others_used(0)
