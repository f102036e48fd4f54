"""Scores as rows: one for each run in a CSV, one for each system in a table."""

import csv
import io

from tabulate import tabulate

from fairseq_advaug.evaluation.results import METRICS, Results, mean_and_spread

HEADINGS = ["test set", "system", "runs", "BLEU", "gain", "p", "chrF", "tokenised BLEU"]
LEGEND = (
    "Mean ± standard deviation over runs. Gain is in BLEU, over the first system. p is the largest "
    "of the runs' p-values, each from a paired bootstrap against the first system's run."
)


def summary_rows(results: Results) -> list[list[str]]:
    rows = []
    for test_set in results.sources:
        baseline = mean_and_spread(results.systems[results.runs[0].system], test_set, "bleu")[0]
        for system, runs in results.systems.items():
            scores = [mean_and_spread(runs, test_set, metric) for metric in METRICS]
            cells = [f"{mean:.2f}" + ("" if sd is None else f" ± {sd:.2f}") for mean, sd in scores]
            comparison = ["", ""]
            if system != results.runs[0].system:
                p_value = max(run.scores[test_set]["p_value"] for run in runs)
                comparison = [f"{scores[0][0] - baseline:+.2f}", f"{p_value:.3f}"]
            rows.append([test_set, system, str(len(runs)), cells[0], *comparison, *cells[1:]])
    return rows


def as_table(results: Results) -> str:
    table = tabulate(summary_rows(results), HEADINGS, disable_numparse=True)
    signatures = [f"{METRICS[name]}: {text}" for name, text in results.signatures.items()]
    return "\n".join([table, "", LEGEND, results.search, *signatures, ""])


def _inert(text: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def as_csv(results: Results) -> str:
    output, numbers = io.StringIO(), [*METRICS, "p_value"]
    writer = csv.writer(output, lineterminator="\n")
    signatures = [f"{name}_signature" for name in results.signatures]
    writer.writerow(["system", "checkpoint", "seed", "test_set", *numbers, *signatures])
    for run in results.runs:
        for test_set, scores in run.scores.items():
            names = [_inert(run.system), _inert(run.checkpoint), run.seed, _inert(test_set)]
            values = [f"{scores[key]:.4f}" if key in scores else "" for key in numbers]
            writer.writerow([*names, *values, *results.signatures.values()])
    return output.getvalue()
