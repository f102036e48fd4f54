"""The stages that a comparison is given, before any of them runs."""

import math
import shutil
from dataclasses import replace

import pytest
from experiments import experiment
from harness import ROOT

from fairseq_advaug.errors import UsageError
from fairseq_advaug.experiments import checking, presets
from fairseq_advaug.experiments.estimate import estimate
from fairseq_advaug.experiments.flags import parse_flags
from fairseq_advaug.experiments.plan import make_plan
from fairseq_advaug.experiments.preparing import prepare
from fairseq_advaug.experiments.stages.text import hold_out
from fairseq_advaug.experiments.stages.training import Training


@pytest.fixture
def check(data, tmp_path):
    def checked(options, data=data):
        usual = ["--data", data, "--out", tmp_path, "--keep-split", "--noise", "none"]
        return checking.check(experiment(*usual, *options.split()))

    return checked


@pytest.fixture
def plan(check):
    def make(options, gpus=0, bf16=False, **keywords):
        checked = check(options, **keywords)
        planner = replace(checked.planner, gpus=gpus, cpu_has_bf16=bf16)
        return make_plan(planner, checked.methods, prepare(checked, checked.methods))

    return make


def trainings(plan):
    return [each for each in plan.stages if isinstance(each, Training)]


def flags_of(training):
    return {k: " ".join(v) for k, v in parse_flags(training.commands[0].words[2:]).items()}


def stages_of(plan):
    """Of each run: the stages that its training needs, and the epochs that it averages."""
    runs = [each.trained for each in plan.validations]
    return [([x.name for x in run.training.needs], run.resolved.count("average")) for run in runs]


def begin(folder):
    folder.mkdir(parents=True)
    for name in ("checkpoint_last.pt", "stage.json"):
        (folder / name).touch()


def test_on_a_small_corpus_each_method_learns_both_directions_and_ends_on_one(plan):
    made = plan("--method baseline,sca,recommended --epochs 30")
    firsts = [f"{name}-seed1/both-ways" for name in ("baseline", "sca", "recommended")]
    assert stages_of(made) == [([firsts[0]], 2), ([firsts[1], "joint-lm"], 2), ([firsts[2]], 2)]
    flags = list(map(flags_of, trainings(made)))
    assert [each["max-epoch"] for each in flags] == ["30", "4"] * 3
    differing = {name for name in flags[0] if flags[0][name] != flags[4][name]}
    assert differing == {"augment", "dropout", "save-dir"}
    rates = [list(map(float, each["lr"].split(","))) for each in flags[:2]]
    assert [(len(x), x[0]) for x in rates] == [(30, 0.005), (4, 0.001)]
    assert all(x == sorted(x, reverse=True) and 0 < x[-1] < x[0] / 5 for x in rates)
    assert flags[2]["augment-source-lm"] == flags[2]["augment-target-lm"]


def test_the_glosser_takes_none_of_the_shared_settings(plan):
    usual, alone = (plan(f"--method sparse {x}") for x in ("", "--shared-settings none"))
    assert list(map(flags_of, trainings(usual))) == list(map(flags_of, trainings(alone)))


def test_a_users_schedule_is_kept(plan):
    made = plan("--method baseline -- --lr-scheduler inverse_sqrt")
    assert [flags_of(each)["lr"] for each in trainings(made)] == ["0.005", "0.001"]


def test_lms_of_one_language_and_synthetic_pairs_are_not_trained_on_both_directions(
    plan, data, tmp_path
):
    made = plan("--method baseline,sca -- --augment-source-lm a --augment-target-lm b")
    assert stages_of(made) == [(["baseline-seed1/both-ways"], 2), ([], 2)]
    mixed = shutil.copytree(data, tmp_path / "mixed")
    for path in data.glob("train.*"):
        shutil.copy(path, mixed / path.name.replace("train", "train1"))
    assert stages_of(plan("--method baseline", data=mixed)) == [(["pretrain30-seed1"], 10)]


@pytest.mark.parametrize(
    ("lang", "preset"), [("yor", "varied"), ("zh", "varied"), ("tha", "dense")]
)
def test_phrases_are_recommended_where_they_can_be_found(tmp_path, lang, preset):
    given = experiment("-s", "en", "-t", lang, "--out", tmp_path)
    assert checking.check_options(given)[2].preset == preset


