"""Rewrites the tables of scores in README.md and docs/results.md, from results/scores.csv."""

import re
import statistics
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from scores import Row, read_scores

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", ROOT / "docs" / "results.md"]
_BLOCK = re.compile(r"(<!-- table (\S+) -->).*?(<!-- end -->)", re.DOTALL)
_OF_THE_SCHEDULE = re.compile(
    r"@(weight-decay|\w+-normalize-before|lr|warmup-updates|anneal|both-ways|epochs|finish|average)"
    r"=[^@,]+"
)
Table = list[list[str]]


class Column(NamedTuple):
    heading: str
    test: str = "clean"
    figure: str = "bleu"


def _values(rows: Sequence[Row], system: str, column: Column) -> list[float]:
    own = (row for row in rows if (row["system"], row["test"]) == (system, column.test))
    return [float(row[column.figure]) for row in own if row[column.figure]]


def _cell(rows: Sequence[Row], system: str, column: Column, with_gain: bool = False) -> str:
    """The mean over seeds, their standard deviation, and the gain over the baseline."""
    if not (values := _values(rows, system, column)):
        return ""
    mean = statistics.mean(values)
    if column.figure in ("length_ratio", "copied"):
        return f"{mean:.0%}"
    if column.figure == "minutes":
        return f"{mean:.0f}"
    cell = f"{mean:.1f} ± {statistics.stdev(values):.1f}" if len(values) > 1 else f"{mean:.1f}"
    if with_gain and system != "baseline" and (plain := _values(rows, "baseline", column)):
        cell += f" ({mean - statistics.mean(plain):+.1f})"
    return cell


def of_corpus(corpus: str, columns: Sequence[Column], scores: Sequence[Row]) -> Table:
    """A row for each system that has the first column's score."""
    rows, (first, *others) = [row for row in scores if row["corpus"] == corpus], columns
    systems = dict.fromkeys(row["system"] for row in rows if row["test"] == first.test)
    return [["System", *(column.heading for column in columns)]] + [
        [f"`{x}`", _cell(rows, x, first, with_gain=True), *(_cell(rows, x, c) for c in others)]
        for x in systems
    ]


def tries(corpus: str, scores: Sequence[Row]) -> Table:
    """Those on the default schedule, without the settings that all of them have."""
    rows = [
        row | {"system": _OF_THE_SCHEDULE.sub("", row["system"])}
        for row in scores
        if "@anneal=true" in row["system"]
    ]
    columns = [Column("Validation", "valid"), Column("Length", "valid", "length_ratio")]
    return of_corpus(corpus, columns, rows)


def headline(scores: Sequence[Row]) -> Table:
    rows = [row for row in scores if row["corpus"] == "multi30k-10k"]
    published = {
        "baseline": "",
        "advaug": "+2.3 to +4.7",
        "sca": "+1.0",
        "simcut": "+3.1",
        "dense": "",
    }
    return [["Method", "BLEU", "Its paper's gain, on larger corpora"]] + [
        [f"`{system}`", _cell(rows, system, Column("BLEU"), with_gain=True), gain]
        for system, gain in published.items()
    ]


_LENGTH, _COPIED = Column("Length", figure="length_ratio"), Column("Copied", figure="copied")
_MINUTES = Column("Minutes", figure="minutes")
_FEW_PAIRS = [Column("chrF++", figure="chrf_plus"), Column("BLEU"), _LENGTH, _COPIED]
_COLUMNS = {
    "yoruba": [Column("chrF++", "valid", "chrf_plus"), Column("Length", "valid", "length_ratio")],
    "multi30k-10k": [
        *(Column("Clean"), Column("10% word noise", "word:0.1"), Column("15% typos", "typos:0.15")),
        _MINUTES,
    ],
    "multi30k-10k-cased": [
        *(Column("Clean"), Column("Misspelt", "misspell"), Column("15% typos", "typos")),
        *(Column("In capitals", "uppercase"), _LENGTH),
    ],
    "multi30k-1k-t5": [
        *(Column("Clean"), Column("Misspelt", "misspell")),
        *(Column("Online, tidied", "rocs-mt normalised"), Column("Online, raw", "rocs-mt raw")),
    ],
    "bribri-americasnlp": _FEW_PAIRS,
    "wixarika-americasnlp": _FEW_PAIRS,
}
TABLES: dict[str, Callable[[Sequence[Row]], Table]] = {
    "headline": headline,
    **{corpus: partial(tries, corpus) for corpus in ("multi30k-4k", "multi30k-4k-monolingual")},
    **{corpus: partial(of_corpus, corpus, columns) for corpus, columns in _COLUMNS.items()},
}


def with_tables(page: str, scores: Sequence[Row]) -> str:
    def filled(block: re.Match[str]) -> str:
        headings, *rows = TABLES[block[2]](scores)
        lines = [f"| {' | '.join(row)} |" for row in (headings, *rows)]
        lines.insert(1, "|---" * len(headings) + "|")
        return "\n".join([block[1], "", *lines, "", block[3]])

    return _BLOCK.sub(filled, page)


if __name__ == "__main__":
    for path in PAGES:
        path.write_text(with_tables(path.read_text("utf-8"), read_scores()), "utf-8")
