"""The report's figures, as data and then as files."""

import io
import re
import warnings
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from fairseq_advaug.evaluation.results import Results, mean_and_spread

_NUMBER = r"(\d+(?:\.\d*)?(?:e-?\d+)?)"
NOISY_SET = re.compile(rf"(.+):{_NUMBER}")  # word:0.1
SWEPT_SYSTEM = re.compile(rf"(.+)@([\w.-]+)={_NUMBER}")  # aut@alpha=0.4
# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ["#000000", "#D55E00", "#0072B2", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"]
_STYLE = {"text.parse_math": False, "pdf.fonttype": 42, "svg.fonttype": "none", "font.size": 9}

CHART_NAMES = ("noise", "updates", "time", "terms", "curriculum", "sweep")
Line = list[tuple[float, float, float | None]]  # x, y and the spread of y


@dataclass
class Chart:
    name: str  # Of its files, and one of CHART_NAMES.
    caption: str
    x_label: str
    y_label: str
    lines: dict[str, list[Line]] = field(default_factory=lambda: defaultdict(list))
    level: tuple[str, float] | None = None
    marked: bool = False


def charts(results: Results) -> list[Chart]:
    found = [*_noise(results), *_learning(results), *_terms(results)]
    found += [chart for name in results.clean_sets for chart in _sweeps(results, name)]
    return [chart for chart in found if any(line for ls in chart.lines.values() for line in ls)]


def _noise(results: Results) -> Iterator[Chart]:
    kinds: dict[str, dict[float, str]] = defaultdict(dict)
    for match in filter(None, map(NOISY_SET.fullmatch, results.sources)):
        kinds[match[1]].setdefault(0.0, results.origin_of(match[0]))
        kinds[match[1]][float(match[2])] = match[0]
    metric, label = results.main_metric, results.main_label
    for kind, sets in kinds.items():
        caption = f"{label} against noise: {kind}. Bars show the standard deviation over runs."
        chart = Chart("noise", caption, f"rate of noise ({kind})", label, marked=True)
        for system, runs in results.systems.items():
            line = [(rate, *mean_and_spread(runs, sets[rate], metric)) for rate in sorted(sets)]
            chart.lines[system].append(line)
        yield chart


def _learning(results: Results) -> Iterator[Chart]:
    for key, label in (("nll_loss", "validation loss (bits a token)"), ("bleu", "validation BLEU")):
        caption = f"{label[0].upper()}{label[1:]} against"
        by_updates = Chart("updates", f"{caption} updates, a line for each run.", "updates", label)
        by_time = Chart("time", f"{caption} wall time, without pre-training.", "minutes", label)
        for run in results.runs:
            wall = {row["num_updates"]: row.get("wall") for row in run.curves.get("train", [])}
            rows = [(r["num_updates"], r[key]) for r in run.curves.get("valid", []) if key in r]
            by_updates.lines[run.system].append([(x, y, None) for x, y in rows])
            timed = [(seconds / 60, y, None) for x, y in rows if (seconds := wall.get(x))]
            by_time.lines[run.system].append(list(timed))
        yield from (by_updates, by_time)


def _terms(results: Results) -> Iterator[Chart]:
    kept = Chart("curriculum", "Sentences that the curriculum keeps.", "updates", "share kept")
    for system, runs in results.systems.items():
        terms = Chart(
            "terms", f"Terms of {system}, before their weights.", "updates", "bits a token"
        )
        for run in runs:
            rows = run.curves.get("train", [])
            for key in dict.fromkeys(key for row in rows for key in row):
                line: Line = [(row["num_updates"], row[key], None) for row in rows if key in row]
                if key.endswith("_kept"):
                    kept.lines[system].append(line)
                elif key.endswith("_loss") and key != "nll_loss":
                    terms.lines[key.removesuffix("_loss")].append(line)
        if len(terms.lines) > 1:
            yield terms
    yield kept


def _sweeps(results: Results, test_set: str) -> Iterator[Chart]:
    metric, label = results.main_metric, results.main_label
    swept: dict[str, dict[str, Line]] = defaultdict(lambda: defaultdict(list))
    for match in filter(None, map(SWEPT_SYSTEM.fullmatch, results.systems)):
        score = mean_and_spread(results.systems[match[0]], test_set, metric)
        swept[match[2]][match[1]].append((float(match[3]), *score))
    baseline = results.baseline
    level = None if "@" in baseline else (baseline, results.mean(baseline, test_set, metric))
    where = f" on {test_set}" if len(results.clean_sets) > 1 else ""
    for setting, lines in swept.items():
        if len({point[0] for line in lines.values() for point in line}) == 1:
            continue  # One value is a setting, not a sweep.
        ordered = {name: [sorted(line, key=lambda point: point[0])] for name, line in lines.items()}
        caption = f"{label}{where} against {setting}."
        yield Chart("sweep", caption, setting, label, ordered, level, True)


def draw(chart: Chart, file_format: str) -> bytes:
    """As wide as one column of a paper."""
    import matplotlib
    from matplotlib.figure import Figure

    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing")  # A browser has fonts of its own.
        figure = Figure(figsize=(3.5, 2.6 + 0.18 * len(chart.lines)), layout="constrained")
        axes, handles = figure.subplots(), {}
        for index, (label, lines) in enumerate(chart.lines.items(), chart.level is not None):
            for line in filter(None, lines):
                xs, ys, spreads = zip(*line, strict=True)
                handles[label] = axes.errorbar(
                    *(xs, ys, None if None in spreads else spreads),
                    color=_COLOURS[index % len(_COLOURS)],
                    linestyle=["-", "--", ":"][index // len(_COLOURS) % 3],
                    marker="osD^vPX"[index % 7] if chart.marked or len(line) == 1 else None,
                    markersize=4,
                    linewidth=1.2,
                    capsize=2,
                )[0]
                if chart.marked and min(xs) > 0 and max(xs) > 20 * min(xs):
                    axes.set_xscale("log")
        if chart.level:
            handles[chart.level[0]] = axes.axhline(chart.level[1], color="grey", linestyle="--")
        axes.set(xlabel=chart.x_label, ylabel=chart.y_label)
        if axes.get_xscale() == "log":
            axes.xaxis.set_major_formatter("{x:g}")
        else:
            axes.locator_params("x", nbins=5)  # More labels would touch.
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
        legend = figure.legend(
            handles.values(), [""] * len(handles), loc="outside lower left", frameon=False
        )
        # Set afterwards, as matplotlib leaves out a label that starts with an underscore.
        for text, label in zip(legend.get_texts(), handles, strict=True):
            text.set_text(label)
        output = io.BytesIO()
        figure.savefig(output, format=file_format)
    return output.getvalue()
