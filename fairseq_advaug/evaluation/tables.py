"""Scores as rows: one for each run in a CSV, one for each system in a table."""

import csv
import io
import re
from collections.abc import Callable, Iterator

from tabulate import tabulate

from fairseq_advaug.evaluation import robustness
from fairseq_advaug.evaluation.results import METRICS, Results, Run, mean_and_spread, p_key

SIGNIFICANT = 0.05
_P_MEANING = (
    "the largest of the runs' p-values, each from a paired bootstrap against the first system's run"
)


def _headings(labels: list[str]) -> list[str]:
    return ["test set", "system", "runs", labels[0], "gain", "p", *labels[1:]]


def _legend(label: str) -> str:
    return (
        f"Mean ± standard deviation over runs. Gain is in {label}, over the first system. "
        f"p is {_P_MEANING}."
    )


# For results that have the first release's metrics.
HEADINGS, LEGEND = _headings(list(METRICS.values())), _legend(METRICS["bleu"])


def headings(results: Results) -> list[str]:
    return _headings(list(results.metrics.values()))


def legend(results: Results) -> str:
    return _legend(results.metrics[results.main_metric])


def _groups(results: Results) -> Iterator[tuple[str, str, list[Run]]]:
    return ((name, *system) for name in results.sources for system in results.systems.items())


def _score(runs: list[Run], test_set: str, metric: str) -> str:
    mean, spread = mean_and_spread(runs, test_set, metric)
    return f"{mean:.2f}" + ("" if spread is None else f" ± {spread:.2f}")


def _p_value(runs: list[Run], test_set: str, metric: str) -> float | None:
    """None for the baseline, and in the first release's results for all but BLEU."""
    if p_key(metric) not in runs[0].scores[test_set]:
        return None
    return max(run.scores[test_set][p_key(metric)] for run in runs)


def summary_rows(results: Results) -> list[list[str]]:
    rows, main, baseline = [], results.main_metric, results.systems[results.runs[0].system]
    for test_set, system, runs in _groups(results):
        cells = [_score(runs, test_set, metric) for metric in results.metrics]
        comparison = ["", ""]
        if (p_value := _p_value(runs, test_set, main)) is not None:
            after, before = (mean_and_spread(each, test_set, main)[0] for each in (runs, baseline))
            comparison = [f"{after - before:+.2f}", f"{p_value:.3f}"]
        rows.append([test_set, system, str(len(runs)), cells[0], *comparison, *cells[1:]])
    return rows


def p_value_headings(results: Results) -> list[str]:
    return ["test set", "system", *(f"p of {label}" for label in results.metrics.values())]


def p_value_rows(results: Results) -> list[list[str]]:
    """Empty if the summary has all that there is."""
    rows = []
    for test_set, system, runs in _groups(results):
        values = [_p_value(runs, test_set, metric) for metric in results.metrics]
        if len(values) > 1 and None not in values:
            rows.append([test_set, system, *(f"{value:.3f}" for value in values)])
    return rows


def _signatures(results: Results) -> list[str]:
    return [f"{results.metrics[name]}: {text}" for name, text in results.signatures.items() if text]


def as_table(results: Results) -> str:
    parts = [tabulate(summary_rows(results), headings(results), disable_numparse=True), ""]
    if rows := p_value_rows(results):
        parts += [tabulate(rows, p_value_headings(results), disable_numparse=True), ""]
    parts += [legend(results), results.search, *_signatures(results), ""]
    for grid in robustness.grids(results):
        parts += [grid.caption, tabulate(grid.rows, grid.headings, disable_numparse=True), ""]
    return "\n".join(parts)


def _paper_table(
    results: Results, style: str, escape: Callable[[str], str], marks: tuple[str, str]
) -> str:
    """One column for each metric. `marks` stand for ± and for significance in this style."""
    rows = []
    for test_set, system, runs in _groups(results):
        row = [escape(test_set), escape(system)]
        for metric in results.metrics:
            is_significant = (_p_value(runs, test_set, metric) or 1) < SIGNIFICANT
            score = _score(runs, test_set, metric).replace("±", marks[0])
            row.append(score + marks[1] * is_significant)
        rows.append(row)
    labels = ["Test set", "System", *map(escape, results.metrics.values())]
    alignment = ["left", "left", *["right"] * len(results.metrics)]
    return tabulate(rows, labels, style, disable_numparse=True, colalign=alignment)


def _paper_notes(results: Results) -> list[str]:
    notes = ["Mean ± standard deviation over runs."] * (len(results.runs) > len(results.systems))
    if len(results.systems) > 1:
        notes.append(f"† marks p < {SIGNIFICANT}, where p is {_P_MEANING}.")
    return [*notes, f"{results.search.capitalize()}.", *_signatures(results)]


def _for_markdown(text: str) -> str:
    # Character references, since not every dialect lets a backslash escape these.
    text = re.sub(r"[<>&$~]", lambda match: f"&#{ord(match[0])};", " ".join(text.split()))
    return re.sub(r"[\\`*_\[\]|]", r"\\\g<0>", text)


def as_markdown(results: Results) -> str:
    table = _paper_table(results, "pipe", _for_markdown, ("±", "†"))
    notes = [re.sub(r"(?<=: )[^`\s]+$", r"`\g<0>`", note) for note in _paper_notes(results)]
    return "\n".join([table, "", *(f"- {note}" for note in notes), ""])


_LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{
        character: f"{{{character}}}" for character in "[]*"
    },  # After \\, they would be its options.
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
}


def _for_latex(text: str) -> str:
    return " ".join(text.split()).translate(str.maketrans(_LATEX))


def as_latex(results: Results) -> str:
    """A tabular for the package booktabs, with its notes as comments."""
    table = _paper_table(results, "latex_raw", _for_latex, (r"$\pm$", r"\rlap{$^\dagger$}"))
    rules = iter([r"\toprule", r"\midrule", r"\bottomrule"])
    table = re.sub(r"(?m)^\\hline$", lambda _: next(rules), table)
    notes = [f"% {' '.join(note.split())}" for note in _paper_notes(results)]
    return "\n".join([r"% Needs \usepackage{booktabs}.", *notes, table, ""])


def _inert(text: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def _csv_columns(results: Results) -> list[str]:
    """Scripts may count columns, so the first release's come first."""
    usual = [*METRICS, p_key("bleu"), *(f"{name}_signature" for name in METRICS)]
    own = [key for name in results.metrics for key in (name, p_key(name), f"{name}_signature")]
    own.sort(key=lambda key: usual.index(key) if key in usual else len(usual))
    further = {key for scores in results.runs[0].scores.values() for key in scores} - set(own)
    return own + [key for key in robustness.KEYS if key in further]


def as_csv(results: Results) -> str:
    output, columns = io.StringIO(), _csv_columns(results)
    writer = csv.writer(output, lineterminator="\n")
    writer.writerow(["system", "checkpoint", "seed", "test_set", *columns])
    signatures = {f"{name}_signature": _inert(text) for name, text in results.signatures.items()}
    for run in results.runs:
        for test_set, scores in run.scores.items():
            names = [_inert(run.system), _inert(run.checkpoint), run.seed, _inert(test_set)]
            cells = {key: f"{value:.4f}" for key, value in scores.items()} | signatures
            writer.writerow([*names, *(cells.get(column, "") for column in columns)])
    return output.getvalue()
