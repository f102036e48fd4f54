"""Sets validation and test pairs aside, for a user who has only a training corpus."""

import random
from collections.abc import Iterable, Sequence

from fairseq_advaug.readers.base import Pair

_ONE_IN = 20
_MOST_PAIRS = 1000


def hold_out(pairs: Iterable[Pair], names: Sequence[str]) -> dict[str, list[Pair]]:
    """`train`, and a set of each name with 5% of the pairs, and 1,000 at most.

    Corpora repeat a sentence with other translations, so a pair that shares either side with a
    held-out one is left out altogether.
    """
    pairs = list(pairs)
    size = min(len(pairs) // _ONE_IN, _MOST_PAIRS)
    splits: dict[str, list[Pair]] = {name: [] for name in [*names, "train"]}
    taken: set[str] = set()
    for pair in random.Random(1).sample(pairs, len(pairs)):
        sides = {side.casefold() for side in pair}
        if all(pair) and not sides & taken:
            name = next((each for each in names if len(splits[each]) < size), "train")
            splits[name].append(pair)
            taken |= sides if name != "train" else set()
    counts = ", ".join(f"{name} {len(chosen):,}" for name, chosen in splits.items())
    left_out = len(pairs) - sum(map(len, splits.values()))
    print(f"Pairs: {counts}; {left_out:,} empty or repeated ones are left out")
    return splits
