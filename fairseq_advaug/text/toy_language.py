"""A synthetic language pair for demos and tests. Its scores say nothing about any method.

The source is a fragment of English in which every content word has a synonym. The target is
invented. Its verb comes last, an adjective follows its noun, articles and adjectives agree with
the noun in gender and number, and the verb agrees with the subject in number:

    the big dogs see a cat .    ->    los kanos grandos una felia vidan .

Each source sentence has exactly one translation, so a model can reach 100 BLEU.
"""

import random
import sys
from pathlib import Path
from typing import NamedTuple

# Target word -> source synonyms. A noun's last letter is its gender.
NOUNS = {
    "kano": ("dog", "hound"),
    "felia": ("cat", "kitten"),
    "ekwo": ("horse", "steed"),
    "lepora": ("rabbit", "hare"),
    "porko": ("pig", "hog"),
    "serpa": ("snake", "serpent"),
    "mediko": ("doctor", "physician"),
    "magistra": ("teacher", "tutor"),
    "nauto": ("sailor", "mariner"),
    "amika": ("friend", "pal"),
    "skribo": ("writer", "author"),
    "studa": ("student", "pupil"),
}
ADJECTIVES = {
    "grand": ("big", "large"),
    "pik": ("small", "little"),
    "velos": ("fast", "quick"),
    "felis": ("happy", "glad"),
    "sapient": ("clever", "smart"),
    "fes": ("tired", "weary"),
}
VERBS = {
    "vid": ("see", "spot"),
    "am": ("like", "love"),
    "ajut": ("help", "assist"),
    "sekw": ("follow", "trail"),
    "salut": ("greet", "welcome"),
    "tim": ("fear", "dread"),
}
ADVERBS = {
    "sepe": ("often", "frequently"),
    "rare": ("seldom", "rarely"),
    "forse": ("perhaps", "maybe"),
}

NOTICE = """\
Synthetic text, written by fairseq_advaug.text.toy_language.
It shows that a pipeline runs and learns. It is no evidence for or against any method.
"""


class Phrase(NamedTuple):
    source: list[str]
    target: list[str]


def _noun_phrase(rng: random.Random, plural: bool) -> Phrase:
    noun = rng.choice(list(NOUNS))
    plural_mark = "s" if plural else ""
    agreement = noun[-1] + plural_mark
    if rng.random() < 0.5:
        source, target = ["the"], ["l" + agreement]
    else:
        source, target = ["some" if plural else "a"], ["un" + agreement]
    target.append(noun + plural_mark)
    if rng.random() < 0.5:
        adjective = rng.choice(list(ADJECTIVES))
        source.append(rng.choice(ADJECTIVES[adjective]))
        target.append(adjective + agreement)
    source.append(rng.choice(NOUNS[noun]) + plural_mark)
    return Phrase(source, target)


def _verb_phrase(rng: random.Random, plural: bool) -> Phrase:
    verb = rng.choice(list(VERBS))
    source = [rng.choice(VERBS[verb]) + ("" if plural else "s")]
    target = [verb + ("an" if plural else "at")]
    if rng.random() < 0.3:
        adverb = rng.choice(list(ADVERBS))
        source.insert(0, rng.choice(ADVERBS[adverb]))
        target.append(adverb)
    return Phrase(source, target)


def _sentence_pair(rng: random.Random) -> tuple[str, str]:
    plural = rng.random() < 0.5
    subject = _noun_phrase(rng, plural)
    verb = _verb_phrase(rng, plural)
    direct_object = _noun_phrase(rng, plural=rng.random() < 0.5)
    source = [*subject.source, *verb.source, *direct_object.source, "."]
    target = [*subject.target, *direct_object.target, *verb.target, "."]
    return " ".join(source), " ".join(target)


def write_corpus(folder: Path, train: int = 4000, valid: int = 200, test: int = 200) -> None:
    """Write `train|valid|test.src|tgt` with these counts of pairs, and a notice, to `folder`.

    No meaning occurs twice, so no test sentence is in train, not even with other synonyms.
    """
    counts = {"test": test, "valid": valid, "train": train}
    folder.mkdir(parents=True, exist_ok=True)
    rng = random.Random(1)
    used_targets: set[str] = set()
    # Train is drawn last, so that its size does not change the held-out sets.
    for split, count in counts.items():
        pairs: list[tuple[str, str]] = []
        while len(pairs) < count:
            source, target = _sentence_pair(rng)
            if target not in used_targets:
                used_targets.add(target)
                pairs.append((source, target))
        for side, lang in enumerate(("src", "tgt")):
            text = "".join(pair[side] + "\n" for pair in pairs)
            (folder / f"{split}.{lang}").write_text(text, encoding="utf-8")
    (folder / "SYNTHETIC.txt").write_text(NOTICE, encoding="utf-8")


if __name__ == "__main__":
    write_corpus(Path(sys.argv[1]))
