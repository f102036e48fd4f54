"""How a method's name, a preset, the size and the flags after -- become one command."""

import logging

import pytest
from harness import ROOT

from fairseq_advaug.errors import UsageError
from fairseq_advaug.experiments.checking import check_options
from fairseq_advaug.experiments.experiment import Experiment
from fairseq_advaug.experiments.flags import as_words, parse_flags
from fairseq_advaug.experiments.methods import method_names
from fairseq_advaug.experiments.resolve import resolve
from fairseq_advaug.experiments.space import Dimension, space_of


def resolved(methods, flags="", **options):
    experiment = Experiment(method=methods.split(","), flags=flags.split(), **options)
    experiment, methods, _ = check_options(experiment)
    return [resolve(each, experiment) for each in methods]


def flags_of(method, flags="", **options):
    return {k: " ".join(v) for k, v in resolved(method, flags, **options)[0].flags.items()}


@pytest.mark.parametrize(
    ("method", "terms", "augment"),
    [
        ("baseline", "clean", "none"),
        ("mixup@alpha=0.4", "mixup:alpha=0.4", "none"),
        ("advgen", "clean,advgen", "none"),
        ("sca+advaug@alpha=4", "clean,aut:alpha=4,adv:alpha=4", "sca"),
        ("advaug@adv.weight=2@weight=0.5", "clean,aut:weight=0.5,adv:weight=2", "none"),
        ("simcut@prob=0.9", "clean,simcut:prob=0.9", "none"),
        ("dense@alpha=4", "clean,aut:alpha=4,simcut:weight=1", "none"),
        ("dense@weight=2", "clean,aut:weight=2,simcut:weight=2", "none"),
        ("varied@prob=0.2", "clean", "phrases:prob=0.2"),
        ("sca-tuned@side=both", "clean", "phrases:prob=0.4,sca:prob=0.15:side=both"),
        ("agree", "clean,agree", "blank"),
        ("baseline@augment=blank", "clean", "blank"),
        ("gentle@augment=swap", "clean,agree:weight=0.5", "swap"),
        ("swap+agree@two-way=true", "clean,agree:two-way=true", "swap"),
        ("typos+sca@sca.prob=0.1@edits=drop+swap", "clean", "typos:edits=drop+swap,sca:prob=0.1"),
        ("simcut+casing@noisy=true", "clean,simcut:noisy=true", "casing"),
    ],
)
def test_a_method_names_its_terms_and_its_augmentation(method, terms, augment):
    flags = flags_of(method)
    assert (flags["advaug-terms"], flags["augment"]) == (terms, augment)


@pytest.mark.parametrize("name", method_names())
def test_every_name_that_an_error_lists_is_a_method(name):
    assert "advaug-terms" in flags_of(name)


def test_any_flag_is_a_setting():
    flags = flags_of("sca+advaug@prob=0.2@top-k=5@src-ratio=0.3@attack=clean@bf16=true@patience=3")
    wanted = {"augment-prob": "0.2", "augment-top-k": "5", "advaug-src-ratio": "0.3"}
    wanted |= {"advaug-attack": "clean", "advaug-bf16": "", "patience": "3"}
    assert wanted.items() <= flags.items()
    assert "share-all-embeddings" not in flags_of("baseline@share-all-embeddings=false")


def test_a_users_own_term_and_augmentation_take_settings(own_registries):
    flags = flags_of("jitter+fade@std=0.5@prob=0.3", user_dir=ROOT / "examples" / "my_methods")
    assert (flags["advaug-terms"], flags["augment-prob"]) == ("clean,jitter:std=0.5", "0.3")


def test_each_layer_overrides_the_one_below():
    weak = {"shared_settings": ["dropout=0.15"], "default_flags": ["--dropout", "0.25"]}
    assert flags_of("baseline", shared_settings=["none"])["dropout"] == "0.1"
    assert flags_of("baseline", shared_settings=["dropout=0.15"])["dropout"] == "0.15"
    assert flags_of("baseline", **weak)["dropout"] == "0.25"
    assert flags_of("dense", **weak)["dropout"] == "0.2"
    assert flags_of("dense", "--dropout 0.4", **weak)["dropout"] == "0.4"
    assert flags_of("recommended@lr=3e-4", "--learning-rate=0.0003")["lr"] == "3e-4"


def test_a_flag_reaches_only_the_methods_that_read_it():
    both = resolved("baseline,advaug", "--advaug-src-ratio 0.3")
    assert ["advaug-src-ratio" in each.flags for each in both] == [False, True]


@pytest.mark.parametrize("option", ["lm_epochs", "half_life_runs"])
def test_an_option_that_no_method_reads_is_refused_unless_a_file_has_it(option):
    with pytest.raises(UsageError, match=option.replace("_", "-")):
        resolved("baseline,aut", typed=frozenset([option]))
    assert resolved("baseline,aut", **{option: 3})
    assert resolved("sca,advaug", typed=frozenset([option]))


