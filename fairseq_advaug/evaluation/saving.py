"""An evaluation's folder: the translations, the scores in every format, and the page."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from fairseq_advaug.common.outputs import OutputFolder
from fairseq_advaug.evaluation import tables
from fairseq_advaug.evaluation.figures import CHART_NAMES
from fairseq_advaug.evaluation.report import PAGE_NAME, page_files
from fairseq_advaug.evaluation.results import RESULTS_NAME, Results, Run

_SCORES = {
    "scores.csv": "csv",
    "scores.tex": "latex",
    "scores.md": "markdown",
    RESULTS_NAME: "json",
}


def scores_folder(folder: Path, flag: str = "--output") -> OutputFolder:
    patterns = [*_SCORES, "translations/[1-9]*-*.[1-9]*-*.txt"]
    return OutputFolder(folder, "evaluate", patterns, flag, RESULTS_NAME)


def page_folder(folder: Path, flag: str = "--output") -> OutputFolder:
    figures = [f"figures/{name}-[1-9]*.{kind}" for name in CHART_NAMES for kind in ("svg", "pdf")]
    # Results alone do not show that a page of ours was there before the ledgers.
    page = folder / PAGE_NAME
    is_ours = page.is_file() and b'<h2>Runs</h2>\n<ul class="note">' in page.read_bytes()
    record = RESULTS_NAME if is_ours else None
    return OutputFolder(folder, "report", [PAGE_NAME, *figures], flag, record)


def save_translations(folder: Path, runs: Sequence[Run]) -> None:
    """For runs that are yet to be scored."""
    _save(scores_folder(folder), _translation_files(runs), prune=False)


def save_folder(folder: Path, results: Results) -> None:
    """The files of systems that are no longer compared are removed."""
    files = {name: tables.RENDERERS[kind](results).encode() for name, kind in _SCORES.items()}
    _save(scores_folder(folder), files | _translation_files(results.runs))


def save_page(folder: Path, results: Results, title: str | None = None, sentences: int = 5) -> None:
    _save(page_folder(folder), page_files(results, title, sentences))


def _translation_files(runs: Sequence[Run]) -> dict[str, bytes]:
    files = {}
    for number, run in enumerate(runs, 1):
        for index, (test_set, lines) in enumerate(run.hypotheses.items(), 1):
            # The numbers keep names apart that differ only in what a file name cannot hold.
            name = re.sub(r"[^\w.=@+-]", "_", f"{number}-{run.system[:40]}.{index}-{test_set[:20]}")
            files[f"translations/{name}.txt"] = "".join(f"{line}\n" for line in lines).encode()
    return files


def _save(folder: OutputFolder, files: Mapping[str, bytes], prune: bool = True) -> None:
    with folder.update(prune) as new:
        for name, content in files.items():
            (new / name).parent.mkdir(exist_ok=True)
            (new / name).write_bytes(content)
