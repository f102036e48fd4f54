"""Numbers, addresses, placeholders, tags and terms arrive, whatever the model can do."""

import random

import pytest
import regex
from mock_translator import copying_short_numbers, mock_translator, shouting

from fairseq_advaug.errors import UsageError
from fairseq_advaug.text.habits import habits_of_pairs
from fairseq_advaug.text.items import find_items, lost_items


@pytest.mark.parametrize(
    ("source", "translation"),
    [
        ("2.5", "25"),
        ("-40", "40"),
        ("40", "-40"),
        ("12.50", "1250"),
        ("0.125", "125"),
        ("25,000", "25"),
        ("25%", "25"),
        ("3/4", "3 4"),
        ("1½", "1"),
        ("10⁻³", "10"),
        ("10²", "102"),
        ("25%ige", "25"),
        ("žena@a.cz", "ena@a.cz"),
        ("at seznam.cz.", "at seznam."),
        ("@ade", "ade"),
        ("8 and 8", "8"),
        ("{name}", "{ name }"),
        ("www.example.org/a", "www.example.org/an"),
    ],
)
def test_an_item_that_has_changed_is_lost(source, translation):
    assert len(lost_items(source, translation)) == 1


@pytest.mark.parametrize(
    ("source", "translation"),
    [
        ("25,000", "25 000"),
        ("1.299,50 €", "€1,299.50"),
        ("1,00,000", "100’000"),
        ("२०१९ और ٢٫٥", "2019 and 2.5"),
        ("-40", "−40"),
        ("25 Prozent, 30%", "25%, 30 %"),
        ("10-12", "10 to 12"),
        ("12 and 100", "12 100"),
        ("12:30", "12.30"),
    ],
)
def test_a_number_may_be_written_as_the_target_writes_it(source, translation):
    assert find_items(source) and not lost_items(source, translation)


@pytest.mark.parametrize(
    "line",
    [
        "ni3 hao3 ma",
        "a < b and c > d",
        "man &apos;s",
        "e.g. so",
        "ng'ombe {a b}",
        "d**n s**t",
        "``a`` o`ko`",
    ],
)
def test_ordinary_text_has_no_items(line):
    assert not find_items(line)


@pytest.mark.parametrize("model", [shouting, copying_short_numbers])
@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("Hello {name}, you have %d cats.", "HELLO {name}, YOU HAVE %d CATS."),
        ("A <b>small dog</b> runs.", "A <b>SMALL DOG</b> RUNS."),
        ('<a href="a b.c">Go home</a>!', '<a href="a b.c">GO HOME</a>!'),
        ("See https://a.org/x_(y) or me@a.cz.", "SEE https://a.org/x_(y) OR me@a.cz."),
        ("12 cases, or 25%, every 8 hours", "12 CASES, OR 25%, EVERY 8 HOURS"),
        ("It fell from 2.5 to -40.", "IT FELL FROM 2.5 TO -40."),
        ("<i>Hi</i> 12 cats of <b>{name}</b> too", "<i>HI</i> 12 CATS OF <b>{name}</b> TOO"),
        ("A case (123) of COVID-19", "A CASE (123) OF COVID-19"),
        ("We like it 👨‍👩‍👧 a lot", "WE LIKE IT 👨‍👩‍👧 A LOT"),
        ("It has 10⁶ cells.", "IT HAS 10⁶ CELLS."),
        ("A **small dog** runs.", "A **SMALL DOG** RUNS."),
        (r"{\an8}A dog runs.", r"{\an8}A DOG RUNS."),
        ("We call `run_all()` now.", "WE CALL `run_all()` NOW."),
        ("Two&nbsp;cats sleep.", "TWO&nbsp;CATS SLEEP."),
        (r"One\ntwo", r"ONE\nTWO"),
        ("Ẹ wo www.Ilé.ng/ọ̀nà ní ọdún 2019.", "Ẹ WO www.Ilé.ng/ọ̀nà NÍ ỌDÚN 2019."),
        ("价格是1299元，见<b>这里</b>。", "价格是1299元见<b>这里</b>。"),
        ("في عام ٢٠١٩ كان هناك", "في عام ٢٠١٩ كان هناك"),
    ],
)
def test_each_item_comes_back_in_its_place(model, line, expected):
    assert mock_translator(model).translate([line]) == [expected]


