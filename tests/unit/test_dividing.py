"""A line loses nothing on its way to the model's sentences and back."""

import itertools
import random

import pytest
from mock_translator import MockEngine, mock_translator

from fairseq_advaug.errors import UsageError
from fairseq_advaug.inference.search import Search
from fairseq_advaug.text.habits import habits_of_dictionaries, habits_of_pairs
from fairseq_advaug.text.sentences import split_sentences


@pytest.mark.parametrize(
    ("lang", "marked"),
    [
        ("cs", "Pes běží. |Žena zpívá."),
        ("cs", "„Pes běží. |Žena zpívá.“ |„Muž spí.“ |„Jdi!“ řekl."),
        ("cs", "Spí tam např. Petr a Prof. Novák. |Přijde 3. května."),
        ("src", "Spí tam např. pes. |Prof. Novák čeká… |Žena… zpívá."),
        ("el", "Τι κάνεις; |Είμαι καλά."),
        ("src", "Τι κάνεις; |Είμαι καλά; |A; b"),
        ("bo", "ང་འགྲོ། |ཁྱེད་རང་སྡོད། །|ཡིན།"),
        ("km", "ខ្ញុំទៅ។ |គាត់មក។"),
        ("zh", "他说：“好。”|我们走吧！|为什么？"),
        ("bn", "আমি ভাত খাই। |هل أنت بخير؟ |Ẹ̀kọ́ dára."),
        ("fr", "« Il part. » |M. Adé reste ! |Bon."),
        ("de", "Ein Hund läuft. |12 Männer haben Nr. 5 z.B. am 3. März."),
        ("en", "Dr. Who met J. Adé. |Why?! |See a.org/b?c=1.5 or Hello.World <b>now.</b> |Go"),
        ("de", "<b>Ein Mann schläft.</b> |Eine Frau singt"),
        ("bzd", "Ye' tö sú. |Ie' dör. |Be' rö."),
        ("en", "the dog runs . |the cat sleeps ."),
    ],
)
def test_a_line_is_cut_into_its_sentences(lang, marked):
    found = split_sentences(marked.replace("|", ""), lang)
    assert found == [part.strip() for part in marked.split("|")]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("Pes běží. Žena zpívá.", "PES BĚŽÍ. ŽENA ZPÍVÁ."),
        ("„Pes běží. Žena zpívá.“ (Muž spí.)", "„PES BĚŽÍ. ŽENA ZPÍVÁ.“ (MUŽ SPÍ.)"),
        ("他走了。 我们走吧。", "他走了。我们走吧。"),
        ("    an indent ", "    AN INDENT "),
        ("\t• a  bullet\t\t12\tcells\t", "\t• A BULLET\t\t12\tCELLS\t"),
        ("1. - [x] done. b) Next", "1. - [x] DONE. b) NEXT"),
        ("- Come here. - Why so?", "- COME HERE. - WHY SO?"),
        ("<li>one</li><li>two<br>three</li>", "<li>ONE</li><li>TWO<br>THREE</li>"),
        ("| a dog | 12 | two cats |", "| A DOG | 12 | TWO CATS |"),
        ("\ufeffcafe\u0301\nau lait\r\n", "CAFÉ AU LAIT"),
    ],
)
def test_what_surrounds_the_sentences_comes_back(line, expected):
    assert mock_translator().translate([line]) == [expected]


def test_quotes_are_left_to_a_model_that_writes_its_own():
    assert mock_translator(lambda _: "“Go!” he said.").translate(["„Jdi!“"]) == ["“Go!” he said."]


@pytest.mark.parametrize("stray", ["Go) in).", 'Go "" "".', 'Go for a "Fort.'])
def test_stray_marks_are_not_the_models_own_quotes(stray):
    translator = mock_translator(lambda text: "Go!" if text == "Jdi!" else stray)
    assert translator.translate(["„Jdi!“", "(Jdi!)"]) == ["„Go!“", "(Go!)"]


def test_text_without_letters_is_copied():
    lines = ["", " ", "-", "...", "7", "1.299,50", "👍🏽", "https://a.org/b", "{name}: %d", "* * *"]
    translator = mock_translator(langs=("de", "en"))
    assert translator.translate(lines) == lines and not translator.engine.asked


def test_invisible_characters_are_ignored_unless_training_had_them():
    pairs = [(f"می\u200cروم {letter}", "a") for letter in "abcdef"] + [("soft\u00adhyphen", "b")]
    counts = {"می\u200c@@": 50, "\u00ad@@": 1, "a": 9000}
    for habits in (habits_of_pairs(pairs, "fa", 1), habits_of_dictionaries(counts, counts)):
        translator = mock_translator(invisibles=habits.invisibles)
        translator.translate(["hy\u00adphen \u200eand\u2060 می\u200cروم"])
        assert translator.engine.asked == ["hyphen and می\u200cروم"]


