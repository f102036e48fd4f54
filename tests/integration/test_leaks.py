"""Held-out sentences stay out of training, and private text out of what is handed on."""

import logging
import shutil
from pathlib import Path

import pytest
from harness import ROOT, cli, contents, refusal, succeeds

from fairseq_advaug.corpus.binary import BinaryFolder
from fairseq_advaug.corpus.codec import Codec
from fairseq_advaug.corpus.leaks import copy_without_held_out, count_seen
from fairseq_advaug.corpus.record import TRAINED_ON_NAME, Record, text_files
from fairseq_advaug.corpus.trained_on import TrainedOn
from fairseq_advaug.lm.data import LanguageData

TRAIN = [
    ("The dog sleeps.", "Ajá náà ń sùn."),
    ("The cat eats.", "Ológbò náà ń jẹun."),
    ("The bird sings.", "Ẹyẹ náà ń kọrin."),
    ("The child runs.", "Ọmọ náà ń sáré."),
    ("The man reads.", "Ọkùnrin náà ń kàwé."),
]
VALID = [('"the dog sleeps!"', "Ajá sùn."), ("A goat comes.", "Ewúrẹ́ ń bọ̀.")]
TEST = [("A cat is eating.", "ológbò náà ń jẹun"), ("Rain falls.", "Òjò ń rọ̀.")]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, pairs in {"train": TRAIN, "valid": VALID, "test": TEST}.items():
        write(name, pairs)
    Path("further").write_text("THE BIRD SINGS\n")


def write(name, pairs):
    for side, lang in enumerate(("en", "yor")):
        Path(f"{name}.{lang}").write_text("".join(f"{pair[side]}\n" for pair in pairs))


def prepare(folder, *flags):
    splits = [f"--{split}pref={Path(split).resolve()}" for split in ("train", "valid", "test")]
    return ["prepare", "-sen", "-tyor", *splits, "--destdir", folder, *flags]


def stored(folder, split="train", lang="en"):
    pieces = BinaryFolder(Path(folder), "en", "yor").pieces(split, lang)
    return [Codec(Path(folder), lang).decode(" ".join(each)) for each in pieces]


def test_a_pair_that_shares_either_side_with_held_out_text_is_left_out():
    said = cli(*prepare("data", "--leave-out", "further")).stderr
    assert "3 training pairs share a sentence" in said and Record.load(Path("data")).left_out == 3
    assert stored("data") == ["The child runs.", "The man reads."]
    assert count_seen(Path("data"), [Path("test.en"), Path("test.yor")]) == 0


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("further.tsv", "en\tyor\nThe bird sings!\tẸyẹ kọrin.\n"),
        ("further.txt", "The bird sings!\tẸyẹ kọrin.\n"),
        ("further.txt", "The bird\tsings\n"),
        ("further.jsonl", '{"en": "A bird is singing.", "yo": "Ẹyẹ náà ń kọrin."}\n'),
    ],
)
def test_a_file_of_pairs_is_left_out_by_either_side(name, content):
    Path(name).write_text(content)
    succeeds(*prepare("data", "--leave-out", name))
    assert stored("data") == ["The child runs.", "The man reads."]


@pytest.mark.parametrize("has_digests", [True, False])
def test_a_published_split_is_kept_and_counted_and_can_be_cleaned_later(has_digests):
    said = cli(*prepare("kept", "--keep-split")).stderr
    assert "test: 1 of 2 pairs (50.0%) share a sentence" in said and "test.en, line 1" in said
    if not has_digests:
        Path("kept", TRAINED_ON_NAME).unlink()
    test = [Path("test.en"), Path("test.yor")]
    assert len(stored("kept")) == 5 and count_seen(Path("kept"), test) == 1
    assert copy_without_held_out(Path("kept"), Path("clean"), [Path("further")]) == 3
    assert stored("clean", lang="yor") == [pair[1] for pair in TRAIN[3:]]
    assert count_seen(Path("clean"), test) == 0 and Record.load(Path("clean")).left_out == 3
    assert count_seen(Path("clean"), [Path("train.en")]) == 2


def test_one_text_in_two_roles_is_refused():
    assert "cannot test it" in refusal(*prepare("data", "--testpref", "valid"))
    assert "--keep-split" in refusal(*prepare("data", "--validpref", "train"))


def test_two_conversations_are_not_one_text_for_sharing_yes():
    for name, pairs in {"valid": VALID, "test": TEST}.items():
        write(name, [*pairs, *[("Yes.", "Bẹ́ẹ̀ni.")] * 5])
    succeeds(*prepare("data"))
    assert len(stored("data", "test")) == 7


