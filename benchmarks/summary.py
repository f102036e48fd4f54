"""Rewrite the tables and figures of the README and the pages of results, from results/."""

import re
from collections.abc import Iterable
from pathlib import Path
from statistics import mean, stdev

import systems
from low_resource import RESULTS, read_rows
from runs import Row
from significance import length_ratio, p_value, precision
from standings import Standings

from fairseq_advaug.evaluation.figures import Chart, Line, draw
from fairseq_advaug.evaluation.results import CLEAN

ROOT = Path(__file__).parent.parent
PAGES = (ROOT / "README.md", ROOT / "docs" / "results.md", ROOT / "docs" / "multi30k.md")
_SETS = {CLEAN: "Clean", "word:0.1": "10% word noise", "typos:0.15": "15% typos"}


def _markdown(header: list[str], rows: list[list[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def _bleus(seeds: list[Row], test_set: str) -> list[float]:
    return [run["test"][test_set]["bleu"] for run in seeds]


def _with_spread(values: list[float]) -> str:
    return f"{mean(values):.1f}" + (f" ± {stdev(values):.1f}" if len(values) > 1 else "")


def _stored(name: str, **wanted: str) -> list[Row]:
    return [row for row in read_rows(RESULTS / f"{name}.csv") if wanted.items() <= row.items()]


def _numbers(rows: list[Row], column: str) -> list[float]:
    return [float(row[column]) for row in rows if row[column]]


def _of_language(name: str, language: str) -> str:
    """Each system of one of low_resource.py's files."""
    table = []
    for system in dict.fromkeys(row["system"] for row in _stored(name, language=language)):
        rows = _stored(name, language=language, system=system)
        typos, seconds = _numbers(rows, "typos_chrf_plus"), _numbers(rows, "train_seconds")
        table.append(
            [
                f"`{system}`",
                _with_spread(_numbers(rows, "chrf_plus")),
                *(f"{mean(_numbers(rows, column)):.1f}" for column in ("precision", "bleu")),
                *(f"{mean(_numbers(rows, x)):.0%}" for x in ("length_ratio", "source_words")),
                f"{mean(typos):.1f}" if typos else "",
                f"{mean(seconds) / 60:.0f}" if seconds else "",
            ]
        )
    header = ["System", "chrF++", "Precision", "BLEU", "Length", "Copied", "With typos", "Minutes"]
    return _markdown(header, table)


def _learning_curve(run: Row) -> Line:
    losses = [loss for stage in run["valid_nll"] for loss in stage]
    ceiling = min(losses) + 0.8  # The first epochs would flatten the rest.
    return [(epoch, loss, None) for epoch, loss in enumerate(losses, 1) if loss < ceiling]


class Summary:
    def __init__(self, standings: Standings) -> None:
        self.standings = standings
        experiments = standings.experiments
        self.seeds = {name: found for name in experiments if (found := standings.seeds(name))}
        self.main_systems = [name for name in self.seeds if experiments[name].seeds > 1]
        self.baseline = self.seeds["baseline"]

    def cost(self, run: Row) -> float:
        """Wall time, over that of a plain run of stock fairseq on the same machine."""
        return run["train_seconds"] / (run["stock_epoch_seconds"] * systems.STOCK_EPOCHS)

    def gain(self, system: str, test_set: str) -> str:
        ours, theirs = (_bleus(seeds, test_set) for seeds in (self.seeds[system], self.baseline))
        return f"{mean(ours) - mean(theirs):+.1f}".replace("-0.0", "+0.0")

    def _scores(self, system: str, test_sets: Iterable[str]) -> list[str]:
        return [
            _with_spread(_bleus(self.seeds[system], each))
            + (f" ({self.gain(system, each)})" if system != "baseline" else "")
            for each in test_sets
        ]

    def _overview(self, names: Iterable[str]) -> str:
        rows = [
            [
                f"`{name}`",
                str(len(self.standings.tried(name))),
                str(len(self.seeds[name])),
                *self._scores(name, _SETS),
                f"{mean(map(self.cost, self.seeds[name])):.1f} ×",
            ]
            for name in names
        ]
        return _markdown(["System", "Settings", "Seeds", *_SETS.values(), "Time"], rows)

    def headline(self) -> str:
        return self._overview(self.main_systems)

    def corpora(self) -> str:
        def row(
            text: str, metric: str, preset: str, before: list[float], after: list[float]
        ) -> list[str]:
            gain = f"{mean(after) - mean(before):+.1f}"
            return [
                text,
                metric,
                _with_spread(before),
                f"`{preset}`",
                f"{_with_spread(after)} ({gain})",
            ]

        def scores(name: str, column: str, *systems: str, **wanted: str) -> list[list[float]]:
            return [_numbers(_stored(name, system=x, **wanted), column) for x in systems]

        both = "baseline", "recommended"
        rows = [
            row(
                f"Spanish to {name}",
                "chrF++",
                "sparse",
                *scores("americasnlp", "chrf_plus", *both, language=code),
            )
            for name, code in (("Bribri, 7,508 pairs", "bzd"), ("Wixarika, 8,966 pairs", "hch"))
        ]
        captions = "German captions to English, 10,000 pairs"
        yoruba = scores("mafand", "chrf_plus", "baseline", "sparse")
        rows += [
            row("English news to Yoruba, 1,390 pairs", "chrF++", "sparse", *yoruba),
            row(captions, "tokenised BLEU", "dense", *(_bleus(self.seeds[x], CLEAN) for x in both)),
            row(
                "The same, with capitals and 15% typos",
                "sacreBLEU",
                "robust",
                *scores("robustness", "bleu", "baseline", "robust", test="typos"),
            ),
        ]
        return _markdown(["Corpus", "Metric", "Baseline", "Method", "Its score"], rows)

    def bribri(self) -> str:
        return _of_language("americasnlp", "bzd")

    def wixarika(self) -> str:
        return _of_language("americasnlp", "hch")

    def yoruba(self) -> str:
        return _of_language("mafand", "yor")

    def ablations(self) -> str:
        return self._overview(name for name in self.seeds if name not in self.main_systems)

    def noise(self) -> str:
        noise = [name for name in self.baseline[0]["test"] if name.startswith("word:")]
        sets = {name: f"{float(name.partition(':')[2]):.0%}" for name in noise}
        rows = [[f"`{name}`", *self._scores(name, sets)] for name in self.main_systems]
        return _markdown(["Word noise", *sets.values()], rows)

    def causes(self) -> str:
        def row(seeds: list[Row]) -> list[str]:
            counts = [run["test"][CLEAN]["blocks"] for run in seeds]
            return [
                f"{mean(map(length_ratio, counts)):.1%}",
                f"{mean(map(precision, counts)):.1f}",
                *(
                    f"{mean(_bleus(seeds, each)) / mean(_bleus(seeds, CLEAN)):.1%}"
                    for each in noisy
                ),
            ]

        noisy = {name: f"Kept under {label}" for name, label in _SETS.items() if name != CLEAN}
        header = ["System", "Length", "BLEU without brevity penalty", *noisy.values()]
        return _markdown(header, [[f"`{name}`", *row(seeds)] for name, seeds in self.seeds.items()])

    def significance(self) -> str:
        def cell(seeds: list[Row], test_set: str) -> str:
            sides = ([run["test"][test_set]["blocks"] for run in s] for s in (self.baseline, seeds))
            return f"{p_value(*sides):.3f}"

        rows = [
            [f"`{name}`", *(cell(seeds, each) for each in _SETS)]
            for name, seeds in self.seeds.items()
            if name != "baseline"
        ]
        return _markdown(["p, against `baseline`", *_SETS.values()], rows)

    def tuning(self) -> str:
        rows = []
        for name in self.seeds:
            for method, run in self.standings.tried(name).items():
                losses = run["valid_nll"][-1]
                bold = "**" if method == self.standings.chosen(name) else ""
                rows.append(
                    [
                        f"`{name}`",
                        f"`{method.replace(systems.COMMON, '')}`",
                        f"{bold}{run['valid_bleu']:.1f}{bold}",
                        f"{min(losses):.2f}",
                        f"{losses[-1]:.2f}",
                        " + ".join(str(len(stage)) for stage in run["valid_nll"]),
                        f"{self.cost(run):.1f} ×",
                    ]
                )
        header = ["System", "Setting", "BLEU", "Best loss", "Last loss", "Epochs", "Time"]
        return _markdown(header, rows)

    def with_tables(self, page: str) -> str:
        """Fills what stands between `<!-- table NAME -->` and `<!-- end -->`, by method NAME."""
        return re.sub(
            r"(<!-- table (\w+) -->\n).*?(<!-- end -->)",
            lambda match: f"{match[1]}\n{getattr(self, match[2])()}\n{match[3]}",
            page,
            flags=re.DOTALL,
        )

    def charts(self) -> list[Chart]:
        by_time = Chart("time", "", "wall time over stock's", "validation BLEU", marked=True)
        by_epoch = Chart("overfitting", "", "epochs, over all stages", "validation loss (bits)")
        for name in self.main_systems:
            for run in self.standings.tried(name).values():
                by_time.lines[name].append([(self.cost(run), run["valid_bleu"], None)])
            by_epoch.lines[name].append(_learning_curve(self.seeds[name][0]))
        if control := self.standings.runs.get((systems.EQUAL_DROPOUT, 1)):
            by_epoch.lines["baseline, with the methods' dropout"].append(_learning_curve(control))
        return [by_time, by_epoch]


def main() -> None:
    summary = Summary(Standings(Path(__file__).parent / "results"))
    summary.standings.write()
    for page in PAGES:
        page.write_text(summary.with_tables(page.read_text(encoding="utf-8")), encoding="utf-8")
    for chart in summary.charts():
        (ROOT / "docs" / f"multi30k-{chart.name}.svg").write_bytes(draw(chart, "svg"))


if __name__ == "__main__":
    main()