def test_a_line_stays_whole_if_training_had_lines_like_it():
    pairs = [(f"Go {letter}{letter}! " + "Run! " * (letter < "e"), "a") for letter in "abcdefghij"]
    habits = habits_of_pairs([(source.strip(), target) for source, target in pairs], "en", 1)
    translator = mock_translator(usual_length=4, sentences=habits.sentences)
    translator.translate(["Go! Run!", "One! Two! Three!", "Go far away! Run fast!"])
    expected = ["Go! Run!", "One!", "Two!", "Three!", "Go far away!", "Run fast!"]
    assert sorted(translator.engine.asked) == sorted(expected)


def test_any_line_reaches_the_model_in_parts_that_fit(caplog):
    rng, translator = random.Random(0), mock_translator(lambda text: text, usual_length=4)
    assert translator.translate(["a b c, d e f g h"]) and "in parts" in caplog.text
    assert sorted(translator.engine.asked) == ["a b c,", "d e f g h"]
    translator.source.encode = lambda text: " ".join(text.replace(" ", ""))
    for _ in range(300):
        alphabet = rng.sample("aB .,!”(ក្ប้好。།\t7👍", rng.randint(1, 7))
        line = "".join(rng.choices(alphabet, k=rng.randint(1, 60)))
        translator.engine.batches.clear()
        (found,) = translator.translate([line])
        assert sorted(found.replace(" ", "")) == sorted(line.replace(" ", "")), line
        assert all(len(text.split()) <= 6 for text in translator.engine.asked if text.isalpha())


def test_whole_lines_are_cut_only_for_want_of_positions():
    translator = mock_translator(usual_length=2)
    translator.engine.max_positions = (7, 99)
    lines = ["Pes běží. Žena zpívá.", "Pes tam běží. Žena tam zpívá dál."]
    assert translator.translate(lines, whole_lines=True) == ["PES BĚŽÍ.", lines[1].upper()]


def test_a_line_of_any_length_is_translated():
    line = "价格" * 4000 + " " + "Pes běží 7. " * 300
    (found,) = mock_translator().translate([line])
    assert found.replace(" ", "") == line.upper().replace(" ", "")


@pytest.mark.parametrize(("ratio", "least"), [(1, 2 * 21 + 50), (3.4, 5 * 21 + 50)])
def test_the_limit_follows_the_sentence_and_the_ratio_of_lengths(ratio, least, caplog):
    translator = mock_translator(lambda _: "a " * 999, usual_length=99, length_ratio=ratio)
    (alone,) = translator.translate(["a " * 19 + "a"])
    assert least <= len(alone.split()) <= least * 9 / 8 and "at the length limit" in caplog.text
    assert translator.translate(["b " * length + "b" for length in range(40)])[19] == alone


def test_a_batch_of_a_large_model_fits_its_memory():
    """The sizes are NLLB's. A beam holds four tables of scores, and its keys and values."""
    engine = MockEngine(str, vocabulary=256_206, state_width=24 * 1024)
    assert len(engine.best([[f"{number}"] * 9 for number in range(200)], Search())) == 200
    for texts, limit in engine.batches:
        assert 1 < len(texts) < 2**30 / (5 * 4 * (4 * 256_206 + 24 * 1024 * limit))


def test_the_best_combinations_of_a_lines_sentences_are_its_candidates():
    translator = mock_translator(lambda text: [f"{text[:2]}{x}." for x in "aabc"])
    one, two, copied = translator.nbest(["Go.", "Go! Run!", "-"], 3)
    assert one == [("Goa.", -1), ("Gob.", -3), ("Goc.", -4)] and copied == [("-", 0)]
    assert two == [("Goa. Rua.", -1), ("Gob. Rua.", -2), ("Goa. Rub.", -2)]
    with pytest.raises(UsageError, match="widen the beam"):
        translator.nbest(["Go."], 3, beam=2)


def test_it_reads_no_further_than_it_has_to():
    read = itertools.count()
    found = mock_translator().stream(("go" for _ in read), Search(), lines_at_once=4)
    assert len(list(itertools.islice(found, 7))) == 7 and next(read) == 8


def test_a_warning_names_three_lines_and_counts_the_rest(caplog):
    mock_translator(usual_length=4).translate(["a b c d e"] * 5)
    assert "line 3: longer than the sentences of training" in caplog.text
    assert "5 lines in all" in caplog.text and "line 4" not in caplog.text


def test_what_is_no_list_of_text_is_refused():
    with pytest.raises(TypeError, match="list of lines"):
        mock_translator().translate("the dog .")
    with pytest.raises(UsageError, match=r"line 2: .* surrogate"):
        mock_translator().translate(["a", "\ud83d"])
