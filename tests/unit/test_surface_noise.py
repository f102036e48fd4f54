"""The augmentations that the data loader runs. All sentences here are synthetic."""

import logging
import pickle
import random
import re
from collections import Counter

import pytest
import torch
from harness import STOCK, Trainee, as_on_a_gpu, augment, multiplications, succeeds, terms
from methods import SURFACE
from subword_nmt.apply_bpe import BPE

from fairseq_advaug.augment.bpe_dropout import MergeDropout
from fairseq_advaug.augment.copying import translations_of_words
from fairseq_advaug.augment.rewriting import KEY, RewrittenPairs
from fairseq_advaug.corpus.codec import Codec
from fairseq_advaug.errors import UsageError
from fairseq_advaug.model.lean_stack import LeanEncoder
from fairseq_advaug.noise import edits, typos

PAIRS = [
    ("Ọmọ náà ra ìwé 1.299,50 lánàá.", "The child bought book 1.299,50 yesterday."),
    ("Привет, мой друг: https://example.com/a_b тут!", "Hello, my friend: https://example.com/a_b"),
    ("किताब मेज़ पर है।", "A volume lies there."),
    ("Der Hund schläft heute.", "Today sleeps that dog."),
    ("Der Vogel schläft nie.", "Never sleeps one bird."),
    ("Ein Hund läuft.", "Fast runs some dog."),
]
FOLDERS = {
    "bpe": ["--bpe-merges=120"],
    "inline": ["--bpe-merges=120", "--inline-casing"],
    "sentencepiece": ["--sentencepiece=150", "--inline-casing"],
    "lowercase": ["--bpe-merges=120", "--lowercase"],
}
each_vocabulary = pytest.mark.parametrize("kind", ["bpe", "inline", "sentencepiece"])


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    root = tmp_path_factory.mktemp("scripts")
    for side, lang in enumerate(("src", "tgt")):
        lines = [pair[side] for pair in PAIRS]
        # Only what two different pairs have is merged.
        turned = [" ".join(line.split()[::-1]) for line in lines]
        for name, chosen in {"text": lines * 10, "varied": (lines + turned) * 5}.items():
            (root / f"{name}.{lang}").write_text("".join(f"{line}\n" for line in chosen))
    for name, flags in FOLDERS.items():
        varied = ["--trainpref", root / "varied", "--destdir", like := root / f"{name}-varied"]
        succeeds("prepare", "-ssrc", "-ttgt", *varied, "--joined-dictionary", *flags)
        succeeds("prepare", "--like", like, "--trainpref", root / "text", "--destdir", root / name)
    return root


def texts(folder, flags):
    """For each pair of one batch: its own source, and the source and target that are learnt."""
    trainee = Trainee(folder, *STOCK, *augment(flags))
    batch = trainee.batch(range(60))
    learnt = trainee.augmented(batch)
    assert learnt["ntokens"] == learnt["target"].ne(1).sum()
    inputs, dictionary = learnt["net_input"], trainee.task.source_dictionary
    real = learnt["target"][:, 1:] != 1
    assert inputs["prev_output_tokens"][:, 1:][real].equal(learnt["target"][:, :-1][real])
    columns = batch["net_input"]["src_tokens"], inputs["src_tokens"], learnt["target"]
    pieces = [dictionary.string(x, extra_symbols_to_ignore=[1]).split("\n") for x in columns]
    codec = Codec(folder, "src")
    return [tuple(map(codec.decode, row)) for row in zip(*pieces, strict=True)], pieces


@each_vocabulary
def test_noise_alters_the_source_alone_and_spares_numbers_and_urls(folders, kind):
    flags = "typos:prob=0.5,spacing:prob=0.5,casing:prob=1,diacritics:prob=1,punctuation:prob=1"
    rows, _ = texts(folders / kind, flags)
    assert sum(old != new for old, new, _ in rows) > 55
    for old, new, target in rows:
        assert dict(PAIRS)[old] == target
        assert {"1.299,50", "https://example.com/a_b"} & set(old.split()) <= set(new.split())


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("casing", {"ỌMỌ NÁÀ RA ÌWÉ 1.299,50 LÁNÀÁ.", "der vogel schläft nie."}),
        ("diacritics", {"Omo naa ra iwe 1.299,50 lanaa.", PAIRS[2][0], PAIRS[1][0]}),
        ("punctuation", {"Привет мой друг https://example.com/a_b тут", "किताब मेज़ पर है"}),
    ],
)
def test_a_habit_can_run_through_a_whole_sentence(folders, name, expected):
    assert expected <= {new for _, new, _ in texts(folders / "inline", f"{name}:prob=1")[0]}


