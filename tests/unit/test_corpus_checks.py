"""Each kind of damage gets a count and a first line, and sound text none. All text is synthetic."""

import random

import pytest

from fairseq_advaug.corpus.checks import inspect
from fairseq_advaug.corpus.findings import Screening
from fairseq_advaug.errors import UsageError
from fairseq_advaug.readers import find_text
from fairseq_advaug.readers.base import FileOptions

CLAUSES = {
    "en": "the children are playing in the garden|my sister has written a long letter|"
    "we will eat together this evening|the old man does not hear very well|it rains",
    "es": "los niños están jugando en el jardín|mi hermana ha escrito una carta larga|"
    "vamos a comer juntos esta noche|el señor mayor no oye muy bien|llueve",
    "ru": "дети играют в большом саду|моя сестра написала длинное письмо|"
    "сегодня вечером мы поужинаем вместе|старик очень плохо слышит|идёт дождь",
    "zh": "孩子们在花园里玩|我姐姐写了一封长信|我们今晚一起吃饭|那位老人听不清楚|下雨",
    # Made up, under the code of a language that no detector knows.
    "bzd": "alár kë̀ inũ̀ké̱ tsió kĩ'ã|ye' kutà yëjkuö bitsî shtö́kwã|"
    "se' chkömi ñita tsã̀li̱ x+k+|kë́këpa kë̀ ttsè bua'ë tãî|kalì yö",
}


def corpus(langs=("en", "es"), size=200, seed=0):
    rng = random.Random(seed)
    meanings = [rng.choices(range(5), k=rng.choice([1, 1, 2, 3, 5])) for _ in range(size)]
    return [
        [", ".join(CLAUSES[x].split("|")[i] for i in each).capitalize() + "." for each in meanings]
        for x in langs
    ]


@pytest.fixture
def check(tmp_path):
    def run(sides, langs=("en", "es"), split="train", **screening):
        for lang, lines in zip(langs, sides, strict=True):
            (tmp_path / f"text.{lang}").write_text("".join(f"{line}\n" for line in lines))
        text = find_text(str(tmp_path / "text"), "", langs, FileOptions())
        return inspect({split: text}, Screening(**screening))

    return run


def brief(inspection):
    return [(x.check, x.count, x.first, x.dropped) for x in inspection.findings]


@pytest.mark.parametrize("langs", [("en", "es"), ("es", "bzd"), ("bzd", "en"), ("zh", "ru")])
def test_sound_text_raises_no_alarm(check, langs):
    for seed, size in enumerate((1, 3, 20, 1000)):
        assert not check(corpus(langs, size, seed), langs).findings


def test_names_addresses_and_meant_brackets_are_no_damage(check):
    source, target = corpus()
    same = ["New York Times", "https://example.org/a b", "Amen.", "12:30", "#love", "AT&T; x < y"]
    assert not check([[*source, *same, "<laughs> Yes"], [*target, *same, "<risas> Sí"]]).findings


def test_question_marks_that_are_meant_are_no_lost_letters(check):
    source, target = corpus()
    source += ["Who?me?", "See a.org/b?page=2 now.", "Is it so"]
    target += ["¿Quién?yo?", "Mira la página a.org/b?page=2 ahora.", "Es así???"]
    assert not check([source, target]).findings


def test_between_two_forms_of_one_language_a_copy_is_a_translation(check):
    clean = corpus()[0]
    typed = [line.replace("the", "teh") if i % 2 else line for i, line in enumerate(clean)]
    assert not check([typed, clean], ("typed", "clean")).findings


@pytest.mark.parametrize(
    ("spoil", "name", "dropped"),
    [
        (lambda line: f"It&apos;s {line}", "entities", False),
        (lambda line: f"<b>{line}</b>", "markup", False),
        (lambda line: f"Aún {line}".encode().decode("cp1252"), "mojibake", False),
        (lambda line: f"A\ufffdn {line}", "mojibake", False),
        (lambda line: f"?k?? ?m?d?? {line}", "mojibake", False),
        (lambda line: "#N/A", "placeholders", True),
        (lambda line: "<range>", "placeholders", True),
        (lambda line: "???", "placeholders", True),
        (lambda line: "Старик очень плохо слышит.", "language", True),
    ],
)
def test_a_damaged_line_is_counted_and_placed(check, spoil, name, dropped):
    source, target = corpus()
    target[6], target[90] = spoil(target[6]), spoil(target[90])
    found = check([source, target])
    assert brief(found) == [(name, 2, "text.es, line 7", dropped)]
    assert found.dropped == ({7, 91} if dropped else set())
    for way_out in ({"accept": [name]}, {"keep_split": True}, {"split": "test"}):
        found = check([source, target], **way_out)
        assert brief(found) == [(name, 2, "text.es, line 7", False)] and not found.dropped


