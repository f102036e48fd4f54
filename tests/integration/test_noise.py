"""Noisy test sets."""

import random
from unittest import mock

import pytest
import torch
from harness import ROOT, cli, fairseq, refusal, succeeds

from fairseq_advaug.corpus.binary import BinaryFolder
from fairseq_advaug.noise import typos
from fairseq_advaug.noise.edits import WORD
from fairseq_advaug.noise.words import WordNoise


@pytest.fixture
def noisy(tmp_path):
    def run(text, *arguments):
        (tmp_path / "clean").write_bytes(text.encode())
        result = cli("noise", *arguments, "--input", tmp_path / "clean")
        assert result.returncode == 0, result.stderr
        return result.stdout.split("\n")[:-1], result.stderr

    return run


@pytest.mark.parametrize(
    ("arguments", "clean", "possible"),
    [
        (["keyboard"], "Q 1", {"W 1", "A 1"}),
        (["keyboard", "--keyboard=hebrew"], "ז", {"ס", "ש", "ד"}),
        (["swap-letters"], "abb, c", {"bab, c"}),
        (["swap-letters"], "שָל", {"לשָ"}),
        (["drop-letters"], "a cat.", {"a at.", "a ct.", "a ca."}),
        (["drop-letters", "--min-letters=4"], "the moon", {"the oon", "the mon", "the moo"}),
        (["drop-letters"], "猫。", {"。"}),
        (["lowercase"], "Der ÄRGER", {"der ärger"}),
        (["punctuation"], "„Ja“ - sagt's $5。", {"Ja sagts $5"}),
        (["uppercase"], "Straße ẹ̀kọ́ да", {"STRASSE Ẹ̀KỌ́ ДА"}),
        (["diacritics"], "Ẹ̀kọ́ Łódź ɗa ёй שָׁל किं 한", {"Eko Lodz da ей של किं 한"}),
        (["spacing"], "ab c 5", {"a b c 5", "abc 5"}),
        (["typos", "--edits=repeat"], "ab", {"aab", "abb"}),
    ],
)
def test_each_kind_makes_its_own_errors(noisy, arguments, clean, possible):
    assert set(noisy(f"{clean}\n" * 60, *arguments, "--rate=1")[0]) == possible


@pytest.mark.parametrize("kind", ["typos", "punctuation", "uppercase", "lowercase", "spacing"])
def test_numbers_and_urls_are_never_corrupted(noisy, kind):
    kept = ["1.299,50", "14:30", "-5%", "https://Example.com/a_b?x=1", "www.a.de", "a.b@c.org"]
    lines, _ = noisy(f"So, {' Sieh, '.join(kept)} ({kept[3]}).\n" * 10, kind, "--rate=1")
    for line in lines:
        assert set(kept) <= set(line.split()) and line.count(kept[3]) == 2 and "So, " not in line


def test_a_seed_gives_the_text_that_it_gave_in_every_release(noisy):
    folder = ROOT / "tests" / "fixtures" / "noise-v1"
    clean = (folder / "clean.txt").read_text()
    for kind in ("keyboard", "swap-letters", "drop-letters", "typos", "lowercase", "punctuation"):
        lines, _ = noisy(clean, kind, "--rate=0.5", "--seed=3")
        stored = (folder / f"{kind}.txt").read_text().splitlines()
        assert lines[:-1] == stored[:-1]
        # The last line begins with a URL, which that release corrupted.
        assert lines[-1].split() == [clean.splitlines()[-1].split()[0], *stored[-1].split()[1:]]


def test_misspellings_come_from_the_users_list_and_keep_their_capital(noisy, tmp_path):
    (tmp_path / "list").write_bytes("\ufeffluck lock\tluk \r\n\r\n".encode())
    lines, _ = noisy(
        "Luck, lucky.\n" * 30, "misspell", "--rate=1", "--misspellings", tmp_path / "list"
    )
    assert set(lines) == {"Lock, lucky.", "Luk, lucky."}
    (tmp_path / "list").write_text("luck,lock\n")
    arguments = ["misspell", "--rate=1", "--misspellings", tmp_path / "list"]
    assert "list, line 1" in refusal("noise", *arguments, "--input", tmp_path / "clean")


