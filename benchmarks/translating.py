"""What `translate` loses with a given model, and what its export costs.

    python benchmarks/translating.py BUNDLE SOURCE REFERENCE [--checks CHECK...] [--earlier FILE]

The random items are synthetic. They are made and looked for here, without the package's patterns.
"""

import argparse
import itertools
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from sacrebleu import BLEU

import fairseq_advaug

ITEM_LINES, TIMED_LINES = 500, 2000
COMMAND = [sys.executable, "-m", "fairseq_advaug.cli"]


def lines_of(path: Path) -> list[str]:
    return [" ".join(line.split()) for line in path.read_text("utf-8").rstrip("\n").split("\n")]


def bleu(translations: list[str], references: list[str]) -> float:
    return BLEU().corpus_score(translations, [references]).score


def ordinary(args: argparse.Namespace) -> None:
    """Against another release. A plain line is one sentence, without digits, quotes or brackets."""
    ours = args.model.translate(args.sources)
    print(f"{len(ours)} lines: {bleu(ours, args.references):.2f} BLEU")
    if args.earlier:
        theirs = lines_of(args.earlier)
        rows = zip(args.sources, ours, theirs, strict=True)
        plain = [(a, b) for line, a, b in rows if re.fullmatch(r"([^\W\d]|[ ,;:'-])+[.?!]?", line)]
        same = sum(a == b for a, b in plain)
        cut = sum(a != b and a.split()[:20] == b.split()[:20] for a, b in plain)
        print(f"  earlier: {bleu(theirs, args.references):.2f} BLEU")
        print(f"  of {len(plain)} plain lines, {same} are equal, and {cut} more for 20 words")


def random_item(rng: random.Random) -> list[str]:
    """One item, or two tags."""
    word = "".join(rng.choices("abcdefghijklmnopqrstuvwxyz", k=rng.randint(4, 8)))
    number, cents = rng.randrange(10, 10 ** rng.randint(2, 5)), rng.randrange(10, 100)
    return rng.choice(
        [
            [f"{number}"],
            [f"-{number}"],
            [f"{number},{cents}"],
            [f"{number}.{cents}"],
            [f"{cents}%"],
            [f"https://{word}.org/{word[::-1]}?id={number}"],
            [f"{word}@{word[::-1]}.com"],
            [f"{{{word}}}"],
            [rng.choice(["%d", "%s", "%1$s"])],
            ["<b>", "</b>"],
        ]
    )


def pattern_of(item: str) -> str:
    """The target may have another decimal mark, but no digit more or less."""
    if re.fullmatch(r"[\d.,%-]+", item):
        return r"(?<![\d-])(?<!\d[.,])" + re.sub("[.,]", "[.,]", item) + r"(?![.,]?\d)"
    return re.escape(item)


def items(args: argparse.Namespace) -> None:
    """One to three at random places of each line. The rest is scored without them."""
    rng, lines, wanted = random.Random(1), [], []
    pairs = [pair for pair in zip(args.sources, args.references, strict=True) if pair[0]]
    sources, references = zip(*itertools.islice(itertools.cycle(pairs), ITEM_LINES), strict=True)
    for source in sources:
        words, own = source.split(), [random_item(rng) for _ in range(rng.randint(1, 3))]
        for item in own:
            place = rng.randrange(len(words))
            words[place] = (
                words[place].join(item) if len(item) == 2 else f"{item[0]} {words[place]}"
            )
        lines.append(" ".join(words))
        wanted.append([*itertools.chain(*own)])
    arrived, rests = 0, []
    for translation, own in zip(args.model.translate(lines), wanted, strict=True):
        for item in sorted(own, key=len, reverse=True):
            translation, count = re.subn(pattern_of(item), "", translation, count=1)
            arrived += count
        rests.append(translation)
    print(f"{arrived} of {sum(map(len, wanted))} items in {len(lines)} lines arrived")
    clean = bleu(args.model.translate(sources), list(references))
    print(
        f"  the text around them: {bleu(rests, list(references)):.2f} BLEU, and {clean:.2f} alone"
    )


