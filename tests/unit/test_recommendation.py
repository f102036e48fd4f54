"""Which preset `recommended` is, and that a folder keeps it. All text here is synthetic."""

import random
import shutil

import pytest
from harness import ROOT

from fairseq_advaug.errors import UsageError
from fairseq_advaug.experiments.experiment import Experiment
from fairseq_advaug.experiments.recommendation import by_statistics, unknown_share
from fairseq_advaug.experiments.workshop import Workshop

LATIN, YORUBA, CYRILLIC = "abdeiklmno", "abdẹikọlmo", "абдеиклмно"


def sentences(letters, word_length, count=200):
    """The longer the words are, the more seldom one comes again."""
    rng = random.Random(count)
    words = ["".join(rng.choices(letters, k=word_length)) for _ in range(4 * count)]
    return [" ".join(words[i : i + 4]) for i in range(0, len(words), 4)]


@pytest.fixture
def shop(tmp_path):
    rows = zip(sentences(LATIN, 4), sentences(YORUBA, 4), strict=True)
    (tmp_path / "pairs.tsv").write_text("".join(f"{a}\t{b}\n" for a, b in rows))

    def make(method="recommended", **options):
        text = {"trainpref": str(tmp_path / "pairs.tsv")}
        langs = {"source_lang": "en", "target_lang": "yor"}
        return Workshop(Experiment(tmp_path / "out", method=[method], **text, **langs, **options))

    return make


def begin(folder):
    folder.mkdir(parents=True)
    (folder / "checkpoint_last.pt").touch()


def test_unknown_words_are_counted_on_validation_or_else_estimated():
    assert unknown_share(["a b a", "C a."], ["A c, d e"]) == 0.5
    assert unknown_share(["a b a", "C a."], None) == 0.4


@pytest.mark.parametrize(
    ("target", "length", "valid", "preset", "reason"),
    [
        (YORUBA, 4, None, "sparse", "7% or more"),
        (YORUBA, 2, None, "dense", "under 7%"),
        (YORUBA, 2, ["ab unseen"], "sparse", "50.0%"),
        (CYRILLIC, 4, None, "dense", "scripts differ"),
    ],
)
def test_the_rule(target, length, valid, preset, reason):
    pairs = list(zip(sentences(LATIN, length), sentences(target, length), strict=True))
    found = by_statistics(pairs, valid)
    assert found.preset == preset and reason in found.reason
    assert {by_statistics(pairs * times, ["unseen"]).preset for times in (0, 101)} == {"dense"}


def test_very_few_pairs_need_fewer_unknown_words():
    valid = [" ".join(["ab"] * 11 + ["unseen"])]
    presets = [by_statistics([("ab", "ba")] * count, valid).preset for count in (1999, 2000)]
    assert presets == ["sparse", "dense"]


@pytest.mark.parametrize(
    ("method", "options", "preset"),
    [
        ("recommended@dropout=0.3@pretrain=0", {}, "sparse"),
        ("recommended@gloss=0.2", {}, "sparse"),
        ("recommended+sca", {}, "sparse"),
        ("recommended@alpha=4", {}, "dense"),
        ("recommended", {"space": ["weight=1,2"]}, "dense"),
        ("recommended", {"pieces": 500}, "dense"),
        ("recommended", {"size": "iwslt"}, "dense"),
        ("recommended", {"prepare": {"bpe_merges": 100}}, "dense"),
    ],
)
def test_what_worked_before_the_rule_still_works(shop, method, options, preset):
    made = shop(method, **options)
    assert made.recommendation.preset == preset
    assert ("pointers" in made.methods[0].augments) == (preset == "sparse")
    assert ("aut" in made.methods[0].terms) == (preset == "dense")


def test_sparse_has_its_own_vocabulary_unless_the_data_is_prepared(shop, data):
    made = shop()
    assert made.variant(made.methods[0]).pieces == 8000
    assert Workshop(made.filled_in()).recommendation.preset == "sparse"
    made = Workshop(Experiment(data=data, method=["recommended", "sparse"]))
    assert made.recommendation.preset == "dense" and made.variant(made.methods[1]).pieces == 0


@pytest.mark.parametrize("has_its_run", [True, False])
def test_a_folder_from_before_the_rule_goes_on_with_dense(shop, tmp_path, has_its_run):
    begin(tmp_path / "out" / "baseline-seed1")
    assert shop().recommendation.preset == "sparse"
    if has_its_run:
        begin(tmp_path / "out" / "recommended@dropout=0.3-seed1")
    else:
        (tmp_path / "out" / "experiment.yaml").write_text("method:\n- baseline\n- recommended\n")
    assert shop().recommendation.preset == "dense" and shop().methods[0].pretrain == 30


def test_a_folder_keeps_its_choice_once_it_has_a_model(shop, tmp_path):
    (tmp_path / "out").mkdir()
    shop("recommended@alpha=4").keep_recommendation()
    assert shop().recommendation.preset == "sparse"
    begin(tmp_path / "out" / "recommended@alpha=4-seed1")
    assert shop().recommendation.preset == "dense"
    shutil.copy(
        ROOT / "tests" / "fixtures" / "recommended-v1" / "recommended.json", tmp_path / "out"
    )
    assert shop().recommendation.preset == "sparse"
    with pytest.raises(UsageError, match="is sparse in this folder"):
        shop("recommended@alpha=4")
