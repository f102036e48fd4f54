"""From text as users hold it to a binarised folder, and back."""

import json
import re
import signal
import tracemalloc
import unicodedata

import pytest
from fairseq.data import Dictionary, data_utils
from harness import contents, fairseq, refusal, succeeds

from fairseq_advaug.common import lines
from fairseq_advaug.corpus import tokenising

ENGLISH = [
    "Hello, world!",
    "It's Mr. Müller's dog.",
    "A dog & a cat.",
    "The <s> tag, @@ and &#60;.",
]
GERMAN = ["Hallo, Welt!", "Das ist Müllers Hund.", "Ein Hund und eine Katze.", "Das Zeichen <unk>"]
PAPERS_TEXT = ["--tokenizer=moses", "--fallback=none"]


def write(folder, english=ENGLISH * 2, german=GERMAN * 2, spoil=str):
    folder.mkdir(exist_ok=True)
    for lang, sentences in (("en", english), ("de", german)):
        text = spoil("".join(f"{sentence}\n" for sentence in sentences))
        (folder / f"text.{lang}").write_bytes(text.encode())


def arguments(folder, *flags):
    splits = [f"--{split}pref={folder / 'text'}" for split in ("train", "valid", "test")]
    return [
        "prepare",
        "-s",
        "en",
        "-t",
        "de",
        *splits,
        "--destdir",
        folder / "data",
        "--keep-split",
        *flags,
    ]


def prepared(folder, *flags):
    succeeds(*arguments(folder, *flags))
    return {
        name: data for name, data in contents(folder / "data").items() if name != "prepare.json"
    }


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    write(folder := tmp_path_factory.mktemp("clean"))
    return prepared(folder)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\t\n"),
        lambda text: text[:-1],
        *(lambda text, gap=gap: text.replace(" ", gap) for gap in "\u2028\u2029\x85\x0c\r\xa0"),
        lambda text: unicodedata.normalize("NFD", text),
    ],
)
def test_a_file_as_users_save_it_gives_the_clean_files_result(tmp_path, clean, spoil):
    write(tmp_path / "spoilt", spoil=spoil)
    assert prepared(tmp_path / "spoilt") == clean


def test_blank_lines_at_the_end_of_one_file_are_ignored(tmp_path, clean):
    write(tmp_path / "spoilt", english=[*ENGLISH * 2, "", " "])
    assert prepared(tmp_path / "spoilt") == clean


def test_a_blank_line_that_shifts_one_file_is_refused(tmp_path):
    write(tmp_path, english=["", *ENGLISH * 2])
    assert "text.en, line 9: no partner" in refusal(*arguments(tmp_path))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a\n" * 7, "text.de, line 8: no partner"),
        (b"a\nM\xfcller\n" * 4, "text.en, line 2: not UTF-8"),
        ("a\n".encode("utf-16-le") * 8, "text.en, line 1: has a zero byte"),
        (b"a\n" + b"." * 5001, "text.en, line 2: more than 5,000 characters"),
    ],
    ids=["unequal", "latin-1", "utf-16", "long word"],
)
def test_bad_text_is_refused_by_file_and_line_and_leaves_nothing(tmp_path, content, message):
    write(tmp_path)
    (tmp_path / "text.en").write_bytes(content)
    assert message in refusal(*arguments(tmp_path))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["text.de", "text.en"]


def test_an_endless_line_is_refused_without_being_read():
    class Endless:
        served = 0

        def readline(self, size):
            self.served += size
            return (b"word " * size)[:size]

    stream = Endless()
    with pytest.raises(ValueError, match="line 1: longer than 100,000 bytes"):
        next(lines.clean_lines(stream, "input"))
    assert stream.served == lines.MAX_LINE_BYTES + 1


def test_a_huge_line_costs_little_memory(tmp_path):
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(2**31)
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match="longer than"):
            lines.count_aligned([tmp_path / "huge"])
        assert tracemalloc.get_traced_memory()[1] < 2**21
    finally:
        tracemalloc.stop()