def test_a_length_in_updates_is_annealed_too(plan):
    flags, last = map(flags_of, trainings(plan("--method baseline --updates 100")))
    assert last["max-update"] == "10"
    assert (flags["lr-scheduler"], flags["total-num-update"]) == ("polynomial_decay", "100")


@pytest.mark.parametrize("model", ["--size base", "-- --arch transformer"])
def test_with_another_model_every_method_has_the_same_first_stage(plan, model):
    made = plan(f"--method baseline,advaug,recommended {model}")
    assert stages_of(made) == [(["pretrain30-seed1"], 10)] * 3
    assert [flags_of(each)["dropout"] for each in trainings(made)] == ["0.2", "0.3", "0.3", "0.2"]
    assert flags_of(trainings(made)[-1])["advaug-terms"] == "clean,aut,simcut:weight=1"


def test_on_a_large_corpus_none_has(plan, monkeypatch):
    monkeypatch.setattr(presets, "MOST_PAIRS_OF_SMALL_CORPUS", 100)
    made = plan("--method baseline,advaug,recommended")
    assert stages_of(made) == [([], 0)] * 3 and flags_of(trainings(made)[0])["dropout"] == "0.1"


@pytest.mark.parametrize("lang", ["yor", "tha"])
@pytest.mark.parametrize(
    ("pairs", "decay"), [(5000, ["0.3"]), (5001, ["0.1"]), (50_000, ["0.1"]), (50_001, [])]
)
def test_the_weights_decay_less_on_more_pairs(tmp_path, lang, pairs, decay):
    word = {"en": "water", "yor": "omi", "tha": "น้ำ"}
    for side in ("en", lang):
        lines = (f"{word[side]} {number}\n" for number in range(pairs))
        (tmp_path / f"train.{side}").write_text("".join(lines), encoding="utf-8")
    text = ["-s", "en", "-t", lang, "--trainpref", tmp_path / "train"]
    shared = checking.check(experiment(*text, "--out", tmp_path / "out")).experiment.shared_settings
    assert [x.partition("=")[2] for x in shared if x.startswith("weight-decay=")] == decay


@pytest.mark.parametrize(("most", "last"), [(100, "0"), (10_000, "0.4")])
def test_on_more_pairs_the_last_stage_swaps_no_phrases(plan, monkeypatch, most, last):
    monkeypatch.setattr(presets, "MOST_PAIRS_FOR_SWAPS_TO_THE_END", most)
    made = plan("--method recommended,sca-tuned,varied@unswapped-finish=false,baseline")
    soft = ",sca:prob=0.15:side=target"
    assert [flags_of(each)["augment"] for each in trainings(made)] == [
        *("phrases:prob=0.4", f"phrases:prob={last}"),
        *(f"phrases:prob=0.4{soft}", f"phrases:prob={last}{soft}"),
        *("phrases:prob=0.4", "phrases:prob=0.4", "none", "none"),
    ]


def test_only_a_short_last_stage_goes_without_swaps(plan, separate_data, monkeypatch):
    monkeypatch.setattr(presets, "MOST_PAIRS_FOR_SWAPS_TO_THE_END", 100)

    def course(made):
        return [(x.length.epochs, flags_of(x)["augment"].split(",")[0]) for x in trainings(made)]

    swapped, plain = "phrases:prob=0.4", "phrases:prob=0"
    assert course(plan("--method varied@both-ways=5")) == [(5, swapped), (40, swapped)]
    one_way = plan("--method sca-tuned", data=separate_data)
    assert course(one_way) == [(40, swapped), (4, plain)]
    assert len({flags_of(each)["augment-target-lm"] for each in trainings(one_way)}) == 1


def test_a_run_can_go_on_without_graphs(plan):
    usual, eager = (plan(f"--method baseline {x}") for x in ("", "-- --advaug-graphs off"))
    assert [x.identity() for x in trainings(usual)] == [x.identity() for x in trainings(eager)]


def test_a_prepared_folder_is_counted_too(plan, monkeypatch):
    monkeypatch.setattr(presets, "MOST_PAIRS_FOR_STRONG_DECAY", 100)
    made = plan("--method baseline,recommended")
    assert [flags_of(each)["weight-decay"] for each in trainings(made)] == ["0.1"] * 4