def changed_words(clean, lines):
    pairs = zip(" ".join(clean.splitlines()).split(), " ".join(lines).split(), strict=True)
    return [(old, new) for old, new in pairs if old != new]


def test_noise_is_seeded_keeps_lines_aligned_and_reports_what_it_changed(noisy, text):
    clean = f"\n{(text / 'train.src').read_text()}\n"
    lines, report = noisy(clean, "typos", "--rate=0.15")
    assert len(lines) == 602 and lines[0] == lines[-1] == ""
    changed, words = len(changed_words(clean, lines)), len(WORD.findall(clean))
    assert f"changed {changed:,} of {words:,} words" in report
    assert changed / words == pytest.approx(0.15, abs=0.02)
    assert noisy(clean, "typos", "--rate=0.15")[0] == lines
    assert noisy(clean, "typos", "--rate=0.15", "--seed=2")[0] != lines
    assert noisy(clean, "typos", "--rate=0")[0] == clean.splitlines()


@pytest.fixture(scope="module")
def judge(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("judge")
    shape = ["--advaug-lm-embed-dim=32", "--advaug-lm-layers=1", "--max-tokens=512", "--cpu"]
    schedule = ["--max-update=60", "--warmup-updates=5", "--lr=0.01"]

    def in_this_process(command, **_):
        fairseq("train", *command[3:])
        return mock.Mock(returncode=0)

    with mock.patch("subprocess.run", in_this_process):
        succeeds("train-lm", data, "--bidirectional", "--save-dir", folder, *shape, *schedule)
    return folder / "src" / "checkpoint_best.pt"


def test_word_noise_takes_whole_neighbours_at_its_rate(noisy, data, text, judge):
    clean = f"{(text / 'train.src').read_text()}\n"
    lines, report = noisy(
        clean, "word", "--rate=0.1", "--data", data, "--lm", judge, "--versions=3"
    )
    changed = changed_words(clean, lines)
    assert len(lines) == 601 and f"changed {len(changed):,} of" in report
    assert len(changed) / len(WORD.findall(clean)) == pytest.approx(0.1, abs=0.01)
    noise = WordNoise(BinaryFolder(data, "src", "tgt"), judge, torch.device("cpu"))
    assert all(new in noise.neighbours(old) and new in clean.split() for old, new in changed)
    assert len(noise.neighbours("dog")) == 10


def test_the_lm_picks_the_likeliest_version(data, text, judge):
    noise = WordNoise(BinaryFolder(data, "src", "tgt"), judge, torch.device("cpu"))
    lines = (text / "test.src").read_text().splitlines()
    scores = [
        noise.log_probabilities(list(noise.alter(lines, 0.3, 1, typos.Tally(), versions)))
        for versions in (1, 50)
    ]
    assert (scores[1] >= scores[0] - 1e-4).all() and scores[1].mean() > scores[0].mean() + 2
    shuffled = [
        " ".join(random.Random(1).sample(line.split(), len(line.split()))) for line in lines
    ]
    assert (noise.log_probabilities(lines) > noise.log_probabilities(shuffled)).all()


def test_a_causal_lm_is_no_judge(data, lms):
    arguments = ["--data", data, "--input", data / "test.raw.src", "--rate=0.1"]
    causal = lms / "src" / "checkpoint_best.pt"
    assert "--bidirectional" in refusal("noise", "word", *arguments, "--lm", causal)


@pytest.mark.parametrize("flag", ["--edits", "--misspellings", "--data", "--lm"])
def test_an_option_of_another_kind_is_refused(flag):
    assert f"{flag} has no effect on spacing" in refusal("noise", "spacing", "--rate=1", flag, "x")
