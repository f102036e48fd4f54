"""results/scores.csv, which has a row for each run and test set."""

import csv
from collections.abc import Iterable
from pathlib import Path

from filelock import FileLock

SCORES = Path(__file__).parent / "results" / "scores.csv"
COLUMNS = (
    *("corpus", "system", "seed", "test", "bleu", "chrf_plus", "length_ratio"),
    *("minutes", "commit", "hardware", "copied"),
)
Row = dict[str, str]


def read_scores(path: Path = SCORES) -> list[Row]:
    if not path.exists():
        return []
    with path.open(encoding="utf-8", newline="") as stream:
        return list(csv.DictReader(stream))


def key_of(row: Row) -> tuple[str, ...]:
    return row["corpus"], row["system"], row["seed"], row["test"]


def add_scores(rows: Iterable[Row], path: Path) -> None:
    """A score that the file has already stays as it is."""
    with FileLock(path.with_suffix(".lock")):
        known, is_new = set(map(key_of, read_scores(path))), not path.exists()
        with path.open("a", encoding="utf-8", newline="") as stream:
            writer = csv.DictWriter(stream, COLUMNS, lineterminator="\n")
            if is_new:
                writer.writeheader()
            writer.writerows(row for row in rows if key_of(row) not in known)
