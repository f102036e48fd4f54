"""Rewrites the tables of scores in README.md and docs/results.md, from results/scores.csv."""

import re
import statistics
from collections.abc import Callable, Iterable, Sequence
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
_WIDE = (
    "@lr=2e-3@encoder-embed-dim=256@decoder-embed-dim=256"
    "@encoder-ffn-embed-dim=1024@decoder-ffn-embed-dim=1024"
)
_PUBLISHED_LAYERS = "@encoder-layers=4@decoder-layers=4"
_OF_THE_ROUNDS = re.compile(r", [\w ]*rounds?$")
Table = list[list[str]]
# The rows for 4,000 captions, with the gain that each one's paper reports on an IWSLT corpus.
_PUBLISHED = {
    "baseline": "",
    "mixup": "+0.5",
    "aut": "+1.2",
    "adv": "",
    "advaug": "+3.3",
    "advgen": "+1.9",
    "miyato": "",
    "sato": "+1.2",
    "swap": "-0.1",
    "drop": "+0.3",
    "blank": "+0.6",
    "smooth": "+0.7",
    "lm-sample": "+0.6",
    "sca": "+1.0",
    "simcut": "+3.1",
    "advaug-tuned": "",
    "sca-tuned": "",
    "recommended": "",
}
# For a corpus and a test in scores.csv: its name in a table, and the score that we aim at.
_BENCHMARKS = {
    ("phoenix", "clean"): ("PHOENIX-2014T", "24.5"),
    ("phoenix", "full stops"): ("PHOENIX-2014T, with full stops", "24.5"),
    ("chren", "clean"): ("ChrEn", "15.8"),
    ("multi30k-en-de", "clean"): ("Multi30k, English to German", "41.0"),
}
_HEADLINE = ("baseline", "advaug", "sca", "simcut", "advaug-tuned", "sca-tuned", "recommended")


class Column(NamedTuple):
    heading: str
    test: str = "clean"
    figure: str = "bleu"
    on_gpu: bool = False  # For minutes.


def _values(rows: Sequence[Row], system: str, column: Column) -> list[float]:
    own = (row for row in rows if (row["system"], row["test"]) == (system, column.test))
    return [float(row[column.figure]) for row in own if row[column.figure]]


def _minutes(rows: Sequence[Row], system: str, column: Column) -> str:
    """On the column's kind of device. Beside CPUs with bf16, one without it gets a dagger."""
    rows = [row for row in rows if row["hardware"].endswith("at once") == column.on_gpu]
    fast = [row for row in rows if "bf16" in row["hardware"]] or rows
    if not (minutes := _values(fast, system, column) or _values(rows, system, column)):
        return ""
    mark = "" if _values(fast, system, column) else "†"
    return f"{statistics.mean(minutes):.{int(column.on_gpu)}f}{mark}"


def _cell(rows: Sequence[Row], system: str, column: Column, with_gain: bool = False) -> str:
    """The mean over seeds, their standard deviation, and the gain over the baseline."""
    if not (values := _values(rows, system, column)):
        return ""
    mean = statistics.mean(values)
    if column.figure in ("length_ratio", "copied"):
        return f"{mean:.0%}"
    if column.figure == "minutes":
        return _minutes([row for row in rows if row["test"] == column.test], system, column)
    cell = f"{mean:.1f} ± {statistics.stdev(values):.1f}" if len(values) > 1 else f"{mean:.1f}"
    if with_gain and system != "baseline" and (plain := _values(rows, "baseline", column)):
        cell += f" ({round(mean - statistics.mean(plain), 1) + 0:+.1f})"  # The 0 turns -0.0 to 0.0.
    return cell


def of_corpus(corpus: str, columns: Sequence[Column], scores: Sequence[Row]) -> Table:
    """A row for each system that has the first column's score."""
    rows, (first, *others) = [row for row in scores if row["corpus"] == corpus], columns
    scored = dict.fromkeys(row["system"] for row in rows if row["test"] == first.test)
    systems = sorted(scored, key=lambda system: system != "baseline")
    return [["System", *(column.heading for column in columns)]] + [
        [f"`{x}`", _cell(rows, x, first, with_gain=True), *(_cell(rows, x, c) for c in others)]
        for x in systems
    ]


def of_languages(corpora: Iterable[str], columns: Sequence[Column], scores: Sequence[Row]) -> Table:
    """The rows of several corpora, each with its gain over its own baseline."""
    table = [["Language", "System", *(column.heading for column in columns)]]
    for corpus in corpora:
        table += [[corpus.title(), *row] for row in of_corpus(corpus, columns, scores)[1:]]
    return table


