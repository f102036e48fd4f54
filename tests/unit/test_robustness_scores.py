"""What `evaluate` says about noise and copying. All sentences here are synthetic."""

import csv
import io

import pytest
from harness import succeeds

from fairseq_advaug.evaluation import controls, tables
from fairseq_advaug.evaluation.results import Results


@pytest.mark.parametrize(
    ("source", "translation", "share"),
    [
        ("Es kostet 1.299,50 um 14:30.", "It costs 1,299.50 at 2:30.", 50),
        ("Siehe https://example.com/a_1.", "(See https://example.com/a_1)", 100),
        ("Siehe https://example.com/a_1.", "See https://example.com/A_1.", 0),
        ("请看www.example.org和٤٢", "See www.example.org and 42", 100),
        ("7 und 7", "7 and 77", 50),
        ("2.5 oder -40 oder 12.50", "25 or 40 or 1250", 0),
        ("Keine Zahl", "No number, but 3", None),
    ],
)
def test_the_share_of_numbers_and_urls_that_got_through(source, translation, share):
    assert controls.copied_items([source], [translation], ignore_case=False) == share


def test_a_model_that_ignores_its_input_is_not_the_most_robust():
    references = ["A dog runs.", "Two men sing loudly.", "The child sleeps.", "Women play golf."]
    shaken = ["A dog runs.", "Two men sing.", "The chill sleeps.", "Women play golf."]
    deaf = [f"A man in a blue shirt is standing {place}." for place in ("up", "up", "by", "in")]
    assert controls.similarity(references, references, references) == pytest.approx(100)
    assert 60 < controls.similarity(shaken, references, references) < 95
    assert controls.similarity(deaf, deaf, references) < 15
    assert controls.similarity(deaf[:1] * 4, deaf[:1] * 4, references) == 0


@pytest.mark.parametrize(
    ("source", "translation", "share"),
    [
        ("Skupina mužů nakládá bavlnu.", "Group men Nakládá bavlnu.", 50),
        ("Ẹ̀kọ́ dára 12", "ẹ̀kọ́ is good, very 12", 25),
        ("我喜欢猫", "猫が好き", 25),
        ("Hund", "", 0),
    ],
)
def test_the_share_of_copied_words(source, translation, share):
    assert controls.copied_words([source], [translation]) == share


def test_evaluate_sets_systems_against_kinds_of_noise(tmp_path):
    right = "The four dogs run down street 12."
    files = {
        "clean": "Die vier Hunde laufen durch Straße 12.",
        "upper": "DIE VIER HUNDE LAUFEN DURCH STRASSE 12.",
        "typos": "Die vier Hnude laufen durch Straße 12.",
        "right": right,
        "loud": right.upper(),
        "wrong": "xyz",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(f"{text}\n")
    clean, upper, typos, right, loud, wrong = (tmp_path / name for name in files)
    sets = [
        "--source",
        clean,
        "--reference",
        right,
        "--noisy",
        "upper",
        upper,
        "--noisy",
        "typos",
        typos,
    ]
    systems = [
        "--hypotheses",
        "frail",
        right,
        wrong,
        wrong,
        "--hypotheses",
        "<b>",
        right,
        loud,
        right,
    ]
    table = succeeds("evaluate", "-sde", "-ten", *sets, *systems, "--output", tmp_path / "out")
    grids = tables.further_grids(Results.load(tmp_path / "out" / "results.json"))[1:]
    assert [(grid.headings[1:], [row[1:] for row in grid.rows]) for grid in grids] == [
        (["clean", "upper", "typos"], [["100.0", "0.0", "0.0"], ["100.0"] * 3]),
        (["upper", "typos"], [["0.0", "0.0"], ["100.0"] * 2]),
        (["clean", "upper", "typos"], [["100.0", "0.0", "0.0"], ["100.0"] * 3]),
    ]
    assert all(grid.caption in table for grid in grids)
    rows = list(csv.DictReader(io.StringIO((tmp_path / "out" / "scores.csv").read_text())))
    assert float(rows[4]["bleu"]) < 20 and float(rows[4]["caseless"]) == 100
    succeeds("report", tmp_path / "out")
    page = (tmp_path / "out" / "report.html").read_text()
    assert "BLEU under noise" in page and "<b>" not in page
