"""The test sets and the scores of docs/robustness.md, on the first 10,000 pairs of Multi30k."""

import argparse
import csv
import statistics
from dataclasses import replace
from pathlib import Path
from typing import Any

from copy_set import with_items
from grid import read_corpus
from low_resource import read_rows

from fairseq_advaug.common.lines import write_lines
from fairseq_advaug.evaluation import robustness
from fairseq_advaug.evaluation.evaluate import Evaluation, Options
from fairseq_advaug.evaluation.inputs import Entry, EvaluationSet
from fairseq_advaug.evaluation.scores import length_ratio
from fairseq_advaug.noise import typos

RESULTS = Path(__file__).parent / "results"
MISSPELT_SHARE, TYPOS_RATE = 0.1, 0.15
WITH_STAND_INS = "copy with stand-ins"
COPY_SETS = ("copy", WITH_STAND_INS)
Row = dict[str, Any]


def write_text(args: argparse.Namespace) -> None:
    """Real misspellings go into the test set alone, so that nothing can be tuned on them."""
    text = read_corpus(args.corpus)
    training = "\n".join(text["train.de"] + text["train.en"])
    for split in ("valid", "test"):
        lines = text[f"{split}.de"]
        kinds = {
            "typos": (typos.typos(typos.FIRST_EDITS, "qwertz", [], ""), TYPOS_RATE),
            "uppercase": (typos.KINDS["uppercase"], 1.0),
        }
        if split == "test":
            kind = typos.Kind(typos.WORD, [typos.misspellings(typos.read_table(args.misspellings))])
            list(kind.alter(lines, 0, 1, tally := typos.Tally()))
            kinds["misspell"] = kind, round(MISSPELT_SHARE * tally.units / tally.eligible, 2)
        for name, (kind, rate) in kinds.items():
            text[f"{split}.{name}.de"] = list(kind.alter(lines, rate, 1, tally := typos.Tally()))
            print(f"{split}, {name} at {rate}: {tally.changed / tally.units:.1%} of the words")
        pairs = with_items(list(zip(lines, text[f"{split}.en"], strict=True)), training)
        text[f"{split}.copy.de"], text[f"{split}.copy.en"] = map(list, zip(*pairs, strict=True))
    args.text.mkdir(parents=True, exist_ok=True)
    for name, lines in text.items():
        write_lines(args.text / name, lines)


def _rows(args: argparse.Namespace) -> list[Row]:
    stem = args.text / args.split
    noisy = {name: Path(f"{stem}.{name}.de") for name in ("misspell", "typos", "uppercase")}
    noisy = {name: path for name, path in noisy.items() if path.is_file()}
    clean = EvaluationSet("clean", Path(f"{stem}.de"), [Path(f"{stem}.en")], noisy)
    copy = EvaluationSet("copy", Path(f"{stem}.copy.de"), [Path(f"{stem}.copy.en")])
    mended = replace(copy, name=WITH_STAND_INS)
    return _scored(args, [clean, copy], False) + _scored(args, [mended], True)


def _scored(args: argparse.Namespace, sets: list[EvaluationSet], stand_ins: bool) -> list[Row]:
    entries = [Entry(args.system, model) for model in args.models]
    options = Options(metrics=["bleu", "chrf"], stand_ins=stand_ins)
    evaluation = Evaluation(args.data, entries, sets, options)
    evaluation.translate()
    results, rows = evaluation.score(), []
    for run in results.runs:
        for name, scores in run.scores.items():
            sources, outputs = results.sources[name], run.hypotheses[name]
            figures = {
                "bleu": scores.get(robustness.CASELESS, scores["bleu"]),
                "chrf": scores["chrf"],
                "length_ratio": length_ratio(outputs, results.references_of(name)[0]),
                "similarity": scores.get(robustness.SIMILARITY),
            }
            for key, first, step in (("copied", 0, 1), ("numbers", 0, 2), ("urls", 1, 2)):
                share = robustness.copied(sources[first::step], outputs[first::step], False)
                figures[key] = share if name in COPY_SETS else None
            rounded = {key: "" if x is None else round(x, 3) for key, x in figures.items()}
            rows.append({"system": args.system, "seed": run.seed, "test": name, **rounded})
    return rows


def score(args: argparse.Namespace) -> None:
    """The new rows replace those of the same system and seed."""
    rows = _rows(args)
    seeds = {(args.system, str(row["seed"])) for row in rows}
    earlier = read_rows(args.csv) if args.csv.is_file() else []
    with args.csv.open("w", encoding="utf-8", newline="") as stream:
        writer = csv.DictWriter(stream, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows([*(x for x in earlier if (x["system"], x["seed"]) not in seeds), *rows])


def print_table(args: argparse.Namespace) -> None:
    rows = read_rows(args.csv)
    tests = dict.fromkeys(row["test"] for row in rows)
    columns = [(name, "bleu") for name in tests if name not in COPY_SETS]
    columns += [(name, key) for name in COPY_SETS for key in ("numbers", "urls")]
    headings = [test if key == "bleu" else f"{test}: {key}, %" for test, key in columns]
    print("| System | Seeds |", " | ".join(headings), "|\n" + "|---" * (len(columns) + 2) + "|")
    for system in dict.fromkeys(row["system"] for row in rows):
        cells, seeds = [], {row["seed"] for row in rows if row["system"] == system}
        for test, key in columns:
            values = [float(x[key]) for x in rows if (x["system"], x["test"]) == (system, test)]
            spread = f" ± {statistics.stdev(values):.1f}" if len(values) > 1 else ""
            cells.append(f"{statistics.mean(values):.1f}{spread}" if values else "")
        print(f"| `{system}` | {len(seeds)} |", " | ".join(cells), "|")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    steps = parser.add_subparsers(required=True)
    text, scoring, table = map(steps.add_parser, ("text", "score", "table"))
    for step, work in ((text, write_text), (scoring, score), (table, print_table)):
        step.set_defaults(work=work)
        if step is not table:
            step.add_argument("text", type=Path, help="the folder of the benchmark's text")
        if step is not text:
            step.add_argument("--csv", type=Path, default=RESULTS / "robustness.csv")
    text.add_argument("--corpus", type=Path, required=True, help="as for grid.py")
    text.add_argument("--misspellings", type=Path, required=True, help="as for `noise misspell`")
    scoring.add_argument("system", help="its name in the results")
    scoring.add_argument("data", type=Path, help="its prepared folder")
    scoring.add_argument("models", type=Path, nargs="+", help="a checkpoint for each seed")
    scoring.add_argument("--split", choices=["test", "valid"], default="test")
    args = parser.parse_args()
    if getattr(args, "split", "test") != "test" and args.csv == RESULTS / "robustness.csv":
        parser.error("--split valid needs a --csv of its own, as the default holds test scores")
    args.work(args)


if __name__ == "__main__":
    main()
