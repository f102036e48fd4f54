"""Scores as rows: one for each run in a CSV, one for each system in a table."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from tabulate import tabulate

from fairseq_advaug.evaluation import caveats, controls
from fairseq_advaug.evaluation.results import Results, Run, mean_and_spread, p_key
from fairseq_advaug.evaluation.significance import SIGNIFICANT


@dataclass(frozen=True)
class Grid:
    caption: str
    headings: list[str]
    rows: list[list[str]]

    def __str__(self) -> str:
        return tabulate(self.rows, self.headings, disable_numparse=True)


def _groups(results: Results) -> Iterator[tuple[str, str, list[Run]]]:
    return ((name, *system) for name in results.sources for system in results.systems.items())


def _score(runs: list[Run], test_set: str, metric: str) -> str:
    score, spread = mean_and_spread(runs, test_set, metric)
    return f"{score:.2f}" + ("" if spread is None else f" ± {spread:.2f}")


def _p_meaning(results: Results) -> str:
    if results.format_version < 3:
        return "the largest of the runs' p-values, from a test that ignores the choice of seeds"
    return "from a two-sided paired bootstrap over the test sentences and over each system's runs"


def summary(results: Results) -> Grid:
    rows, main, (label, *others) = [], results.main_metric, results.metrics.values()
    for test_set, system, runs in _groups(results):
        cells = [_score(runs, test_set, metric) for metric in results.metrics]
        gain = results.lead(system, results.baseline, test_set, main)
        p_value = results.p_value(system, test_set, main)
        comparison = [
            "" if system == results.baseline else f"{gain:+.2f}",
            "" if p_value is None else f"{p_value:.3f}",
        ]
        rows.append([test_set, system, str(len(runs)), cells[0], *comparison, *cells[1:]])
    caption = (
        f"Mean ± standard deviation over runs. Gain is in {label}, over the first system. "
        f"p is {_p_meaning(results)}."
    )
    return Grid(caption, ["test set", "system", "runs", label, "gain", "p", *others], rows)


def further_grids(results: Results) -> list[Grid]:
    """Those that have anything to show."""
    main, caption = results.main_metric, f"{results.main_label} under noise."
    if any(controls.CASELESS in scores for scores in results.runs[0].scores.values()):
        caption += " Where the noise changes only case, the score ignores case."
    has_noise = len(results.sources) > len(results.clean_sets)
    grids = [
        _p_values(results),
        _lengths_and_copies(results),
        *[_by_set(results, caption, controls.CASELESS, main)] * has_noise,
        _by_set(
            results,
            "How like its own clean translation each system stays under noise, from 0 to 100.",
            controls.SIMILARITY,
        ),
        _by_set(
            results,
            "The percentage of the source's numbers and URLs that the translation has too.",
            controls.COPIED_ITEMS,
        ),
    ]
    return [grid for grid in grids if grid.rows]


def _p_values(results: Results) -> Grid:
    rows = []
    for test_set, system, _ in _groups(results):
        values = [results.p_value(system, test_set, metric) for metric in results.metrics]
        if len(values) > 1 and None not in values:
            rows.append([test_set, system, *(f"{value:.3f}" for value in values)])
    headings = ["test set", "system", *(f"p of {label}" for label in results.metrics.values())]
    return Grid("The same test in every metric.", headings, rows)


def _lengths_and_copies(results: Results) -> Grid:
    rows = []
    for name, control in results.controls.items():
        for system in results.systems:
            ratio = results.mean(system, name, controls.LENGTH_RATIO)
            share = results.mean(system, name, controls.COPIED_WORDS)
            rows.append([name, system, f"{ratio:.2f}", f"{share:.1f}%"])
        share = control[controls.REFERENCES_COPIED_WORDS]
        rows.append([name, "the references", "1.00", f"{share:.1f}%"])
    caption = "Length in characters against the references', and words that the source has too."
    return Grid(caption, ["test set", "system", "length ratio", "copied words"], rows)


def _by_set(results: Results, caption: str, *keys: str) -> Grid:
    """A column for each test set that has one of the keys, of which the first is shown."""
    columns = {
        name: found[0]
        for name, scores in results.runs[0].scores.items()
        if (found := [key for key in keys if key in scores])
    }
    rows = [
        [system, *(f"{results.mean(system, *column):.1f}" for column in columns.items())]
        for system in results.systems
    ]
    return Grid(caption, ["system", *columns], rows if columns else [])


def set_notes(results: Results) -> Iterator[str]:
    """The size of each test set, and what leaving it untranslated would score."""
    for name in results.clean_sets:
        note = f"{name}: " if results.further_references else ""
        note += f"{caveats.counted(len(results.sentences_of(name)), 'test sentence')}, "
        note += f"{caveats.counted(len(results.references_of(name)), 'reference')}."
        if control := results.controls.get(name):
            scores = (f"{control[key]:.2f} {label}" for key, label in results.metrics.items())
            note += f" The untranslated source scores {', '.join(scores)}."
        yield note


def _notes(results: Results) -> list[str]:
    return [
        *set_notes(results),
        *caveats.data_notes(results),
        *(f"Warning: {warning}" for warning in caveats.warnings(results)),
        f"{results.search.capitalize()}.",
    ]


def signatures(results: Results) -> list[tuple[str, str]]:
    return [(results.metrics[name], text) for name, text in results.signatures.items() if text]


def as_table(results: Results) -> str:
    scores = summary(results)
    parts = [str(scores), "", scores.caption, *_notes(results)]
    parts += [*map(": ".join, signatures(results)), ""]
    for grid in further_grids(results):
        parts += [grid.caption, str(grid), ""]
    return "\n".join(parts)


def _paper_table(
    results: Results, style: str, escape: Callable[[str], str], marks: tuple[str, str, str]
) -> str:
    """One column for each metric. `marks` stand for ±, † and ↓ in this style."""
    rows, (plus_minus, higher, lower) = [], marks
    for test_set, system, runs in _groups(results):
        row = [escape(test_set), escape(system)]
        for metric in results.metrics:
            row.append(_score(runs, test_set, metric).replace("±", plus_minus))
            lead = results.lead(system, results.baseline, test_set, metric)
            differs = (results.p_value(system, test_set, metric) or 1) < SIGNIFICANT
            if differs and not caveats.is_ruled_out(results, test_set, system, lead):
                row[-1] += higher if lead > 0 else lower
        rows.append(row)
    labels = ["Test set", "System", *map(escape, results.metrics.values())]
    alignment = ["left", "left", *["right"] * len(results.metrics)]
    return tabulate(rows, labels, style, disable_numparse=True, colalign=alignment)


def _paper_notes(results: Results) -> list[str]:
    notes = ["Mean ± standard deviation over runs."] * (len(results.runs) > len(results.systems))
    if len(results.systems) > 1:
        notes.append(
            f"† is above the first system and ↓ below it, unless a warning rules that out. "
            f"Each needs a p under {SIGNIFICANT}, which is {_p_meaning(results)}."
        )
    return [*notes, *_notes(results)]


def _for_markdown(text: str) -> str:
    # Character references, since not every dialect lets a backslash escape these.
    text = re.sub(r"[<>&$~]", lambda match: f"&#{ord(match[0])};", " ".join(text.split()))
    return re.sub(r"[\\`*_\[\]|]", r"\\\g<0>", text)


def as_markdown(results: Results) -> str:
    table = _paper_table(results, "pipe", _for_markdown, ("±", "†", "↓"))
    notes = [*map(_for_markdown, _paper_notes(results))]
    notes += (f"{_for_markdown(label)}: `{text}`" for label, text in signatures(results))
    return "\n".join([table, "", *(f"- {note}" for note in notes), ""])


_LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    # After \\, these would be its options.
    **{character: f"{{{character}}}" for character in "[]*"},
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
    marks = r"$\pm$", r"\rlap{$^\dagger$}", r"\rlap{$^\downarrow$}"
    table = _paper_table(results, "latex_raw", _for_latex, marks)
    rules = iter([r"\toprule", r"\midrule", r"\bottomrule"])
    table = re.sub(r"(?m)^\\hline$", lambda _: next(rules), table)
    notes = [*_paper_notes(results), *map(": ".join, signatures(results))]
    notes = [f"% {' '.join(note.split())}" for note in notes]
    return "\n".join([r"% Needs \usepackage{booktabs}.", *notes, table, ""])


def _inert(text: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def as_csv(results: Results) -> str:
    columns = [key for name in results.metrics for key in (name, p_key(name), f"{name}_signature")]
    further = (key for scores in results.runs[0].scores.values() for key in scores)
    output, columns = io.StringIO(), list(dict.fromkeys([*columns, *further]))
    writer = csv.writer(output, lineterminator="\n")
    writer.writerow(["system", "checkpoint", "seed", "test_set", *columns])
    signatures = {f"{name}_signature": _inert(text) for name, text in results.signatures.items()}
    for run in results.runs:
        for test_set, scores in run.scores.items():
            names = [_inert(run.system), _inert(run.checkpoint), run.seed, _inert(test_set)]
            cells = {key: f"{value:.4f}" for key, value in scores.items()} | signatures
            writer.writerow([*names, *(cells.get(column, "") for column in columns)])
    return output.getvalue()


RENDERERS = {
    "table": as_table,
    "csv": as_csv,
    "json": Results.to_json,
    "latex": as_latex,
    "markdown": as_markdown,
}
