"""Split a corpus into train, valid and test: hold_out.py SOURCE TARGET FOLDER SRC_LANG TGT_LANG

Each held-out set has 5% of the pairs, and 1,000 at most. Corpora repeat a sentence with other
translations, so a pair that shares either side with a held-out one is left out altogether.
FOLDER/spacing says whether both languages put spaces between their words.
"""

import random
import sys
from pathlib import Path

from fairseq_advaug.corpus.languages import is_unspaced, lacks_spaces
from fairseq_advaug.corpus.lines import write_lines
from fairseq_advaug.errors import UsageError
from fairseq_advaug.evaluation.evaluate import read_aligned

Pair = tuple[str, ...]


def split(pairs: list[Pair]) -> dict[str, list[Pair]]:
    size = min(len(pairs) // 20, 1000)
    splits: dict[str, list[Pair]] = {"test": [], "valid": [], "train": []}
    held_out: set[str] = set()
    for pair in random.Random(1).sample(pairs, len(pairs)):
        sides = {side.casefold() for side in pair}
        if all(pair) and not sides & held_out:
            name = next((n for n in ("test", "valid") if len(splits[n]) < size), "train")
            splits[name].append(pair)
            held_out |= sides if name != "train" else set()
    return splits


def main(source: str, target: str, folder: str, *langs: str) -> None:
    pairs = list(zip(*read_aligned([Path(source), Path(target)]), strict=True))
    splits = split(pairs)
    if not all(splits.values()):
        raise UsageError(f"{source} has too few different sentences to hold some out; add more")
    for name, chosen in splits.items():
        for side, lang in enumerate(langs):
            write_lines(Path(folder, f"{name}.{lang}"), (pair[side] for pair in chosen))
    unspaced = any(
        is_unspaced(lang) or lacks_spaces(pair[side] for pair in splits["train"])
        for side, lang in enumerate(langs)
    )
    write_lines(Path(folder, "spacing"), ["unspaced" if unspaced else "spaced"])
    counts = ", ".join(f"{name} {len(chosen):,}" for name, chosen in splits.items())
    print(f"{counts}; {len(pairs) - sum(map(len, splits.values())):,} empty or repeated left out")


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except (UsageError, OSError) as error:
        sys.exit(f"error: {error}")