def test_untranslated_copies_are_dropped(check):
    source, target = corpus()
    target[120:] = source[120:]
    assert brief(check([source, target])) == [("copies", 80, "text.es, line 121", True)]


def test_a_few_swapped_pairs_are_dropped(check):
    source, target = corpus()
    source[4], target[4] = CLAUSES["es"], CLAUSES["en"]
    assert brief(check([source, target])) == [("language", 1, "text.en, line 5", True)]


def test_lines_in_a_third_language_are_reported(check):
    source, target = corpus(("ru", "es"))
    target[10:20] = ["The children are playing in the garden with their friends."] * 10
    assert brief(check([source, target], ("ru", "es"))) == [
        ("language", 10, "text.es, line 11", False)
    ]


def test_titles_above_the_pairs_are_dropped(check, tmp_path):
    source, target = corpus()
    found = check([["English", *source], ["Spanish", *target]])
    assert brief(found) == [("titles", 1, "text.en, line 1", True)]
    rows = [("", ""), ("Texto original", "Texto traducido"), *zip(source, target, strict=True)]
    (tmp_path / "a.tsv").write_text("".join(f"{a}\t{b}\n" for a, b in rows))
    for header, expected in ((None, [("titles", 1, "a.tsv, line 2", True)]), (False, [])):
        text = find_text(str(tmp_path / "a.tsv"), "", ("en", "es"), FileOptions(header=header))
        assert brief(inspect({"train": text}, Screening())) == expected


@pytest.mark.parametrize("shift", [1, -1, 7])
def test_a_shifted_stretch_is_found_to_within_a_few_lines_and_dropped(check, shift):
    source, target = corpus(size=2000)
    for start in (300, 1500):
        target[start : start + 60] = target[start + shift : start + 60 + shift]
    found = check([source, target])
    assert [each.check for each in found.findings] == ["shifted"]
    assert len(found.dropped ^ {*range(301, 361), *range(1501, 1561)}) <= 12


EN, ES, RU, BZD = corpus(("en", "es", "ru", "bzd"))
GARBLED = [line.encode().decode("cp1252", "replace") for line in ES]


def through(lines, written, read):
    return [line.encode(written, "replace").decode(read, "replace") for line in lines]


@pytest.mark.parametrize(
    ("sides", "langs", "name", "message"),
    [
        ([EN, [*ES[:20], *ES[21:], ES[20]]], "en es", "shifted", r"1[78]\d of 200 .* line 2\d "),
        ([EN, sorted(ES)], "en es", "shifted", "nothing to do with each other"),
        ([ES, EN], "en es", "language", "en and es swapped"),
        ([BZD, ES], "es bzd", "language", "es and bzd swapped"),
        ([EN[:150] + ES[150:], ES[:150] + EN[150:]], "en es", "language", "swapped .* line 15"),
        ([RU, BZD], "en bzd", "language", "Russian in place of English"),
        ([EN, ES], "en yor", "language", "Spanish in place of Yoruba"),
        ([EN, GARBLED], "en es", "mojibake", "wrong encoding"),
        ([ES, through(BZD, "cp1252", "cp1252")], "es bzd", "mojibake", "question marks"),
        ([EN, through(RU, "cp1251", "cp1252")], "en ru", "mojibake", "wrong encoding"),
        ([[f"MAT 1:{i} {x}" for i, x in enumerate(EN)], ES], "en es", "numbers", "200 of 200"),
        ([EN, EN], "src tgt", "copies", "in 200 of 200 pairs"),
        ([[f"{i}\t{x}" for i, x in enumerate(EN)], ES], "en es", "numbers", "200 of 200 pairs"),
    ],
)
def test_damage_to_much_of_the_text_is_refused_with_a_way_out(check, sides, langs, name, message):
    with pytest.raises(UsageError, match=f"{message}.*--accept {name}"):
        check(sides, tuple(langs.split()))
    found = check(sides, tuple(langs.split()), accept=[name])
    assert found.findings[0].check == name and not found.dropped


@pytest.mark.parametrize("langs", [("en", "ru"), ("en", "zh")])
def test_a_script_that_was_saved_as_question_marks_is_refused(check, langs):
    source, target = corpus(langs)
    with pytest.raises(UsageError, match="question marks in place of letters"):
        check([source, through(target, "cp1252", "cp1252")], langs)
