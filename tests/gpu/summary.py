"""One table from the logs of the kit's trainings: summary.py train-METHOD.log..."""

import re
import sys
from pathlib import Path

COLUMNS = {
    "Updates": r"\| train \| epoch .*\| num_updates (\d+)",
    "Seconds of training": r"done training in ([\d.]+) seconds",
    "Best validation loss": r"\| valid \|.*\| (?:best_)?loss ([\d.]+)",
    "Test BLEU": r"^BLEU\S* = ([\d.]+)",
}


def row(log):
    text = log.read_text(encoding="utf-8")
    found = [re.findall(pattern, text, re.MULTILINE) for pattern in COLUMNS.values()]
    figures = [each[-1] for each in found] if all(found) else ["unfinished"] * len(found)
    paths = sorted(set(re.findall(r"the (?:en|de)coder runs on ([^,\n]+)", text)))
    return [log.stem.removeprefix("train-"), " and ".join(paths), *figures]


if __name__ == "__main__":
    header = ["Method", "Runs on", *COLUMNS]
    for cells in (header, ["---"] * len(header), *(row(Path(name)) for name in sys.argv[1:])):
        print(f"| {' | '.join(cells)} |")
