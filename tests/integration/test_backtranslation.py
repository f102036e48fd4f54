"""Synthetic pairs beside real ones."""

import pytest
import torch
from harness import ADVAUG, Trainee, refusal, succeeds

from fairseq_advaug.corpus.binary import BinaryFolder
from fairseq_advaug.corpus.codec import Codec
from fairseq_advaug.terms.attack import attack


@pytest.fixture
def mixed(data, text, tmp_path):
    """A folder whose synthetic pairs are the real ones again, as if translated without fault."""

    def add(*flags):
        source, target = (
            succeeds("encode", data, "--lang", lang, "--input", text / f"train.{lang}").splitlines()
            for lang in ("src", "tgt")
        )
        lines = [f"S-{i}\t{target[i]}\nH-{i}\t-0.1\t{source[i]}\n" for i in range(600)]
        (tmp_path / "generated").write_text("".join([*lines, "S-600\tkano\nH-600\t-0.1\t\n"]))
        folder = tmp_path / "mixed"
        succeeds(
            "add-synthetic",
            data,
            "--generated",
            tmp_path / "generated",
            "--destdir",
            folder,
            *flags,
        )
        return folder

    return add


def test_each_kind_of_pair_gets_its_own_ratios_within_one_batch(mixed):
    flags = ["--advaug-synthetic-part=1", "--upsample-primary=2", "--advaug-protect=<BT>"]
    trainee = Trainee(mixed("--tag=<BT>"), *ADVAUG, *flags, "--advaug-src-ratio=0.25")
    assert len(trainee.pairs) == 2 * 600 + 600
    step = trainee.step(trainee.batch(range(600, 1800)))
    adversaries = attack(step, torch.ones(step.sentences, 1))
    tag = trainee.task.source_dictionary.index("<BT>")
    tagged = step.source.tokens[:, 0] == tag
    assert tagged.sum() == 600 and (adversaries.source_tokens == tag).equal(
        step.source.tokens == tag
    )
    for words, new, real in (
        (step.source, adversaries.source_tokens, 0.25),
        (step.target, adversaries.target_tokens, 0.30),
    ):
        for rows, ratio in ((~tagged, real), (tagged, 0.10)):
            share = (new != words.tokens)[rows].sum() / words.ordinary[rows].sum()
            assert share == pytest.approx(ratio, abs=0.01)


def test_noise_drops_and_blanks_source_words_and_leaves_targets(mixed):
    pairs = Trainee(mixed("--noise"), *ADVAUG).pairs
    assert all(pairs[i]["target"].equal(pairs[600 + i]["target"]) for i in range(600))
    real, noisy = (
        torch.cat([pairs[start + i]["source"][:-1] for i in range(600)]) for start in (0, 600)
    )
    assert len(noisy) / len(real) == pytest.approx(0.9, abs=0.02)
    assert (noisy == 3).float().mean() == pytest.approx(0.1, abs=0.02)


def generated(data, text, path, langs=("tgt", "src"), spoil=str):
    """What a faultless model from the first language into the second would print."""
    sides = [
        map(Codec(data, lang).encode, (text / f"train.{lang}").read_text().splitlines()[:27])
        for lang in langs
    ]
    pairs = enumerate(zip(*sides, strict=True))
    path.write_text(spoil("".join(f"S-{i}\t{s}\nH-{i}\t-0.1\t{h}\n" for i, (s, h) in pairs)))
    return ["add-synthetic", data, "--generated", path, "--destdir", path.with_name("mixed")]


@pytest.mark.parametrize("folder", ["data", "separate_data"])
def test_the_forward_models_output_is_refused(request, text, tmp_path, folder):
    command = generated(request.getfixturevalue(folder), text, tmp_path / "out", ("src", "tgt"))
    assert "translates src into tgt" in refusal(*command)
    assert not (tmp_path / "mixed").exists()


def test_output_without_its_subwords_is_refused(data, text, tmp_path):
    command = generated(data, text, tmp_path / "out", spoil=lambda text: text.replace("@@ ", ""))
    assert "without --remove-bpe" in refusal(*command)


def test_noise_keeps_sentencepieces_words_whole(text, tmp_path):
    data = tmp_path / "data"
    flags = ["--trainpref", text / "train", "--sentencepiece=60", "--destdir", data]
    succeeds("prepare", "-ssrc", "-ttgt", *flags)
    succeeds(*generated(data, text, tmp_path / "out"), "--noise")
    noisy = BinaryFolder(tmp_path / "mixed", "src", "tgt").sample("train1", "src", 99)
    words = [Codec(data, "src").decode(" ".join(pieces).replace("<unk>", "▁")) for pieces in noisy]
    real = (text / "train.src").read_text().splitlines()[:27]
    assert sum(map(len, noisy)) > 2 * len(" ".join(real).split()) and words != real
    assert all(set(new.split()) <= set(old.split()) for new, old in zip(words, real, strict=True))