@each_vocabulary
def test_sampled_subwords_spell_the_same_text(folders, kind):
    rows, (before, after, _) = texts(folders / kind, "subwords:prob=0.5")
    assert all(old == new for old, new, _ in rows)
    assert len(set(after)) > 4 * len(set(before))


def test_merge_dropout_has_the_distribution_of_subword_nmt(data):
    path, draws = data / "bpe.src.codes", 3000
    with path.open() as codes:
        plain = BPE(codes)
    fast, rng = MergeDropout(path, 0.3), random.Random(1)
    random.seed(1)
    usual = plain.segment_tokens(["physician"])
    ours = Counter(tuple(fast("physician", rng) or usual) for _ in range(draws))
    theirs = Counter(tuple(plain.segment_tokens(["physician"], 0.3)) for _ in range(draws))
    assert len(theirs) > 10 and (ours - theirs).total() < 0.07 * draws


def test_no_sampled_segmentation_is_discarded(folders):
    task = Trainee(folders / "bpe", *STOCK, *augment("bpe-dropout:prob=0.3")).task
    (sampler,), rng = task.rewriter.augmentations, random.Random(1)
    drawn = [sampler._draw("schläft", rng) for _ in range(200)]
    unknown = [x for x in drawn if x and not set(x) <= set(task.source_dictionary.symbols)]
    assert unknown and all(map(sampler._tokens, unknown))


@pytest.mark.parametrize(
    ("kind", "item"),
    [("bpe", "number"), ("inline", "url"), ("sentencepiece", "emoji"), ("inline", "name")],
)
def test_copy_puts_one_item_into_both_sides(folders, kind, item):
    items = set()
    for old, source, target in texts(folders / kind, f"copy:prob=1:items={item}")[0]:
        words = [
            Counter(re.findall(r"\S*[^\s.,:!।]", x))
            for x in (source, old, target, dict(PAIRS)[old])
        ]
        added = words[0] - words[1]
        assert added.total() == 1 and added == words[2] - words[3]
        items |= set(added)
    assert len(items) > 50 and any("://" in each for each in items) == (item == "url")


def test_copy_keeps_an_item_beside_the_same_word(folders):
    rows, _ = texts(folders / "bpe", "copy:prob=1:items=number")
    targets = [target for _, source, target in rows if re.search(r"\w \S*\d\S* Hund", source)]
    # It may also have been put after the article, and follow that word's translation.
    assert any(re.search(r"\d\S* dog", target) for target in targets)
    pairs = ["der Hund", "ein Hund", "der Vogel"] * 2, ["the dog", "a dog", "the bird"] * 2
    assert translations_of_words(*pairs) == {
        "der": "the",
        "hund": "dog",
        "ein": "a",
        "vogel": "bird",
    }


def test_noise_follows_from_the_seed_the_epoch_and_the_pairs(folders):
    trainee = Trainee(folders / "bpe", *STOCK, *augment("typos:prob=0.5"))

    def noisy(seed=1, epoch=1, first=0):
        pairs = RewrittenPairs(trainee.pairs, trainee.task.rewriter, seed)
        pairs.set_epoch(epoch)
        return pairs.collater([pairs[first + i] for i in range(6)])[KEY]["noisy"].tolist()

    # Another rank has other pairs, which here have the same text.
    assert noisy() == noisy() and noisy() not in (noisy(seed=2), noisy(epoch=2), noisy(first=6))


def test_a_spawned_worker_gets_the_same_noise(folders):
    pairs = Trainee(folders / "inline", *STOCK, *augment(SURFACE)).loaded
    sent = pickle.loads(pickle.dumps(pairs))
    first, second = (each.collater([each[i] for i in range(30)])[KEY] for each in (pairs, sent))
    assert first["changed"] and first["noisy"].equal(second["noisy"])


def test_a_batch_from_elsewhere_gets_its_noise_in_the_step(folders):
    trainee, log = Trainee(folders / "bpe", *STOCK, *augment("typos:prob=1")), {}
    trainee.augmented(trainee.pairs.collater([trainee.pairs[0]]), log)
    assert 0 < log["augmented_part"] <= log["augmented_whole"]


