"""`tune`: its search on scores that are known, and one small study with real trainings."""

import re
import shutil
from types import SimpleNamespace
from unittest import mock

import pytest
from experiments import command, read_json
from harness import PLUGIN, ROOT

from fairseq_advaug.experiments import tune
from fairseq_advaug.experiments.experiment import Experiment
from fairseq_advaug.experiments.recommendation import Recommendation
from fairseq_advaug.experiments.trials import LOOKS, Trial, import_optuna


class KnownScores(tune.Study):
    """The best dropout is 0.3. It can be cut off after some looks at a run."""

    def __init__(self, out, trials=12, at_once=1, looks=10**6, space="dropout=0.0..0.9"):
        options = {"space": [space], "trials": trials, "trials_at_once": at_once}
        experiment = Experiment(out=out, method=["baseline", "simcut"], **options)
        recommendation = Recommendation("dense")
        super().__init__(SimpleNamespace(experiment=experiment, recommendation=recommendation))
        self.looks, self.most_looks = [], looks

    def _identity(self, system):
        return system

    def _score(self, trials, look):
        for trial in trials:
            if len(self.looks) == self.most_looks:
                raise KeyboardInterrupt
            self.looks.append((trial.method, look))
            dropout = float(trial.method.partition("=")[2] or 0.1)
            trial.scores.append(LOOKS[look] - abs(dropout - 0.3))

    def winners(self):
        self._load()
        return [method.name for method in self.best_methods()]


def trials_in(out):
    return {name: each["trials"] for name, each in read_json(out / "study.json")["systems"].items()}


def test_each_system_gets_the_same_budget_and_hopeless_trials_are_pruned(tmp_path):
    study = KnownScores(tmp_path)
    winners = study.winners()
    assert all(abs(float(name.partition("=")[2]) - 0.3) < 0.1 for name in winners)
    for name, trials in trials_in(tmp_path).items():
        assert len(trials) == 12 and trials[0]["method"] == name
        pruned = [trial["method"] for trial in trials if trial["is_pruned"]]
        assert pruned and not any((method, 2) in study.looks for method in pruned)


def test_a_trial_is_judged_by_its_latest_score():
    earlier = [Trial("a", {}, [10, 10, 10])] * 3
    assert not Trial("b", {}, [11]).is_behind(earlier) and Trial("b", {}, [11, 2]).is_behind(
        earlier
    )
    assert not Trial("b", {}, [2]).is_behind(earlier[:2])


def test_the_sampler_learns_from_the_first_trial_too(tmp_path):
    study_class = import_optuna().Study
    with mock.patch.object(study_class, "add_trial", autospec=True) as told:
        KnownScores(tmp_path, trials=2).winners()
    first = told.call_args_list[0].args[1]
    assert first.params == {"dropout": 0.1} and first.value == pytest.approx(0.8)


@pytest.mark.parametrize("at_once", [1, 3])
@pytest.mark.parametrize("looks", [1, 22, 31])
def test_a_study_that_is_cut_off_goes_on_as_an_unbroken_one(tmp_path, at_once, looks):
    whole, cut = tmp_path / "whole", tmp_path / "cut"
    winners = KnownScores(whole, 9, at_once).winners()
    with pytest.raises(KeyboardInterrupt):
        KnownScores(cut, 9, at_once, looks).winners()
    KnownScores(cut, 6, at_once).winners()
    assert KnownScores(cut, 9, at_once).winners() == winners
    assert trials_in(cut) == trials_in(whole)
    assert KnownScores(cut, 9, at_once, looks=0).winners() == winners


@pytest.mark.parametrize("at_once", [1, 4])
def test_a_setting_that_is_drawn_twice_is_trained_once(tmp_path, at_once):
    study = KnownScores(tmp_path, at_once=at_once, space="dropout=0.3,0.6,0.7,0.8,0.9")
    assert study.winners() == ["baseline@dropout=0.3", "simcut@dropout=0.3"]
    assert len(study.looks) == len(set(study.looks))


def test_a_study_ends_in_a_comparison_of_each_systems_best(text, tmp_path):
    splits = [f"--{split}pref={text / 'valid'}" for split in ("train", "valid", "test")]
    splits.append("--keep-split")
    options = [*splits, "-s", "src", "-t", "tgt", "--out", tmp_path, "--beam", 1, "--lenpen", 1]
    options += ["--method", "baseline", "--epochs", 2, "--trials", 2, "--pieces", 60]
    options += ["--space", "pieces=20..40", "lr=0.01..0.02"]
    command("tune", *options)
    trials = trials_in(tmp_path)["baseline"]
    pieces = re.fullmatch(r"baseline@pieces=(\d+)@lr=[\d.]+", trials[1]["method"])[1]
    assert read_json(tmp_path / f"data-pieces{pieces}/prepare.json")["settings"][
        "bpe_merges"
    ] == int(pieces)
    best = max(trials, key=lambda trial: trial["scores"][-1])
    verdict = read_json(tmp_path / "report-test" / "results.json")["verdict"]
    assert verdict["winner"] == best["method"] and not any(
        "Continued" in w for w in verdict["warnings"]
    )
    assert command("tune", *options).trained == []
    command("tune", *options, "--epochs", 3, fails="another length")


def test_a_stored_study_of_version_1_is_finished_and_goes_on(tmp_path, monkeypatch):
    shutil.unpack_archive(ROOT / "tests" / "fixtures" / "study-v1.tar.xz", tmp_path)
    (tmp_path / "fairseq_advaug").symlink_to(PLUGIN)
    monkeypatch.chdir(tmp_path)
    before, options = trials_in(tmp_path / "out")["baseline"], ["--config", "out/experiment.yaml"]
    assert command("tune", *options, flags=None, shared=None).trained == []
    assert (
        len(command("tune", *options, "--seeds", 2, "--trials", 3, flags=None, shared=None).trained)
        > 0
    )
    assert trials_in(tmp_path / "out")["baseline"][1] == before[1]