def test_no_loose_punctuation_is_left_for_the_model():
    translator = mock_translator()
    assert translator.translate(["2019: A case, 7."]) == ["2019: A CASE, 7."]
    assert translator.engine.asked[-1] == "A case."


def test_a_translation_that_lacks_nothing_stays_as_it_is(caplog):
    translator = mock_translator(lambda _: ["It cost much", "It cost 25 000"], ("en", "fr"))
    assert translator.translate(["It cost 25,000"]) == ["It cost 25 000"]
    assert len(translator.engine.asked) == 1 and not caplog.text


def test_a_model_that_copies_short_numbers_chooses_the_places(caplog):
    translator = mock_translator(lambda x: " ".join(copying_short_numbers(x).split()[::-1]))
    assert translator.translate(["send {file} to www.a.org"]) == ["www.a.org TO {file} SEND"]
    assert not caplog.text


def test_what_a_program_fills_in_keeps_its_order_and_its_count(caplog):
    for output in ("%d OF %s", "%s %s OF %d", "</b>OF<b>"):
        translator = mock_translator(lambda x, output=output: output if "%" in x else shouting(x))
        assert translator.translate(["%s of %d"]) == ["%s OF %d"]
    assert "line 1: the model could not carry" in caplog.text


@pytest.mark.parametrize(
    ("langs", "habits", "expected"),
    [
        (("de", "en"), {}, "25,000 1,299.50 -2.5 3.5.2020 1.5"),
        (("de", "bzd"), {}, "25.000 1.299,50 -2,5 3.5.2020 1.5"),
        (("de", "en"), {"group_marks": ("", " ")}, "25 000 1 299.50 -2.5 3.5.2020 1.5"),
        (("en", "de"), {}, "25,000 1.299,50 -2,5 3.5.2020 1,5"),
    ],
)
def test_a_number_that_is_put_in_gets_the_targets_separators(langs, habits, expected):
    line = "a 25.000 1.299,50 -2,5 3.5.2020 1.5"
    assert mock_translator(langs=langs, **habits).translate([line]) == [f"A {expected}"]


def test_a_telephone_number_and_an_ip_address_are_no_quantities():
    for lang, line in (("cs", "A +420 602 123 456"), ("de", "A 192.168.100.200")):
        assert mock_translator(langs=(lang, "en")).translate([line]) == [line]


def test_a_number_may_be_spelt_out_as_the_pairs_of_training_do():
    nouns = ["cats", "dogs", "hens", "men", "boys", "cars", "pens", "cups"]
    pairs = [(f"{a} {b}", f"the {a} of {b}") for a in nouns for b in nouns]
    pairs += [(f"25 {noun}", f"the twenty five {noun}") for noun in nouns[:3]]
    pairs += [(f"4 inches {x}", f"10 cm {x}") for x in nouns[:3]]
    pairs += [(f"{n} days {x}", f"long {x}") for n in (17, 18) for x in (nouns[n - 17 :: 2])]
    pairs += [("7 secrets", "the seven secrets")] * 9
    pairs += [(f"2019 {x}", f"vote {'2019' * (i % 2)} {x}") for i, x in enumerate(nouns)]
    pairs += [(f"{x} 1,5 2.000", f"{x} 1.5 2 000") for x in nouns[:3]]
    habits = habits_of_pairs(pairs, "en", 1)
    assert habits.spellings == {"25": "twenty five"}
    assert (habits.group_marks, habits.decimal_marks) == ((".", " "), (",", "."))

    translator = mock_translator(lambda _: "the twenty five cats", spellings=habits.spellings)
    spelt, other = translator.translate(["25 cats", "26 cats"])
    assert spelt == "the twenty five cats" and "26" in other


def test_a_tag_that_steers_the_model_is_left_to_it():
    translator = mock_translator(pieces=["<formal>", "<b>"])
    assert translator.translate(["<formal> go", "<b>go</b>"]) == ["FORMAL GO", "<b>GO</b>"]


