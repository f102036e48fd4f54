"""Turns a report of `compare` into rows of results/americasnlp.csv or results/mafand.csv."""

import argparse
import csv
import random
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sacrebleu import CHRF

from fairseq_advaug.augment.lexicon import Lexicon
from fairseq_advaug.common.lines import write_lines
from fairseq_advaug.evaluation.results import CLEAN, Results
from fairseq_advaug.evaluation.results import Run as ScoredRun
from fairseq_advaug.evaluation.scores import length_ratio
from fairseq_advaug.runner.store import load_json
from fairseq_advaug.text.alignment import lowercase_words

RESULTS = Path(__file__).parent / "results"
PUBLISHED = ("baseline2021", "helsinki", "sheffield")
_TYPOS = "typos:0.15"
_COLUMNS = [
    "system",
    "language",
    "seed",
    "chrf_plus",
    "precision",
    "bleu",
    "length_ratio",
    "source_words",
    "typos_chrf_plus",
    "valid_chrf_plus",
    "lenpen",
    "train_seconds",
    "commit",
    "setting",
]
Row = dict[str, Any]


def read_rows(path: Path) -> list[Row]:
    with path.open(encoding="utf-8", newline="") as stream:
        return list(csv.DictReader(stream))


def _scores(run: ScoredRun, results: Results) -> Row:
    lines, references = run.hypotheses[CLEAN], results.references
    is_in_source = [
        word in lowercase_words(source)
        for source, line in zip(results.sources[CLEAN], lines, strict=True)
        for word in lowercase_words(line)
    ]
    return {
        "system": run.system.partition("@")[0],
        "chrf_plus": run.scores[CLEAN]["chrf++"],
        # chrF++ without its recall, which a longer translation cannot raise.
        "precision": CHRF(word_order=2, beta=0).corpus_score(lines, references).score,
        "bleu": run.scores[CLEAN]["bleu"],
        "length_ratio": length_ratio(lines, references[0]),
        "source_words": sum(is_in_source) / len(is_in_source),
        "typos_chrf_plus": run.scores.get(_TYPOS, {}).get("chrf++"),
    }


def trained_rows(out: Path, results: Results) -> Iterator[Row]:
    standings = {(x["system"], x["seed"]): x for x in map(load_json, out.glob("*/valid.json"))}
    for run in results.runs:
        standing = standings[run.system, run.seed]
        yield _scores(run, results) | {
            "seed": run.seed,
            "valid_chrf_plus": standing["score"],
            "lenpen": standing["lenpen"],
            "train_seconds": round(standing["seconds"]),
            "setting": run.system,
        }


def padded(lines: list[str], like: list[str], training: list[str]) -> list[str]:
    """Each line goes on with random training text, until it is as long as its counterpart."""
    rng, words, longer = random.Random(1), " ".join(training).split(), []
    for line, other in zip(lines, like, strict=True):
        start = rng.randrange(len(words))
        filler = " ".join(words[start : start + len(other)])
        longer.append(f"{line} {filler}"[: max(len(line), len(other))])
    return longer


def untrained_rows(text: Path, results: Results, published: Path | None) -> Iterator[Row]:
    """The published outputs, and the controls that tell where a gain comes from."""
    langs = results.source_lang, results.target_lang
    training = [(text / f"train.{x}").read_text("utf-8").splitlines() for x in langs]
    first, *_, last = (runs[0].hypotheses[CLEAN] for runs in results.systems.values())
    controls = {
        "baseline, padded": padded(first, last, training[1]),
        "source": results.sources[CLEAN],
        "word list": list(map(Lexicon(*training).gloss, results.sources[CLEAN])),
    }
    with tempfile.TemporaryDirectory() as scratch:
        files = {name: Path(scratch, name) for name in controls}
        for name, lines in controls.items():
            write_lines(files[name], lines)
        files |= {x: published / f"{x}.{langs[1]}" for x in PUBLISHED} if published else {}
        words = ["fairseq-advaug", "evaluate", "--reference", text / f"test.{langs[1]}"]
        words += [word for name, path in files.items() for word in ("--hypotheses", name, path)]
        subprocess.run([*map(str, words), "--output", f"{scratch}/scores"], check=True)
        scored = Results.load(Path(scratch, "scores", "results.json"))
    return (_scores(run, results) for run in scored.runs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="of `compare`, with the corpus in its text/")
    parser.add_argument("--published", type=Path, help=f"holds {', '.join(PUBLISHED)}, as .LANG")
    parser.add_argument("--csv", type=Path, default=RESULTS / "americasnlp.csv")
    parser.add_argument("--commit", required=True, help="of the code that trained the runs")
    args = parser.parse_args()
    results = Results.load(args.out / "report-test" / "results.json")
    language = results.target_lang
    found = [
        *trained_rows(args.out, results),
        *untrained_rows(args.out / "text", results, args.published),
    ]
    rows = (
        [x for x in read_rows(args.csv) if x["language"] != language] if args.csv.exists() else []
    )
    for row in found:
        rounded = {key: round(x, 3) if isinstance(x, float) else x for key, x in row.items()}
        rows.append({**rounded, "language": language, "commit": args.commit})
    with args.csv.open("w", encoding="utf-8", newline="") as stream:
        writer = csv.DictWriter(stream, _COLUMNS, lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


if __name__ == "__main__":
    main()
