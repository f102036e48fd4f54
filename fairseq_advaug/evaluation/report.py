"""One self-contained HTML page, and its figures as PDF and SVG files."""

import base64
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import jinja2
from sacrebleu import CHRF

from fairseq_advaug.evaluation import caveats, figures, tables
from fairseq_advaug.evaluation.results import Results, Run

PAGE_NAME = "report.html"


@dataclass(frozen=True)
class Difference:
    line: int
    gain: float  # In sentence-level chrF.
    texts: list[tuple[str, str, str]]  # Label, language and sentence.


def largest_differences(
    results: Results, run: Run, count: int, test_set: str
) -> dict[str, list[Difference]]:
    """Losses get as much room as gains."""
    baseline = results.runs[0]
    chrf = CHRF(lowercase=any("case:lc" in text for text in results.signatures.values()))
    differences = []
    for index, source in enumerate(results.sources[test_set]):
        references = [lines[index] for lines in results.references_of(test_set) if lines[index]]
        before, after = (each.hypotheses[test_set][index] for each in (baseline, run))
        if before == after or not references:
            continue
        scores = [chrf.sentence_score(text, references).score for text in (before, after)]
        targets = [("reference", references[0]), (baseline.system, before), (run.system, after)]
        texts = [("source", results.source_lang, source)] if source else []
        texts += [(label, results.target_lang, text) for label, text in targets]
        differences.append(Difference(index + 1, scores[1] - scores[0], texts))
    differences.sort(key=lambda difference: -abs(difference.gain))
    return {
        "better": [each for each in differences if each.gain > 0][:count],
        "worse": [each for each in differences if each.gain < 0][:count],
    }


def page_files(results: Results, title: str | None, count: int) -> dict[str, bytes]:
    """By their names. The page quotes `count` sentences of each kind."""
    files, shown, numbers = dict[str, bytes](), [], Counter[str]()
    for chart in figures.charts(results):
        numbers[chart.name] += 1
        name, svg = f"{chart.name}-{numbers[chart.name]}", figures.draw(chart, "svg")
        files |= {f"figures/{name}.svg": svg, f"figures/{name}.pdf": figures.draw(chart, "pdf")}
        shown.append((name, chart.caption, base64.b64encode(svg).decode()))
    first_runs = [runs[0] for runs in results.systems.values()]
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    page = templates.get_template(PAGE_NAME).render(
        title=title or f"{results.source_lang} to {results.target_lang}: systems compared",
        results=results,
        tables=tables,
        caveats=caveats,
        figures=shown,
        has_curves=any(run.curves for run in results.runs),
        differences=[
            (test_set, run, largest_differences(results, run, count, test_set))
            for test_set in results.clean_sets
            for run in first_runs[1:]
        ],
    )
    return {**files, PAGE_NAME: page.encode()}