def with_and_without_text(scores: Sequence[Row]) -> Table:
    """On 4,000 captions, each system with text beside its method on the pairs alone."""
    alone = [row for row in scores if row["corpus"] == "multi30k-4k"]
    columns = [Column("With the text"), _LENGTH, _COPIED, *MINUTES]
    headings, *rows = of_corpus("multi30k-4k-monolingual", columns, scores)
    return [[headings[0], "Pairs alone", *headings[1:]]] + [
        [name, _cell(alone, _OF_THE_ROUNDS.sub("", name.strip("`")), columns[0]), *cells]
        for name, *cells in rows
    ]


def beside_published_scores(scores: Sequence[Row]) -> Table:
    """Those of the published test sets that have been scored."""
    table = [["Test set", "`baseline`", "`recommended`", "With swaps to the end", "Published"]]
    systems = ("baseline", "recommended", "recommended, swaps to the end")
    for (corpus, test), (name, published) in _BENCHMARKS.items():
        rows, column = [row for row in scores if row["corpus"] == corpus], Column(name, test)
        cells = [_cell(rows, x, column, with_gain=True) for x in systems]
        if any(cells):
            table.append([name, *cells, published])
    return table


def _short_name(system: str) -> str:
    """A try that has the schedule from its file names only what it changes, so it keeps that."""
    system = system.replace(_PUBLISHED_LAYERS, "").replace(_WIDE, ", wide")
    system = system.replace("@unswapped-finish=false", ", swaps to the end")
    return _OF_THE_SCHEDULE.sub("", system) if "@anneal=true" in system else system


def tries(corpus: str, scores: Sequence[Row]) -> Table:
    """Those on the default schedule, without the settings that all of them have."""
    rows = [
        row | {"system": _short_name(row["system"])}
        for row in scores
        if "@anneal=true" in row["system"] or "@average" not in row["system"]
    ]
    columns = [Column("Validation", "valid"), Column("Length", "valid", "length_ratio")]
    return of_corpus(corpus, columns, rows)


def tries_on_published_sets(scores: Sequence[Row]) -> Table:
    table = [["Corpus", "System", "Validation", "Length"]]
    for (corpus, test), (name, _) in _BENCHMARKS.items():
        table += [[name, *row] for row in tries(corpus, scores)[1:] if test == "clean"]
    return table


def beside_the_papers(
    systems: Iterable[str], columns: Sequence[Column], scores: Sequence[Row]
) -> Table:
    """Those of the systems that have been scored on 4,000 captions."""
    headings, *rows = of_corpus("multi30k-4k", columns, scores)
    scored = {row[0].strip("`"): row for row in rows}
    return [[*headings[:2], "Its paper's gain", *headings[2:]]] + [
        [*scored[x][:2], _PUBLISHED[x], *scored[x][2:]] for x in systems if x in scored
    ]


_LENGTH, _COPIED = Column("Length", figure="length_ratio"), Column("Copied", figure="copied")
MINUTES = [Column(f"{x} minutes", figure="minutes", on_gpu=x == "GPU") for x in ("CPU", "GPU")]
_FEW_PAIRS = [Column("chrF++", figure="chrf_plus"), Column("BLEU"), _LENGTH, _COPIED]
_NOISY = [Column("10% word noise", "word:0.1"), Column("15% typos", "typos:0.15")]
_ON_4000_CAPTIONS = [
    *(Column("Test 2016"), Column("Test 2017", "test2017"), *_NOISY, _LENGTH, _COPIED, *MINUTES)
]
_COLUMNS = {
    "multi30k-10k": [Column("Clean"), *_NOISY, MINUTES[0]],
    "multi30k-10k-cased": [
        *(Column("Clean"), Column("Misspelt", "misspell"), Column("15% typos", "typos")),
        *(Column("In capitals", "uppercase"), _LENGTH),
    ],
    "multi30k-1k": [Column("Clean"), Column("Misspelt", "misspell:0.11"), _LENGTH, MINUTES[0]],
    "multi30k-1k-t5": [
        *(Column("Clean"), Column("Misspelt", "misspell")),
        *(Column("Online, tidied", "rocs-mt normalised"), Column("Online, raw", "rocs-mt raw")),
    ],
    "bribri-americasnlp": _FEW_PAIRS,
    "wixarika-americasnlp": _FEW_PAIRS,
}
TABLES: dict[str, Callable[[Sequence[Row]], Table]] = {
    "headline": partial(beside_the_papers, _HEADLINE, [Column("BLEU"), *MINUTES]),
    "multi30k-4k": partial(beside_the_papers, _PUBLISHED, _ON_4000_CAPTIONS),
    "multi30k-4k-monolingual": with_and_without_text,
    "published": beside_published_scores,
    "held-out": partial(of_languages, ("bribri", "wixarika", "yoruba"), [*_FEW_PAIRS, *MINUTES]),
    **{f"{x}-tries": partial(tries, x) for x in ("multi30k-4k", "multi30k-4k-monolingual")},
    "published-tries": tries_on_published_sets,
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
