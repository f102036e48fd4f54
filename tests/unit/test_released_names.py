"""Every module of a release, and each public name in it, can still be imported."""

import importlib

from harness import ROOT

from fairseq_advaug.compat.moved import MOVED
from fairseq_advaug.corpus.record import Settings
from fairseq_advaug.evaluation.scores import Scorer


def test_the_first_releases_names_are_all_there():
    missing = []
    for line in (ROOT / "tests" / "fixtures" / "v1" / "names.txt").read_text().splitlines():
        path, *names = line.split()
        module = importlib.import_module(path)
        missing += [f"{path}.{name}" for name in names if not hasattr(module, name)]
    assert missing == []


def test_an_old_path_gives_the_module_itself():
    for paths in MOVED.items():
        old, new = (importlib.import_module(f"fairseq_advaug.{path}") for path in paths)
        assert old is new and new.__spec__.name == f"fairseq_advaug.{paths[1]}"


def test_a_scorer_still_offers_sacrebleus_objects():
    scorer = Scorer(Settings("de", "en"), [["A cat sat on the mat."]])
    raw, words = ["A cat sat on a mat."], ["A cat sat on a mat ."]
    scores = scorer.scores(raw, words)
    for name, lines in (("bleu", raw), ("chrf", raw), ("tokenized_bleu", words)):
        assert 0 < getattr(scorer, name).corpus_score(lines, None).score == scores[name] < 100
