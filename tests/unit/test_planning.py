"""The stages that a method is given, before any of them runs."""

import pytest

from fairseq_advaug.errors import UsageError
from fairseq_advaug.experiments.experiment import Experiment
from fairseq_advaug.experiments.flags import parse_flags
from fairseq_advaug.experiments.training import Training
from fairseq_advaug.experiments.workshop import Workshop
from fairseq_advaug.runner.scheduler import in_order


@pytest.fixture
def shop(data, tmp_path):
    def make(method="baseline", **options):
        return Workshop(Experiment(tmp_path, **{"data": data, "method": [method], **options}))

    return make


def trainings(shop):
    stages = in_order([shop.run(shop.methods[0], 1).training])
    return [each for each in stages if isinstance(each, Training)]


def flags_of(training):
    return {k: " ".join(v) for k, v in parse_flags(training.commands[0].words[2:]).items()}


def test_a_models_shape_reaches_its_earlier_stages_and_its_other_settings_do_not(shop):
    stages = trainings(shop("recommended@warm=1@encoder-layers=2@dropout=0.4"))
    assert [flags_of(each)["encoder-layers"] for each in stages] == ["2"] * 3
    assert [flags_of(each)["dropout"] for each in stages] == ["0.2", "0.1", "0.4"]
    assert stages[0].name != trainings(shop("recommended"))[0].name == "pretrain30-seed1"


@pytest.mark.parametrize(("method", "differs"), [("advaug", True), ("baseline", False)])
def test_the_half_life_is_part_of_a_run_that_has_a_curriculum(shop, method, differs):
    first, second = (trainings(shop(method, half_life_runs=x))[0].key() for x in (1, 2))
    assert (first != second) == differs


@pytest.mark.parametrize(("scheduler", "warm_up"), [("cosine", "51"), ("tri_stage", None)])
def test_the_warm_up_goes_to_each_scheduler_that_has_one(shop, scheduler, warm_up):
    (training,) = trainings(shop(updates=100, flags=["--lr-scheduler", scheduler]))
    assert flags_of(training).get("warmup-updates") == warm_up


def test_each_run_has_a_name_of_its_own_for_wandb(shop, tmp_path):
    names = [each.environment["WANDB_RUN_NAME"] for each in trainings(shop("aut@pretrain=1"))]
    assert names == [f"{tmp_path.name}/{x}-seed1" for x in ("pretrain1", "aut@pretrain=1")]


def test_a_further_test_set_is_scored_beside_the_folders_own(shop, text):
    further = [["news", str(text / "valid.src"), str(text / "valid.tgt")]]
    assert [each.name for each in shop(test=further).test_sets()] == ["test", "news"]


def test_both_directions_are_refused_without_a_joined_dictionary(shop, separate_data):
    with pytest.raises(UsageError, match="@pretrain=0"):
        trainings(shop("recommended", data=separate_data))