@pytest.mark.parametrize(
    ("options", "generation"),
    [
        ("--monolingual {0}.tgt --source-monolingual {0}.src", "top10"),
        ("--monolingual {0}.tgt", "greedy"),
        ("--source-monolingual {0}.src", "greedy"),
        ("--monolingual {0}.tgt --reverse-epochs 3", "beam+noise"),
    ],
)
def test_the_rounds_sample_only_what_no_direction_learns_to_write(check, text, options, generation):
    assert check(options.format(text / "train")).experiment.generation == generation


def test_with_separate_dictionaries_none_has_a_first_stage(plan, separate_data):
    made = plan("--method baseline,recommended", data=separate_data)
    assert stages_of(made) == [([], 2)] * 2
    assert made.validations[0].trained.average.settings["a quarter at most"]
    with pytest.raises(UsageError, match="joined-dictionary"):
        plan("--method aut@pretrain=2", data=separate_data)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--method baseline@max-update=1e3", "--max-update takes a whole number"),
        ("-s tgt -t src --noise word:0.1", "in the direction tgt-src"),
        ("-s tgt -t src --monolingual text", "in the direction tgt-src"),
    ],
)
def test_a_plan_that_could_not_be_carried_out_is_refused(plan, options, message):
    with pytest.raises(UsageError, match=message):
        plan(options)


def test_the_shared_settings_give_way_to_the_users_flags(plan):
    made = plan("--method baseline,recommended -- --finetune-from-model x --keep-last-epochs 2")
    assert stages_of(made) == [([], 0)] * 2


def test_a_folder_with_a_model_keeps_its_defaults_whatever_a_release_changes(
    check, tmp_path, monkeypatch
):
    (began := check("").recommendation).save(tmp_path)
    monkeypatch.setattr(presets, "FOR_FEW_PAIRS", presets.Defaults("robust", "dropout=0.4", 9))
    assert check("").recommendation.preset == "robust"
    begin(tmp_path / "baseline-seed1")
    assert check("").recommendation == began and (began.preset, began.pieces) == ("varied", 10_000)


@pytest.mark.parametrize(
    ("sample", "preset", "shared"),
    [
        (None, "dense", "none"),
        ("recommended-v1", "sparse", "none"),
        ("recommended-v2", "dense", "pretrain=30,average=10,dropout=0.3"),
    ],
)
def test_a_stored_folder_goes_on_with_what_it_began_with(check, tmp_path, sample, preset, shared):
    begin(tmp_path / "baseline-seed1")
    if sample:
        shutil.copy(ROOT / "tests" / "fixtures" / sample / "recommended.json", tmp_path)
    checked = check("")
    assert (checked.recommendation.preset, checked.recommendation.pieces) == (preset, 4000)
    assert ("pointers" in checked.methods[1].augment) == (preset == "sparse")
    assert ",".join(checked.experiment.shared_settings) == shared


def test_a_users_own_checkpoint_does_not_make_a_new_folder_an_old_one(check, tmp_path):
    begin(tmp_path / "mine")
    (tmp_path / "mine" / "stage.json").unlink()
    assert "finish=4" in check("").experiment.shared_settings


def test_a_models_shape_reaches_its_earlier_stages_and_its_other_settings_do_not(plan):
    stages = trainings(plan("--size base --method dense@warm=1@encoder-layers=2@dropout=0.4"))
    assert [flags_of(each)["encoder-layers"] for each in stages] == ["2"] * 3
    assert [flags_of(each)["dropout"] for each in stages] == ["0.2", "0.3", "0.4"]
    assert stages[0].name != trainings(plan("--size base --method dense"))[0].name


def test_the_half_life_is_part_of_a_run_that_has_a_curriculum(plan):
    one, two = (trainings(plan(f"--method baseline,advaug --half-life-runs {x}")) for x in (1, 2))
    assert [a.key() == b.key() for a, b in zip(one, two, strict=True)] == [True, True, False, False]


@pytest.mark.parametrize(("scheduler", "warm_up"), [("cosine", "11"), ("tri_stage", None)])
def test_the_warm_up_goes_to_each_scheduler_that_has_one(plan, scheduler, warm_up):
    made = plan(f"--method baseline --updates 100 -- --lr-scheduler {scheduler}")
    assert flags_of(trainings(made)[0]).get("warmup-updates") == warm_up