def test_an_earlier_models_training_text_cannot_test_its_successor():
    succeeds(*prepare("old"))
    Path("bundle").mkdir()
    for file in [*text_files(Path("old")), Path("old", TRAINED_ON_NAME)]:
        shutil.copy(file, "bundle")
    write("new", [("Snow melts.", "Yìnyín ń yọ́.")])
    write("learnt", TRAIN[3:])
    succeeds("prepare", "--like=bundle", "--trainpref=new", "--testpref=test", "--destdir=second")
    again = ["prepare", "--trainpref=new", "--testpref=learnt", "--destdir=third"]
    for earlier in ("bundle", "second"):
        assert "2 of the 2 pairs of test share" in refusal(*again, "--like", earlier)
    Path("bundle", TRAINED_ON_NAME).unlink()
    assert "does not record what its model was trained on" in cli(*again, "--like=bundle").stderr


def test_monolingual_text_loses_its_held_out_sentences(caplog):
    succeeds(*prepare("data", "--leave-out", "further", "--max-ratio=2"))
    lines = ["Òjò ń rọ̀", "Ilé náà ga.", "The bird sings", "Omi tutù."]
    Path("mono").write_text("".join(f"{line}\n" for line in lines))
    with caplog.at_level(logging.INFO):
        LanguageData(
            BinaryFolder(Path("data"), "en", "yor"), ["yor"], {"yor": [Path("mono")]}
        ).write(Path("lm"))
    assert "Added 2 sentences in yor, dropped 2 as held out" in caplog.text

    sources = ["It rains.", "The house is tall.", "The bird is here.", "The " * 20]
    encode = [Codec(Path("data"), lang).encode for lang in ("en", "yor")]
    Path("generated").write_text(
        "".join(
            f"S-{i}\t{encode[1](line)}\nH-{i}\t-0.1\t{encode[0](source)}\n"
            for i, (source, line) in enumerate(zip(sources, lines, strict=True))
        )
    )
    said = cli("add-synthetic", "data", "--generated=generated", "--destdir=mixed").stderr
    assert "kept 1 pairs, dropped 1 by --max-ratio, 2 as held out" in said
    assert stored("mixed", "train1") == ["The house is tall."]
    assert TrainedOn.load(Path("mixed")).has_any(["ilé náà ga"])


@pytest.mark.parametrize("subwords", ["--bpe-merges=500", "--sentencepiece=200", "--inline-casing"])
def test_what_is_handed_on_has_no_path_and_no_text_of_a_single_pair(tmp_path, subwords):
    private = (
        "Write to Zuzux.Vqz@qvx.zz, Zuzuxa or Zuzuxe.",
        "Kọ̀wé sí Zuzux.Vqz@qvx.zz-ni, Zuzuxo tàbí Zuzux",
    )
    write("train", [*TRAIN, *[private] * 8, (private[0], "Kọ sí Zuzux.Vqz@qvx.zz")])
    succeeds(*prepare("data", "--joined-dictionary", subwords))
    for name, content in contents(Path("data")).items():
        assert str(tmp_path).encode() not in content, name
        if not name.endswith((".bin", ".idx", ".digests")):
            assert not any(part in content.lower() for part in (b"zuz", b"vqz", b"qvx")), name
    codec = Codec(Path("data"), "yor")
    assert codec.decode(codec.encode(private[1])) == private[1]
    if "sentencepiece" not in subwords:  # It finds nothing else to learn in so little text.
        assert codec.pieces("náà") == ["náà"]


def test_a_corpus_of_one_pair_is_spelt_in_letters():
    write("train", [("Zuzux Zuzux", "Zuzux náà")])
    succeeds(*prepare("data"))
    assert "uz" not in Path("data/dict.en.txt").read_text()


def test_findings_are_stored_and_damaged_pairs_dropped():
    write("train", [*TRAIN[2:], ("The sun shines.", "#N/A")])
    assert "train.yor, line 4 ('#N/A')" in cli(*prepare("data")).stderr
    assert len(stored("data")) == 3
    assert list(map(str, Record.load(Path("data")).findings)) == [
        "train has a placeholder instead of a sentence in 1 of 4 pairs (left out), "
        "first at train.yor, line 4"
    ]


def test_stored_findings_and_digests_open():
    folder = ROOT / "tests" / "fixtures" / "screened-v1"
    record, trained_on = Record.load(folder), TrainedOn.load(folder)
    assert (record.left_out, record.findings[0].check) == (1, "placeholders")
    assert trained_on.has_any(["ẹyẹ náà ń kọrin"]) and not trained_on.has_any(["The dog sleeps."])
