"""The augmentations that make new pairs from old ones. All sentences here are synthetic."""

import random
from collections import Counter
from itertools import chain, product

import pytest
from harness import STOCK, Trainee, augment, succeeds

from fairseq_advaug.augment.phrases import PhraseTable
from fairseq_advaug.corpus.binary import BinaryFolder
from fairseq_advaug.corpus.codec import Codec
from fairseq_advaug.errors import UsageError
from fairseq_advaug.experiments.data import Data
from fairseq_advaug.experiments.stages.text import BothWays
from fairseq_advaug.text.alignment import Alignment, lowercase_words
from fairseq_advaug.text.dictionary import read_dictionary
from fairseq_advaug.text.phrases import PhraseAligner
from fairseq_advaug.text.pointers import Pointers, labelled, labels_in

SOURCES = [
    "ọmọ",
    "ìwé",
    "ajá",
    "ẹyẹ",
    "ilé",
    "собака",
    "книга",
    "дом",
    "किताब",
    "मेज़",
    "niño",
    "árbol",
]
TARGETS = [
    "m+k+",
    "ye'",
    "ĩñẽ",
    "'aix+",
    "kèq",
    "dör",
    "tsiru'",
    "wéx",
    "ulà",
    "diché",
    "temu",
    "niwe",
]
TRANSLATIONS = dict(zip(SOURCES, TARGETS, strict=True))
COUNT = 60


def sentences():
    """Three words, which the target has in the opposite order."""
    rng = random.Random(0)
    words = [rng.sample(SOURCES, 3) for _ in range(COUNT)]
    return (
        [f"{' '.join(each).capitalize()}." for each in words],
        [f"{' '.join(map(TRANSLATIONS.get, each[::-1]))}!" for each in words],
    )


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    root = tmp_path_factory.mktemp("words")
    for lang, lines in zip(("src", "tgt"), sentences(), strict=True):
        for split in ("train", "valid"):
            (root / f"{split}.{lang}").write_text("".join(f"{line}\n" for line in lines))
    files = ["--trainpref", root / "train", "--validpref", root / "valid", "--joined-dictionary"]
    kinds = {"bpe": ["--bpe-merges=40"], "unigram": ["--sentencepiece=70", "--inline-casing"]}
    for name, flags in kinds.items():
        succeeds(
            "prepare", "-ssrc", "-ttgt", *files, "--destdir", root / name, "--keep-split", *flags
        )
    BothWays.of(Data(root / "bpe", BinaryFolder(root / "bpe", "src", "tgt")), root).run()
    return root


def learnt(folder, method, *flags):
    """The pairs, as text, that a step learns from the whole corpus as one batch."""
    trainee = Trainee(folder, *STOCK, *augment(method), *flags)
    batch = trainee.augmented(trainee.batch(range(len(trainee.pairs))))
    inputs, target = batch["net_input"], batch["target"]
    assert batch["ntokens"] == target.ne(1).sum()
    assert batch["nsentences"] == len(batch["id"]) == len(target)
    real = target[:, 1:] != 1
    assert inputs["prev_output_tokens"][:, 1:][real].equal(target[:, :-1][real])
    assert target.eq(2).sum() == inputs["src_tokens"].eq(2).sum() == len(target)
    dictionary, codec = trainee.task.source_dictionary, Codec(folder, "src")
    sides = (
        dictionary.string(x, extra_symbols_to_ignore=[1]) for x in (inputs["src_tokens"], target)
    )
    return list(zip(*(map(codec.decode, side.split("\n")) for side in sides), strict=True))


def test_words_are_aligned_from_the_pairs_alone():
    alignment = Alignment(*sentences())
    assert alignment.best == TRANSLATIONS
    source, target = ["ilé", "perú", "дом", "ilé"], ["kèq", "wéx", "perú", "kèq"]
    assert alignment.links(source, target) == [(0, 0), (1, 2), (2, 1), (3, 3)]
    assert Alignment(["..."], ["!"]).best == {}
    assert lowercase_words("我是 Ye' m+k+, 12") == ["我", "是", "ye'", "m+k+", "12"]


@pytest.mark.parametrize("kind", ["bpe", "unigram"])
def test_new_words_translate_each_other_and_take_the_old_ones_places(folders, kind):
    pairs = learnt(folders / kind, "lexicon:prob=1:unknown=0:gloss=0")
    for source, target in pairs:
        assert source[-1] + target[-1] == ".!"
        assert [TRANSLATIONS[word] for word in lowercase_words(source)] == lowercase_words(target)[
            ::-1
        ]
    assert (
        sum(source[0].isupper() for source, _ in pairs) > COUNT / 2
    )  # Devanagari has no capitals.
    assert len({source for source, _ in pairs} - set(sentences()[0])) > COUNT * 0.8


