"""The files of an evaluation's folder: the translations, and the scores in every format."""

import re
from pathlib import Path

from fairseq_advaug.common.files import write_whole
from fairseq_advaug.evaluation import tables
from fairseq_advaug.evaluation.results import Results, Run

FORMATS = {
    "table": tables.as_table,
    "csv": tables.as_csv,
    "json": Results.to_json,
    "latex": tables.as_latex,
    "markdown": tables.as_markdown,
}
_FILES = {
    "csv": "scores.csv",
    "latex": "scores.tex",
    "markdown": "scores.md",
    "json": "results.json",
}


def save_scores(folder: Path, results: Results) -> None:
    for kind, name in _FILES.items():
        write_whole(folder / name, FORMATS[kind](results).encode())


def save_translation(folder: Path, number: int, run: Run, test_set: str) -> None:
    # The numbers keep names apart that differ only in what a file name cannot hold.
    index = list(run.hypotheses).index(test_set) + 1
    name = re.sub(r"[^\w.=@+-]", "_", f"{number}-{run.system[:40]}.{index}-{test_set[:20]}")
    text = "".join(f"{line}\n" for line in run.hypotheses[test_set])
    write_whole(folder / "translations" / f"{name}.txt", text.encode())