WORDS = ["dog", "Žena", "ọ̀nà", "дом", "كان", "खाता", "ᎠᏍᎦᏯ", "价格", "ข้าว", "(so)", "yes,", "End."]
ITEMS = ["7", "47", "-40", "2.5", "12:30", "25%", "٢٠١٩", "{name}", "%d", "%1$s", "<i>", "</i>"]
ITEMS += ["<br/>", "a@b.cz", "https://a.org/b?c=1.5", "😀", "&nbsp;", "½"]


@pytest.mark.parametrize("kind", ["shouts", "copies", "reverses", "rambles", "is mute"])
def test_any_items_arrive_through_any_model(kind):
    rng = random.Random(0)
    model = {
        "shouts": shouting,
        "copies": copying_short_numbers,
        "reverses": lambda text: " ".join(text.split()[::-1]),
        "rambles": lambda _: " ".join(rng.choices([*WORDS, "38", ".", "„"], k=rng.randint(1, 9))),
        "is mute": lambda _: "",
    }[kind]
    lines = [rng.choices([*WORDS, *WORDS, *ITEMS], k=rng.randint(1, 25)) for _ in range(150)]
    found = mock_translator(model, usual_length=8).translate(map(" ".join, lines))
    for words, translation in zip(lines, found, strict=True):
        assert all(translation.count(x) >= words.count(x) for x in ITEMS), (words, translation)
        assert not lost_items(" ".join(words), translation)
        assert regex.findall("</?i>", translation) == [x for x in words if x.endswith("i>")]


TERMS = {"dog": "hound", "small dog": "puppy", "US": "USA", "Route 66": "la 66", "价格": "price"}


@pytest.mark.parametrize("model", [shouting, copying_short_numbers])
@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("a dog and a small dog", "A hound AND A puppy"),
        ("Dog food for dogs.", "Hound FOOD FOR DOGS."),
        ("tell us of the US", "TELL US OF THE USA"),
        ("on Route 66 at 5", "ON la 66 AT 5"),
        ("这个价格好", "这个price好"),
        ("dog", "hound"),
        ("see www.dog.org/dog", "SEE www.dog.org/dog"),
    ],
)
def test_a_term_gets_its_translation(model, line, expected):
    assert mock_translator(model).translate([line], glossary=TERMS) == [expected]


def test_a_term_matches_a_word_processors_hyphen_and_apostrophe():
    terms = {"e-mail": "post", "o'clock": "hours"}
    found = mock_translator().translate(["an e\u2011mail at one o’clock"], glossary=terms)
    assert found == ["AN post AT ONE hours"]


def test_a_term_takes_the_place_of_the_models_own_word(caplog):
    translator = mock_translator(lambda text: " ".join(shouting(text).split()[::-1]))
    assert translator.translate(["a dog runs far"], glossary=TERMS) == ["FAR RUNS hound A"]
    assert not caplog.text


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("terms.tsv", "dog\thound\nsmall dog\tpuppy\n"),
        ("terms.csv", "\ufeffGerman;English;Note\r\nhound;dog;x\r\npuppy;small dog;\r\n"),
        ("terms.jsonl", '{"en": "dog", "de": "hound"}\n{"en": "small dog", "de": "puppy"}\n'),
    ],
)
def test_a_glossary_is_read_as_prepare_reads_pairs(tmp_path, name, content):
    (tmp_path / name).write_text(content)
    translate = mock_translator(langs=("en", "de")).translate
    assert translate(["a dog, a small dog"], glossary=tmp_path / name) == ["A hound, A puppy"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("dog\thound\ndog\tcur\n", "'hound' and as 'cur'"),
        ("dog\thound\ncat\t\n", "'cat' in one"),
        ("", "no terms"),
    ],
)
def test_a_glossary_that_leaves_a_doubt_is_refused(tmp_path, content, message):
    (tmp_path / "terms.tsv").write_text(content)
    with pytest.raises(UsageError, match=f"terms.tsv .*{message}"):
        mock_translator().translate(["a"], glossary=tmp_path / "terms.tsv")