def test_simcut_on_the_noisy_view_makes_no_third_pass(folders, monkeypatch):
    noisy = [*terms("clean,simcut:noisy=true"), *augment("typos:prob=0.3")]
    trainees = [Trainee(folders / "bpe", *flags) for flags in (noisy, terms("clean,simcut"))]
    costs = [multiplications(each.learn, each.batch()) for each in trainees]
    assert costs[1] < costs[0] < 1.15 * costs[1]
    sizes, forward = [], LeanEncoder.__call__
    monkeypatch.setattr(
        LeanEncoder, "__call__", lambda *given: sizes.append(len(given[1].mask)) or forward(*given)
    )
    with as_on_a_gpu():
        trainees[0].learn(trainees[0].batch())
    assert sizes == [24]


def test_each_augmentation_has_its_own_options(data):
    flags = [*augment("blank:side=target,drop:prob=0.5:side=source"), "--augment-prob=0.25"]
    trainee = Trainee(data, *STOCK, *flags)
    batch = trainee.batch(range(300))
    old, new = batch["net_input"], trainee.augmented(batch)["net_input"]
    kept = (new["src_tokens"] > 2).sum() / (old["src_tokens"] > 2).sum()
    blank = (new["prev_output_tokens"] == 3).sum() / (old["prev_output_tokens"] > 2).sum()
    torch.testing.assert_close(
        torch.stack([kept, blank]), torch.tensor([0.5, 0.25]), atol=0.04, rtol=0
    )


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("typos,typos", "twice"),
        ("typos:rate=0.1", "no option 'rate'; choose from prob, side, edits, keyboard"),
        ("swap:prob=0.1", "no option 'prob'"),
        ("casing:prob=2", "casing:prob is 2.0; it must be from 0 to 1"),
        ("blank:side=left", "takes one of both"),
        ("typos:side=target", "acts only with --augment-side source"),
        ("typos:edits=smudge", "takes some of key, swap"),
        ("typos:edits=drop:keyboard=azerty", "no effect"),
        ("copy:items=date", "takes some of number"),
        ("subwords:alpha=1", "no effect on BPE"),
        ("subwords,bpe-dropout", "another name"),
        ("none,typos", "leave it out"),
        ("drop,sca --augment-source-lm a --augment-target-lm b", "drop:side=source"),
    ],
)
def test_a_wrong_option_is_refused(data, flags, message):
    name, *more = flags.split()
    with pytest.raises(UsageError, match=re.escape(message)):
        _ = Trainee(data, *STOCK, *augment(name), *more).task.rewriter


def test_noise_that_cannot_show_is_reported(folders, caplog):
    with caplog.at_level(logging.WARNING):
        _ = Trainee(folders / "lowercase", *STOCK, *augment("casing,typos")).task.rewriter
    assert re.findall(r"--augment (\w+) has no effect", caplog.text) == ["casing"]


@pytest.mark.parametrize(
    ("edit", "word", "possible"),
    [
        ("repeat", "Ẹ̀k", {"Ẹ̀ẹ̀k", "Ẹ̀kk"}),
        ("insert", "ДА", {"ДДА", "ДАА", "ДАД"}),
        ("replace", "Да", {"Аа", "Дд"}),
    ],
)
def test_a_typo_is_by_grapheme_and_from_the_texts_alphabet(edit, word, possible):
    kind, rng = typos.typos([edit], "qwerty", ["да ад"], ""), random.Random(1)
    assert {kind.alter_quickly(word, 1, rng) for _ in range(60)} == possible
    assert edits.alphabet_of(["ẹ̀k ẹ̀ 5" + "a" * 5000]) == ["a"]


@pytest.mark.parametrize(
    "kind", [typos.typos(typos.EDITS, "qwerty", ["ab"], ""), typos.KINDS["spacing"]]
)
def test_training_and_test_sets_have_the_same_chances(kind):
    line, rng, draws = "a bb 3", random.Random(1), 3000
    quick = Counter(kind.alter_quickly(line, 0.3, rng) for _ in range(draws))
    counted = Counter(kind.alter([line] * draws, 0.3, 1, typos.Tally()))
    assert len(counted) > 3 and (quick - counted).total() < 0.12 * draws