def test_an_existing_folder_is_left_alone(tmp_path):
    write(tmp_path)
    before = prepared(tmp_path)
    assert "--destdir" in refusal(*arguments(tmp_path, "--lowercase"))
    assert before.items() <= contents(tmp_path / "data").items()


def test_filters_count_what_they_drop_and_spare_validation_and_test(tmp_path):
    write(tmp_path, ["a b", "", "a b c d e f", "a b c d"], ["x y", "x", "x y z v w", "x"])
    prepared(tmp_path, "--max-length=5", "--max-ratio=2")
    splits = json.loads((tmp_path / "data" / "prepare.json").read_text())["splits"]
    assert splits["train"]["dropped"] == {"--min-length": 1, "--max-length": 1, "--max-ratio": 1}
    for split, count in (("train", 1), ("valid", 4), ("test", 4)):
        prefix = str(tmp_path / "data" / f"{split}.en-de.en")
        assert len(data_utils.load_indexed_dataset(prefix)) == splits[split]["pairs"] == count


@pytest.mark.parametrize(
    "flags",
    [[], ["--lowercase"], ["--bpe-merges=0"], ["--tokenizer=none"], ["--sentencepiece=80"]],
    ids=" ".join,
)
def test_new_text_is_encoded_as_the_corpus_was_and_decodes_to_itself(tmp_path, flags):
    write(tmp_path)
    prepared(tmp_path, *flags)
    data = tmp_path / "data"
    pieces = succeeds("encode", data, "--input", tmp_path / "text.en")
    dictionary = Dictionary.load(str(data / "dict.en.txt"))
    stored = data_utils.load_indexed_dataset(str(data / "test.en-de.en"))
    assert pieces.splitlines() == [dictionary.string(stored[i]) for i in range(len(stored))]

    (tmp_path / "pieces").write_text(pieces)
    decoded = succeeds("decode", data, "--lang=en", "--input", tmp_path / "pieces").splitlines()
    expected = [line.lower() if "--lowercase" in flags else line for line in ENGLISH]
    assert decoded == expected * 2


def test_sentencepiece_segments_chinese_and_restores_it(tmp_path):
    chinese = ["我们喜欢猫，他们喜欢狗。", "他们不喜欢猫！", "我们不喜欢 iPhone。"] * 3
    write(tmp_path, chinese, GERMAN[:3] * 3)
    prepared(tmp_path, "--sentencepiece=60", "--accept=language")
    pieces = succeeds("encode", tmp_path / "data", "--input", tmp_path / "text.en")
    assert len(pieces.splitlines()[0].split()) > 3
    (tmp_path / "pieces").write_text(pieces)
    decoded = succeeds("decode", tmp_path / "data", "--lang=en", "--input", tmp_path / "pieces")
    assert decoded.splitlines() == chinese


def test_sentencepiece_learns_from_paragraphs_without_spaces(tmp_path):
    paragraphs = ["我们喜欢猫而他们喜欢狗" * 130 + end for end in "吗呢吧"]
    write(tmp_path, paragraphs, GERMAN[:3])
    prepared(tmp_path, "--sentencepiece=60", "--max-length=2000", "--accept=language")
    assert "喜欢" in (tmp_path / "data" / "dict.en.txt").read_text()


def test_a_comma_in_the_name_of_files_parts_nothing(tmp_path):
    write(tmp_path / "Smith, J")
    assert "test.raw.en" in prepared(tmp_path / "Smith, J")


def test_a_vocabulary_below_the_alphabet_is_refused(tmp_path):
    write(tmp_path)
    assert "--sentencepiece 8 does not fit" in refusal(*arguments(tmp_path, "--sentencepiece=8"))


