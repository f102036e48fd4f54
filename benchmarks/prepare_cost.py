"""The share of `prepare`'s time that its checks take, on a corpus and on that ten times over."""

import argparse
import tempfile
import time
from itertools import islice
from pathlib import Path

from fairseq_advaug.common.lines import read_lines, write_lines
from fairseq_advaug.corpus.checks import inspect
from fairseq_advaug.corpus.findings import Screening
from fairseq_advaug.corpus.prepare import prepare
from fairseq_advaug.corpus.record import Settings
from fairseq_advaug.readers import find_text
from fairseq_advaug.readers.base import FileOptions


def seconds(prefix: Path, settings: Settings) -> tuple[float, float]:
    """Of the checks, and of all the rest."""
    text = find_text(str(prefix), "--trainpref", settings.langs, FileOptions())
    print(f"{text.size:,} pairs: ", end="")  # Counting them is no part of the checks.
    start = time.process_time()
    inspect({"train": text}, Screening()).save(findings := prefix.with_name("findings.json"))
    checked = time.process_time()
    prepare(settings, prefix.with_name("data"), str(prefix), screening=Screening(findings=findings))
    return checked - start, time.process_time() - checked


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefix", help="the text is in PREFIX.LANG")
    parser.add_argument("langs", nargs=2)
    parser.add_argument("--pairs", type=int, default=10_000)
    args = parser.parse_args()
    for times in (1, 10):
        with tempfile.TemporaryDirectory() as scratch:
            for lang in args.langs:
                lines = list(islice(read_lines(Path(f"{args.prefix}.{lang}")), args.pairs))
                write_lines(Path(scratch, f"train.{lang}"), lines * times)
            checks, rest = seconds(Path(scratch, "train"), Settings(*args.langs))
        print(f"checks {checks:.1f} s, the rest {rest:.1f} s, added {checks / rest:.0%}")


if __name__ == "__main__":
    main()