@pytest.mark.parametrize("folder", ["bpe", "unigram", "data-both-ways"])
def test_swapped_phrases_translate_each_other_in_either_direction(folders, folder):
    pairs = learnt(folders / folder, "phrases:prob=0.7")
    for pair in pairs:
        source, target = sorted(pair, key=lambda side: side[-1] == "!")
        words = [TRANSLATIONS[word] for word in lowercase_words(source)]
        assert source[-1] + target[-1] == ".!" and words == lowercase_words(target)[::-1]
        assert source[1:] == source[1:].lower()
    assert sum(side[0].isupper() for pair in pairs for side in pair) > len(pairs) / 2
    assert len({side for pair in pairs for side in pair} - {*chain(*sentences())}) > len(pairs)


def test_pairs_beyond_the_tables_own_are_aligned_a_batch_at_a_time(folders, monkeypatch):
    monkeypatch.setattr("fairseq_advaug.augment.phrases._ALIGNED_PAIRS", COUNT // 2)
    stock, sizes = PhraseAligner.phrases, []
    monkeypatch.setattr(
        PhraseAligner, "phrases", lambda own, pairs: sizes.append(len(pairs)) or stock(own, pairs)
    )
    pairs = learnt(folders / "bpe", "phrases:prob=0.7")
    assert len({source for source, _ in pairs} - {*sentences()[0]}) > len(pairs) / 2
    assert len(sizes) > 1 and 1 not in sizes


def test_a_word_that_occurs_once_is_placed_by_its_neighbours():
    pairs = [
        tuple(lowercase_words(side) for side in pair) for pair in zip(*sentences(), strict=True)
    ]
    pairs = [(source, target[::-1]) for source, target in pairs]
    rare = ["ọmọ", "ράφι", "дом", "海", "ilé"], ["m+k+", "bulu", "wéx", "ska", "kèq"]
    aligner = PhraseAligner([*pairs, rare, ([], ["ye'"])])
    found = aligner.phrases([rare, ([], []), (["unseen", "ajá"], ["ĩñẽ"])])
    assert found[0] == [(range(i, i + 1),) * 2 for i in range(5)]
    assert found[1:] == [[], [(range(1, 2), range(1))]]
    assert PhraseAligner([]).phrases([([], [])]) == [[]]


def test_a_pair_has_the_same_phrases_among_others_as_alone(monkeypatch):
    monkeypatch.setattr("fairseq_advaug.text.phrases._CHUNK", 7)
    rng = random.Random(0)
    sources = [rng.sample(SOURCES, rng.randint(1, 6)) for _ in range(COUNT)]
    pairs = [(words, [TRANSLATIONS[word] for word in words]) for words in sources]
    aligner, some = PhraseAligner(pairs), pairs[:30]
    alone = [aligner.phrases([pair])[0] for pair in some]
    assert aligner.phrases(some) == alone and len(set(map(len, alone))) > 2


def test_rare_phrases_are_drawn_more_often_than_the_text_has_them():
    pairs = [(f"{a.lower()[:-1]} ajá", f"ĩñẽ {b}") for a, b in zip(*sentences(), strict=True)]
    pairs = [*pairs[:20], ("ilé ράφι дом", "wéx bulu kèq!")]

    def count(commonness):
        table, rng = PhraseTable(pairs, commonness), random.Random(1)
        return sum(table.swap(*pair, 1, rng)[0].count("ράφι") for pair in pairs * 20)

    assert count(0) > 3 * count(1) > 0


@pytest.mark.parametrize(("vowel", "consonant"), ["ab", "ид", "ẹṣ"])
def test_a_new_phrase_agrees_with_the_article_before_it(vowel, consonant):
    articles, stems = {vowel: "an", consonant: "a"}, list(map("".join, product("fghjklm", "nprs")))
    nouns = [first + stem for first in articles for stem in stems]
    pairs = [(f"das {noun}", f"{articles[noun[0]]} {noun}") for noun in nouns]
    table, rng = PhraseTable(pairs, 0), random.Random(1)
    new = [table.swap(*pair, 1, rng)[1] for pair in pairs * 10]
    wrong = sum(articles[noun[0]] != article for article, noun in map(str.split, new))
    assert wrong < len(new) / 50
    assert sum(x != old for x, (_, old) in zip(new, pairs * 10, strict=True)) > 0.8 * len(new)


def test_a_thai_clause_is_not_taken_for_a_word():
    assert PhraseTable([("the big house", "a ilé ńlá")] * 3, 0)
    assert not PhraseTable([("the big house", "บ้านหลังใหญ่ของเรา อยู่ที่นั่น")] * 3, 0)


def test_an_unknown_word_is_the_same_on_both_sides(folders):
    for source, target in learnt(folders / "bpe", "lexicon:prob=1:unknown=1:gloss=0"):
        words = source[:-1].lower().split()
        assert words == target[:-1].lower().split()[::-1] and not set(words) & set(SOURCES)


def test_a_gloss_follows_its_source_word_for_word(folders):
    pairs = learnt(folders / "bpe", "lexicon:prob=0.3:gloss=1")
    for source, target in pairs:
        words = source[:-1].lower().split()
        assert [TRANSLATIONS.get(word, word) for word in words] == target[:-1].lower().split()
    new = sum(word not in SOURCES for source, _ in pairs for word in source[:-1].lower().split())
    assert 0 < new < COUNT


@pytest.mark.parametrize("kind", ["bpe", "unigram"])
def test_joining_keeps_every_pair_once_and_both_sides_in_one_order(folders, kind):
    pairs, parts = learnt(folders / kind, "join:prob=1:most=2"), Counter()
    for source, target in pairs:
        parts.update(zip(source[:-1].split(". "), target[:-1].split("! "), strict=True))
    assert len(pairs) == COUNT / 2
    assert parts == Counter((s[:-1], t[:-1]) for s, t in zip(*sentences(), strict=True))


def test_no_joined_pair_is_too_long_for_the_model(folders):
    codec = Codec(folders / "bpe", "tgt")
    longest = max(len(codec.pieces(line)) for line in sentences()[1]) + 5
    pairs = learnt(folders / "bpe", "join:prob=1", f"--max-target-positions={longest}")
    assert len(pairs) < COUNT and max(len(codec.pieces(t)) + 1 for _, t in pairs) <= longest


def test_the_two_directions_are_never_mixed(folders):
    pairs = learnt(folders / "data-both-ways", "lexicon:prob=1:unknown=0,join:prob=1")
    directions = Counter(
        tuple(frozenset(word in SOURCES for word in lowercase_words(side)) for side in pair)
        for pair in pairs
    )
    forward = frozenset([True]), frozenset([False])
    assert set(directions) == {forward, forward[::-1]} and len(pairs) <= COUNT


def test_pointing_at_words_and_spelling_them_out_gives_the_same_text(folders):
    codec = Codec(folders / "bpe", "src")
    pointers = Pointers(labels_in(read_dictionary(folders / "bpe", "src")))
    source = codec.pieces("Ọmọ visitó Ñuñoa, 北京 y Ñuñoa \x01 1.299,50 дом.")
    target = codec.pieces("1.299,50 ye' Ñuñoa (北京) \x01!")
    labels = pointers.labels(source)
    short = labelled(target, labels)
    assert pointers.spelt_out(labelled(source, labels), source) == source
    assert sum(piece in labels.values() for piece in short) == 4
    assert pointers.spelt_out([*short, pointers.symbols[-1]], source) == target


def test_a_copy_does_not_run_into_an_unfinished_word():
    pointers = Pointers(("<0xC0>@@",))
    source = ["Pe@@", "rú", "Chi@@", "le"]
    assert labelled(source, pointers.labels(source)) == ["<0xC0>@@", "Chi@@", "le"]
    assert pointers.spelt_out(["ye@@", "<0xC0>@@"], source) == ["ye", "Pe@@", "rú"]


@pytest.mark.parametrize("noise", ["", ",typos:prob=0.5"])
def test_a_target_points_only_at_labels_that_both_views_of_its_source_have(folders, noise):
    method = f"lexicon:prob=1:unknown=1,pointers:plain=0.2{noise}"
    trainee = Trainee(folders / "bpe", *STOCK, *augment(method))
    batch = trainee.augmented(trainee.batch(range(COUNT)))
    dictionary = trainee.task.source_dictionary
    labels = set(map(dictionary.index, labels_in(dictionary.indices)))
    views = (batch[name]["src_tokens"].tolist() for name in ("net_input", "original_net_input"))
    used = []
    for target, *sources in zip(batch["target"].tolist(), *views, strict=True):
        used.append(labels & set(target))
        assert all(used[-1] <= set(row) for row in sources)
    assert COUNT / 2 < sum(map(bool, used)) < COUNT


def test_pointers_are_refused_without_a_joined_bpe_dictionary(separate_data, folders):
    for folder in (separate_data, folders / "unigram"):
        with pytest.raises(UsageError, match="--joined-dictionary"):
            Trainee(folder, *STOCK, *augment("pointers")).task.rewriter  # noqa: B018