def sentences(args: argparse.Namespace) -> None:
    """Of the lines that end like a sentence, since nothing could find the end of the others."""
    kept = [i for i, line in enumerate(args.sources) if re.search(r"[.?!…。।]\W?$", line)]
    apart = args.model.translate([args.sources[i] for i in kept])
    sides = [[each[i] for i in kept] for each in (args.sources, args.references)]
    for count in range(2, 6):
        starts = range(0, len(kept), count)
        sources, references, joined = (
            [" ".join(side[start : start + count]) for start in starts] for side in (*sides, apart)
        )
        together = bleu(args.model.translate(sources), references)
        print(f"{count} on a line: {together:.2f} BLEU, and {bleu(joined, references):.2f} apart")


def timed(command: list, text: str) -> tuple[float, float, list[str]]:
    """The seconds of a whole command, its peak of memory in MB, and its output."""
    with tempfile.TemporaryFile() as source:
        source.write(text.encode())
        source.seek(0)
        start = time.perf_counter()
        streams = {"stdin": source, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with subprocess.Popen([*command, "--cpu"], **streams) as process:
            output = process.stdout.read().decode().splitlines()
            _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return time.perf_counter() - start, usage.ru_maxrss / 1024, output


def speed(args: argparse.Namespace) -> None:
    sources, references = args.sources[:TIMED_LINES], args.references[:TIMED_LINES]
    outputs = []
    for name, command in (
        ("the bundle, fp32", [*COMMAND, "translate", args.bundle]),
        ("its export, int8", [*COMMAND, "translate", args.export]),
        ("the export's script", [args.python, args.export / "translate.py"]),
    ):
        first = timed(command, sources[0])[0]
        seconds, memory, output = timed(command, "\n".join(sources))
        outputs.append(output)
        print(
            f"{name}: one line in {first:.2f} s; {len(output)} in {seconds:.1f} s and "
            f"{memory:.0f} MB, with {bleu(output, references):.2f} BLEU"
        )
    print(f"the script's output is the package's: {outputs[1] == outputs[2]}")


def scaling(args: argparse.Namespace) -> None:
    """Each sentence gets another line's first word, so that none is repeated."""
    rng = random.Random(1)
    starts = sorted({word for line in args.sources for word in line.split() if word.istitle()})
    lines = [f"{rng.choice(starts)} {rng.choice(args.sources)}" for _ in range(5 * TIMED_LINES)]
    command = [args.python, args.export / "translate.py", "--beam=1"]
    for name, join in (
        ("lines", "\n".join),
        ("sentences on one line", " ".join),
        ("sentences on one line, without punctuation", lambda x: re.sub("[.,?!]", "", " ".join(x))),
    ):
        for count in (len(lines) // 10, len(lines)):
            seconds, memory, _ = timed(command, join(lines[:count]))
            print(f"{count} {name}: {seconds:.1f} s, {memory:.0f} MB")


CHECKS = {check.__name__: check for check in (ordinary, items, sentences, speed, scaling)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("bundle", "source", "reference"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--checks", nargs="+", choices=CHECKS, default=list(CHECKS)[:3])
    parser.add_argument("--earlier", type=Path, help="another release's translations of the source")
    parser.add_argument("--int8", action="store_true", help="check the export, which is quicker")
    parser.add_argument("--python", default=sys.executable, help="for the export's script")
    args = parser.parse_args()
    args.sources, args.references = lines_of(args.source), lines_of(args.reference)
    with tempfile.TemporaryDirectory() as scratch:
        args.export = Path(scratch) / "export"
        if args.int8 or {"speed", "scaling"} & set(args.checks):
            flags = ["--format=ctranslate2", "--quantization=int8", "--output", args.export]
            subprocess.run([*COMMAND, "export", args.bundle, *flags], check=True)
        if set(args.checks) - {"speed", "scaling"}:
            args.model = fairseq_advaug.load(args.export if args.int8 else args.bundle, cpu=True)
        for name in args.checks:
            CHECKS[name](args)


if __name__ == "__main__":
    main()