@pytest.mark.parametrize(("joined", "spare"), [(False, False), (True, False), (True, True)])
def test_the_folder_equals_that_of_fairseq_preprocess(tmp_path, joined, spare):
    write(tmp_path)
    flags = ["--joined-dictionary"] * joined
    ours = prepared(tmp_path, "--workers=2", *flags, *([] if spare else PAPERS_TEXT))
    for lang in ("en", "de"):
        pieces = succeeds(
            "encode", tmp_path / "data", "--lang", lang, "--input", tmp_path / f"text.{lang}"
        )
        (tmp_path / f"pieces.{lang}").write_text(pieces)
    stock = [
        "-s",
        "en",
        "-t",
        "de",
        "--trainpref",
        tmp_path / "pieces",
        "--destdir",
        tmp_path / "stock",
    ]
    fairseq("preprocess", *stock, *flags)
    for name in ("dict.en.txt", "dict.de.txt", "train.en-de.en.bin", "train.en-de.de.idx"):
        mine, stock = ours[name], (tmp_path / "stock" / name).read_bytes()
        if spare and name.startswith("dict"):  # Spare pieces follow the same training pieces.
            mine, stock = (re.sub(rb"(\S+ 0\n)*$", b"", text) for text in (mine, stock))
        assert mine == stock


def test_generated_output_comes_back_in_input_order_or_not_at_all(data, tmp_path):
    output = tmp_path / "generated"
    output.write_text("log\nS-1\tb\nH-1\t-0.1\tka@@ no\nH-1\t-0.2\tworse\nS-0\t\nH-0\t-0.1\t\n")
    assert succeeds("decode", data, "--generated", "--input", output) == "\nkano\n"
    output.write_text("S-1\tb\nH-1\t-0.1\tkano\n")
    assert "no translation of sentence 0" in refusal(
        "decode", data, "--generated", "--input", output
    )


def test_a_blank_line_stays_blank_whatever_the_model_made_of_it(data, tmp_path):
    (tmp_path / "out").write_text("S-0\t\nH-0\t-0.1\tla\nS-1\tthe\nH-1\t-0.1\tla\n")
    assert succeeds("decode", data, "--generated", "--input", tmp_path / "out") == "\nla\n"


@pytest.mark.parametrize("rest", ["", "S-1\tc\nH-1\t-0.1\tla\n"], ids=["at the end", "repeated"])
def test_a_source_without_its_translation_is_refused(data, tmp_path, rest):
    (tmp_path / "out").write_text(f"S-0\ta\nH-0\t-0.1\tla\nS-1\tb\n{rest}")
    assert "S-1 but no H-1" in refusal("decode", data, "--generated", "--input", tmp_path / "out")


def test_length_limits_count_the_words_that_unspaced_text_stands_for(tmp_path):
    english = ["We like cats and they like dogs .", "Yes"] * 2
    write(
        tmp_path,
        english,
        ["我们喜欢猫而他们喜欢狗", "我们喜欢猫" * 100, "เราชอบแมวและพวกเขาชอบสุนัข", "是"],
    )
    prepared(tmp_path, "--max-ratio=2", "--accept=language")
    splits = json.loads((tmp_path / "data" / "prepare.json").read_text())["splits"]
    assert splits["train"]["dropped"] == {"--max-length": 1}


def holds_sigterm():
    return signal.SIGTERM in signal.pthread_sigmask(signal.SIG_BLOCK, [])


def test_a_worker_holds_sigterm_until_it_has_set_its_handlers(tmp_path, monkeypatch):
    set_handlers = tokenising._leave_signals_to_parent

    def start():
        (tmp_path / "held").write_text(str(holds_sigterm()))
        set_handlers()

    monkeypatch.setattr(tokenising, "_leave_signals_to_parent", start)
    with tokenising._pool(1) as pool:
        assert not pool.apply(holds_sigterm) and not holds_sigterm()
    assert (tmp_path / "held").read_text() == "True"