@pytest.mark.parametrize(
    ("methods", "flags", "message"),
    [
        ("avdaug", "", "choose from baseline, advaug"),
        ("simcut@noisy=true", "", "needs an augmentation"),
        ("robust@augment-prob=0.3", "", "does not read it"),
        ("robust", "--augment typos", "two different values"),
        ("typos@noisy-pretrain=true@pretrain=0", "", "no effect without @pretrain"),
        ("typos@unswapped-finish=true", "", "no effect without phrases"),
        ("varied@unswapped-finish=true@both-ways=2", "", "or with @both-ways"),
        ("typos@inline-casing=yes", "", "true or false"),
        ("typos+sca@typos.top-k=2", "", "typos has no option 'top-k'"),
        ("sca@alpha=4", "", "no term to set"),
        ("sca@src-ratio=0.3", "", "no effect, as no term attacks"),
        ("swap@prob=0.01", "", "swap does not read it"),
        ("swap", "--augment-prob 0.01", "no effect on any of the methods"),
        ("aut@adv.alpha=4", "", "adv is no part"),
        ("aut@curriculum-rank=kl", "", "only adv has a curriculum"),
        ("advaug@proposal=neighbours@lm-layers=2", "", "has no joint LM"),
        ("sca+simcut@prob=0.1", "", "write @simcut.prob or @sca.prob"),
        ("simcut@prob=2", "", "from 0 to 1"),
        ("sca@average=1.5", "", "@average takes a whole number"),
        ("baseline@lenpen=long", "", "@lenpen takes a number"),
        ("baseline@dropout=../x", "", "not SETTING=VALUE"),
        ("sca@both-ways=2@finish=1", "", "give one"),
        ("baseline@dropout=0.1@dropout=0.2", "", "two different values"),
        ("baseline@dropout=0.1,baseline@dropout=0.4", "--dropout 0.2", "two different values"),
        ("aut@alpha=4", "--advaug-terms clean,adv", "two different values"),
        ("baseline", "--lr 1 --lr 2", "two different values"),
        ("baseline", "--seed 7", "give --seeds"),
        ("baseline@seed=7", "", "give --seeds"),
        ("baseline", "dropout 0.2", "no flag of fairseq-train"),
        ("baseline@average=3", "--no-epoch-checkpoints", "averages its last 3"),
        ("baseline,baseline", "", "twice"),
        ("baseline,advaug", "--advaug-terms clean,aut", "override all that"),
    ],
)
def test_a_setting_that_clashes_or_does_nothing_is_refused(methods, flags, message):
    with pytest.raises(UsageError) as error:
        resolved(methods, flags)
    assert message in str(error.value)


def test_a_recipe_only_warns_of_an_idle_flag(caplog):
    with caplog.at_level(logging.WARNING):
        assert "augment-prob" not in flags_of("swap", "--augment-prob 0.01", idle_flags="warn")
    assert "--augment-prob has no effect" in caplog.text


def test_flags_keep_their_values():
    words = ["--patience=-1", "--adam-betas", "(0.9, 0.98)", "--cpu", "--lr", "1", "2"]
    assert as_words(parse_flags(words)) == words
    assert as_words(parse_flags(["--patience", "-1"])) == ["--patience=-1"]


def test_a_dimension_goes_to_the_systems_that_it_changes():
    names = ["baseline", "simcut@lr=0.001"]
    space = space_of(Experiment(method=names), "dense")
    found = [[each.name for each in space[name]] for name in names]
    assert found == [["dropout", "lr"], ["dropout", "weight"]]


def test_a_setting_that_only_a_term_reads_is_not_ambiguous():
    short, full = (resolved(f"soft+phrases@{x}temperature=2")[0] for x in ("", "soft."))
    assert short == full and "temperature=2" in short.value("advaug-terms")


def test_the_default_space_has_the_rate_of_swaps_and_starts_from_the_presets():
    space = space_of(Experiment(method=["recommended", "varied@prob=0.2"]), "varied")
    own = {x.name: x.value_in(resolved("varied")[0]) for x in space["recommended"]}
    assert own == {"dropout": 0.1, "lr": 0.005, "phrases.prob": 0.4}
    assert [each.name for each in space["varied@prob=0.2"]] == ["dropout", "lr"]


def test_a_stored_default_space_may_have_a_dimension_for_no_method():
    stored = ["dropout=0.1..0.5", "lr=3e-4..5e-3:log", "weight=0.25..4.0:log"]
    assert len(space_of(Experiment(method=["sca"], space=stored), "dense")["sca"]) == 2
    with pytest.raises(UsageError, match="would change none"):
        space_of(Experiment(method=["sca"], space=stored, typed=frozenset({"space"})), "dense")


@pytest.mark.parametrize(
    ("space", "message"),
    [
        ("dropout=0.1,0.2 adv.alpha=1,2", "would change none"),
        ("weight=1,2", "nothing for baseline"),
        ("dropout=0.1,0.2 simcut.prob=0.5..1.5", "from 0 to 1"),
        ("dropout=0.1,0.2 dropout=0.3,0.4", "twice"),
    ],
)
def test_a_space_that_is_unfair_or_idle_is_refused(space, message):
    names = ["baseline", "simcut"]
    with pytest.raises(UsageError, match=message):
        space_of(Experiment(method=names, space=space.split()), "dense")


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("dropout=0.1..0.5", 0.2),
        ("dropout=0.3..0.5", None),
        ("lr=1e-3,5e-3", "5e-3"),
        ("simcut.weight=0.25..4.0:log", 1.0),
        ("finish=1..8", 4),
        ("pieces=100..200", None),
    ],
)
def test_a_methods_own_value_is_found_in_a_dimension(text, value):
    assert Dimension.parse(text).value_in(resolved("dense")[0]) == value


@pytest.mark.parametrize("text", ["lr", "lr=1", "lr=2..1", "lr=0..1:log", "lr=1..x", "lr=1..2:lin"])
def test_a_malformed_dimension_is_refused(text):
    with pytest.raises(UsageError, match="NAME=LOW"):
        Dimension.parse(text)