@pytest.mark.parametrize("options", ["", "--size base", "-- --update-freq 6 --max-tokens 1200"])
def test_the_batch_and_the_schedule_are_the_same_on_any_number_of_gpus(plan, options):
    found = set()
    for gpus in (0, 1, 2, 4, 8):
        training = trainings(plan(f"--method advaug {options}", gpus))[-1]
        flags, factors = flags_of(training), ("max-tokens", "update-freq", "distributed-world-size")
        assert int(flags["distributed-world-size"]) == max(gpus, 1)
        schedule = flags["warmup-updates"], flags["advaug-curriculum-half-life"]
        found.add((math.prod(int(flags[name]) for name in factors), schedule, training.key()))
    assert len(found) == 1


@pytest.mark.parametrize(
    ("options", "gpus", "bf16", "precision"),
    [
        ("", 0, True, {"advaug-bf16"}),
        ("", 0, False, set()),
        ("--fp32", 0, True, set()),
        ("", 1, True, {"fp16"}),
        ("--fp32", 1, True, set()),
    ],
)
def test_the_precision_follows_the_machine_and_is_no_part_of_a_key(
    plan, options, gpus, bf16, precision
):
    training = trainings(plan(options, gpus, bf16))[-1]
    assert flags_of(training).keys() & {"fp16", "advaug-bf16"} == precision
    assert training.key() == trainings(plan(""))[-1].key()


def test_bf16_is_taken_where_the_cpu_has_it_but_not_in_an_old_folder(check, tmp_path, monkeypatch):
    monkeypatch.setattr(checking, "has_bf16", lambda device: True)
    assert check("").planner.cpu_has_bf16
    begin(tmp_path / "baseline-seed1")
    assert not check("").planner.cpu_has_bf16


@pytest.mark.parametrize(
    ("method", "symbols", "cpu", "tokens_a_second"),
    [
        ("baseline", 4000, "bf16", 13_000),
        ("simcut", 4000, "bf16", 6_300),
        ("baseline", 8500, "AVX2", 3_300),
    ],
)
def test_the_estimate_gives_measured_speeds_and_knows_no_gpu(
    plan, check, monkeypatch, method, symbols, cpu, tokens_a_second
):
    monkeypatch.setattr("torch.backends.cpu.get_cpu_capability", lambda: cpu)
    made = plan(f"--method {method} --shared-settings none --epochs 5000", bf16=cpu == "bf16")
    on_cpu, on_gpu = (
        estimate(made.stages, replace(check("").planner, gpus=gpus), symbols)[0] for gpus in (0, 1)
    )
    number, unit = on_cpu.partition("roughly ")[2].split()[:2]
    seconds = float(number) * {"min": 60, "hours": 3600}[unit]
    tokens = 5000 * made.data.corpus.tokens("tgt")
    assert seconds == pytest.approx(tokens / tokens_a_second, rel=0.06)
    assert "No speed is known" in on_gpu


def test_each_run_has_a_name_of_its_own_for_wandb(plan, tmp_path):
    names = [each.environment["WANDB_RUN_NAME"] for each in trainings(plan("--method aut"))]
    assert names == [f"{tmp_path.name}/aut-seed1{x}" for x in ("/both-ways", "")]


@pytest.mark.parametrize("word", ["dog", "ẹ̀kọ́", "собака", "狗"])
def test_repeated_pairs_count_once_when_some_are_held_out(word):
    forms = ["{}", "{}.", '"{}!"', " {}"] * 2
    pairs = [(x.format(f"{word} {n}"), x.format(f"b {n}")) for n in range(200) for x in forms]
    splits = hold_out(pairs, ["test", "valid"], set(pairs))
    numbers = {name: {pair[1].strip('b ."!') for pair in each} for name, each in splits.items()}
    assert [len(numbers[name]) for name in ("test", "valid", "train")] == [10, 10, 180]
    assert not numbers["train"] & numbers["repeats"] and len(splits["repeats"]) == 20 * 7


def test_a_conversations_commonplaces_stay_in_training():
    common = [("Yes.", "Bẹ́ẹ̀ni."), ("No.", "Rárá."), ("Thanks!", "Ẹ ṣé.")] * 100
    pairs = [(f"a {n}", f"b {n}") for n in range(197)] + common
    splits = hold_out(pairs, ["test", "valid"], set(pairs))
    assert [len(each) for each in splits.values()] == [10, 10, 477, 0]
