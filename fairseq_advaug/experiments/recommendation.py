"""The rule that says which preset `recommended` is for a corpus, and a folder's memory of it."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from fairseq_advaug.errors import UsageError
from fairseq_advaug.experiments.data import RawText
from fairseq_advaug.experiments.experiment import Experiment
from fairseq_advaug.experiments.presets import DENSE, GENTLE, PRESETS, RECOMMENDED, SPARSE
from fairseq_advaug.readers.base import Pair
from fairseq_advaug.runner.store import load_json, save_json
from fairseq_advaug.text.alignment import lowercase_words

FILE_NAME = "recommended.json"
# docs/methods.md has the corpora on both sides of these limits.
_LEAST_UNKNOWN = 0.10
_FEW_PAIRS, _LEAST_UNKNOWN_OF_FEW = 2000, 0.07
_LEAST_SHARED_LETTERS = 0.2  # Our pairs in one script have over 0.5, and those in two under 0.01.
_MOST_PAIRS = 20_000
_LISTED = re.compile(rb"^- (\S+\+)?recommended", re.MULTILINE)  # As `compare` writes its methods.


@dataclass(frozen=True)
class Recommendation:
    preset: str
    reason: str  # It follows "as".

    def __str__(self) -> str:
        return f"{RECOMMENDED} is {self.preset} here, as {self.reason}"

    def save(self, out: Path) -> None:
        save_json(out / FILE_NAME, asdict(self))


def is_asked_for(experiment: Experiment) -> bool:
    return any(RECOMMENDED in text.partition("@")[0].split("+") for text in experiment.method)


def begun_with(out: Path) -> Recommendation | None:
    """What a folder must go on with, whatever today's rule says. None until it has a model."""
    if not any(out.glob("*/**/checkpoint*.pt")):
        return None
    if (path := out / FILE_NAME).is_file():
        stored = load_json(path)
        if stored.get("preset") not in PRESETS:
            raise UsageError(f"{path} names no preset of this release; upgrade fairseq-advaug")
        return Recommendation(stored["preset"], stored.get("reason", "this folder began with it"))
    # Before there was a rule, the name meant `dense`. Its own run may not have begun yet.
    named = any(_LISTED.search(each.read_bytes()) for each in out.glob("experiment*.yaml"))
    if named or any(out.glob(f"*{RECOMMENDED}*-seed*")):
        return Recommendation(DENSE, "this folder began with it")
    return None


def unknown_share(training: Iterable[str], validation: Sequence[str] | None) -> float:
    """Of the running words of new text. Without any, those that occur once estimate it (Good)."""
    counts = Counter(word for line in training for word in lowercase_words(line))
    if validation is None:
        return sum(count == 1 for count in counts.values()) / max(counts.total(), 1)
    words = [word for line in validation for word in lowercase_words(line)]
    return sum(word not in counts for word in words) / max(len(words), 1)


def shared_letters(pairs: Sequence[Pair]) -> float:
    """How far the two sides' shares of letters overlap. It is near 0 for two scripts."""
    shares = []
    for side in (0, 1):
        counts = Counter(filter(str.isalpha, "".join(pair[side] for pair in pairs).lower()))
        shares.append({letter: count / counts.total() for letter, count in counts.items()})
    return sum(min(share, shares[1].get(letter, 0)) for letter, share in shares[0].items())


def by_statistics(pairs: Sequence[Pair], validation: Sequence[str] | None) -> Recommendation:
    if len(pairs) > _MOST_PAIRS:
        return Recommendation(DENSE, f"the corpus has more than {_MOST_PAIRS:,} pairs")
    unknown = unknown_share((source for source, _ in pairs), validation)
    found = f"{unknown:.1%} of the source words of new text are unknown to training"
    least = _LEAST_UNKNOWN_OF_FEW if len(pairs) < _FEW_PAIRS else _LEAST_UNKNOWN
    if unknown < least:
        return Recommendation(DENSE, f"{found}, which is under {least:.0%}")
    if shared_letters(pairs) < _LEAST_SHARED_LETTERS:
        return Recommendation(DENSE, "the two scripts differ, so no unknown word can be copied")
    return Recommendation(SPARSE, f"{found}, which is {least:.0%} or more")


def recommend(experiment: Experiment, text: RawText | None) -> Recommendation:
    if begun := begun_with(experiment.out):
        return begun
    if experiment.fine_tunes:
        return Recommendation(GENTLE, "stronger methods did a pretrained model harm")
    if text is None:
        return Recommendation(DENSE, f"{SPARSE} needs raw text, and --data is prepared already")
    valid = text.texts.get("valid")
    pairs = list(itertools.islice(text.texts["train"].pairs(), _MOST_PAIRS + 1))
    found = by_statistics(pairs, [source for source, _ in valid.pairs()] if valid else None)
    obstacles = {
        "--like": "like" in experiment.prepare,
        "--finetune-from-model": "finetune-from-model" in experiment.user_flags,
        "--size": experiment.size != Experiment.size,
        "--monolingual": experiment.monolingual,
        "--stock-bleu": experiment.stock_bleu,
        "subwords of your choice": experiment.pieces or not text.can_have_pointers,
    }
    if found.preset == SPARSE and (names := [name for name, given in obstacles.items() if given]):
        return Recommendation(
            DENSE, f"{SPARSE}, which the text calls for, does not go with {names[0]}"
        )
    return found
