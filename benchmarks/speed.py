"""Time and peak memory of each method, as ratios to stock fairseq on the same batches.

Every measurement is one real fairseq-train in a process of its own, with its data loader. It goes
through a sample of an epoch's batches several times, and the first passes warm it up. A round runs
stock and then each method; the table shows the median ratio over the rounds, and the range.
"""

import argparse
import itertools
import logging
import resource
import shlex
import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

import torch
from fairseq.data import Dictionary, FairseqDataset
from fairseq.trainer import Trainer
from forked import fairseq_train, in_fresh_process
from workload import (
    BATCH_TOKENS,
    METHODS,
    ON_REAL_WORDS,
    STOCK,
    model_flags,
    untrained_lms,
    write_synthetic,
)

from fairseq_advaug.corpus.binary import BinaryFolder
from fairseq_advaug.fairseq_patches.update_time import STOCK_METHODS
from fairseq_advaug.graphs import library
from fairseq_advaug.model.execution import has_bf16
from fairseq_advaug.ops.attention import without_cudnn

HEADLINE = ["clean", "sca", "aut-simcut", "advaug"]
WORDS = {"tiny": 4000, "iwslt": 10_000, "base": 32_000}
# Here a graph is captured at its shape's second batch, and checked at the third.
WARM_UP_PASSES = {"off": 1, "auto": 3}


class Run(NamedTuple):
    method: str
    graphs: str = "off"


class Cost(NamedTuple):
    seconds: float  # Of an update.
    peak_bytes: int
    tokens: float  # Of an update's target.
    set_up: float  # What the warm-up took beyond so many warm updates, in seconds.
    graphs: str  # How many were captured, or why none were.


def _repeat_a_sample(batches: int, passes: int) -> None:
    """The epoch becomes so many passes over batches of all lengths."""
    stock = FairseqDataset.batch_by_size

    def batch_by_size(*arguments: Any, **keywords: Any) -> list[Any]:
        epoch = stock(*arguments, **keywords)
        return [epoch[(2 * i + 1) * len(epoch) // (2 * batches)] for i in range(batches)] * passes

    FairseqDataset.batch_by_size = batch_by_size


def _peak_resident() -> int:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


def _write_profile(path: Path, cuda: bool, update: Any) -> None:
    with torch.profiler.profile() as profile:
        update()
    orders = ["self_cpu_time_total", *["self_device_time_total"] * cuda]
    path.write_text("\n".join(profile.key_averages().table(key, row_limit=25) for key in orders))


def measure(run: Run, flags: list[str], args: argparse.Namespace, profile: Path | None) -> Cost:
    cuda, warm_up = args.device == "cuda", WARM_UP_PASSES[run.graphs]
    _repeat_a_sample(args.batches, warm_up + args.passes)
    library.BATCHES_BEFORE_CAPTURE = 2
    for (owner, name), method in STOCK_METHODS.items() if run.method == "stock" else ():
        setattr(owner, name, method)
    stock_step, clock, tokens, messages, peak = Trainer.train_step, [], [], [], []
    at_start, typical = _peak_resident(), []

    def timed_step(trainer: Trainer, samples: list[Any]) -> Any:
        if not clock:
            clock.append(time.perf_counter())
        log = stock_step(trainer, samples)
        tokens.append(samples[0]["ntokens"])
        if len(tokens) == args.batches // 2 + 1:  # Its sentences have the median length.
            typical.extend(samples)
        if len(tokens) % args.batches == 0:
            if cuda:
                torch.cuda.synchronize()
            clock.append(time.perf_counter())
        if len(tokens) == args.batches * (warm_up + args.passes):
            # Reserved, since the memory of graphs does not count as allocated.
            peak.append(torch.cuda.max_memory_reserved() if cuda else _peak_resident() - at_start)
            if profile:
                _write_profile(profile, cuda, lambda: stock_step(trainer, typical))
        return log

    Trainer.train_step = timed_step
    torch.cuda.reset_peak_memory_stats = lambda *_: None  # fairseq resets them in each update.
    listener = logging.Handler()
    listener.emit = lambda record: messages.append(record.getMessage())
    logging.getLogger("fairseq_advaug.graphs").addHandler(listener)
    with without_cudnn():  # Stock gets the attention kernels that the plugin chooses for itself.
        fairseq_train(flags)
    passes = [end - start for start, end in itertools.pairwise(clock)]
    warm = statistics.median(passes[warm_up:])
    trouble = [each for each in messages if not each.startswith("captured")]
    graphs = trouble[0] if trouble else str(len(messages))
    set_up = sum(passes[:warm_up]) - warm_up * warm
    return Cost(warm / args.batches, peak[0], statistics.mean(tokens), set_up, graphs)


def spread(ratios: list[float]) -> str:
    median = f"{statistics.median(ratios):.2f}"
    return median if len(ratios) == 1 else f"{median} ({min(ratios):.2f}-{max(ratios):.2f})"


def compare(args: argparse.Namespace, size: str, corpus: BinaryFolder, scratch: Path) -> None:
    cuda = args.device == "cuda"
    shared = [
        *model_flags(corpus, size),
        *("--max-tokens", str(args.max_tokens or BATCH_TOKENS[size])),
        *("--num-workers", str(int(cuda)), "--save-dir", str(scratch / "unused")),
        *("--max-epoch=1", "--curriculum=1"),  # fairseq's name for an epoch that is not shuffled.
        *("--no-save", "--disable-validation", "--log-format=none"),
    ]
    lms = untrained_lms(corpus, size, args.methods, scratch / "lms")
    runs = [Run("stock"), *itertools.starmap(Run, itertools.product(args.methods, args.graphs))]
    costs: dict[Run, list[Cost]] = {run: [] for run in runs}
    for _, run in itertools.product(range(args.rounds), runs):
        flags = shlex.split(METHODS.get(run.method, STOCK).format(**lms))
        flags += [f"--advaug-graphs={run.graphs}"] * (run.method != "stock")
        if not cuda:
            flags.append("--cpu")
        elif "--advaug-bf16" not in flags:
            flags += ["--fp16", "--fp16-init-scale", "4"]
        profile = args.profiles and args.profiles / f"profile-{size}-{'-'.join(run)}.txt"
        costs[run].append(in_fresh_process(measure, run, shared + flags, args, profile))
        print(f"{size}, {run}: {costs[run][-1]}", file=sys.stderr, flush=True)
    words = len(Dictionary.load(str(corpus.dictionary(corpus.target_lang))))
    print_table(f"{size}, {words:,} words", costs, "fp16" if cuda else "fp32")


def print_table(title: str, costs: dict[Run, list[Cost]], usual_precision: str) -> None:
    stock = costs[Run("stock")]
    speed = statistics.median(cost.tokens / cost.seconds for cost in stock)
    memory = stock[0].peak_bytes / 2**20
    print(f"\n{title}: stock trains {speed:,.0f} target tokens a second, in {memory:,.0f} MiB\n")
    titles = "Method | Precision | Graphs | ms an update | Time | Speed | Peak memory | Set-up, s"
    print(f"| {titles} |\n{'|---' * 8}|")
    for run, own in costs.items():
        pairs = list(zip(own, stock, strict=True))
        cells = [
            run.method,
            "bf16" if "--advaug-bf16" in METHODS.get(run.method, "") else usual_precision,
            "off" if run.graphs == "off" else own[0].graphs,
            f"{statistics.median(cost.seconds for cost in own) * 1000:.1f}",
            spread([ours.seconds / theirs.seconds for ours, theirs in pairs]),
            spread([theirs.seconds / ours.seconds for ours, theirs in pairs]),
            spread([ours.peak_bytes / theirs.peak_bytes for ours, theirs in pairs]),
            f"{statistics.median(cost.set_up for cost in own):.1f}",
        ]
        print(f"| {' | '.join(cells)} |", flush=True)


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--device", choices=["cpu", "cuda"], help="default: cuda, if there is one")
    add("--methods", nargs="+", choices=[*METHODS, "all"], default=HEADLINE, metavar="NAME")
    add("--graphs", nargs="+", choices=WARM_UP_PASSES, help="default: both on a GPU, else off")
    add("--sizes", nargs="+", choices=BATCH_TOKENS, default=list(BATCH_TOKENS))
    add("--data", type=Path, help="a prepared folder with a joined dictionary, for synthetic data")
    add("--words", type=int, help=f"of the synthetic corpus (default: {WORDS})")
    add("--length", type=int, default=24, help="mean tokens of a synthetic sentence")
    add("--max-tokens", type=int, help="of a batch (default: 2048 for tiny, else 4096)")
    add("--batches", type=int, default=16, help="of a pass")
    add("--passes", type=int, default=3, help="that are timed")
    add("--rounds", type=int, default=3)
    add("--profiles", type=Path, help="a folder for the profile of one update of each run")
    args = parser.parse_args()
    args.device = args.device or ("cuda" if in_fresh_process(torch.cuda.is_available) else "cpu")
    args.graphs = args.graphs or ["off", *["auto"] * (args.device == "cuda")]
    if "all" in args.methods:
        bf16 = in_fresh_process(has_bf16, torch.device(args.device))
        args.methods = [
            name
            for name, flags in METHODS.items()
            if (args.data or name not in ON_REAL_WORDS) and (bf16 or "--advaug-bf16" not in flags)
        ]
    if not args.data and (needy := ON_REAL_WORDS.intersection(args.methods)):
        parser.error(f"{min(needy)} needs real words; name a prepared folder with --data")
    if min(args.rounds, args.batches, args.passes, args.length) < 1 or (args.words or 16) < 16:
        parser.error("--rounds, --batches, --passes and --length must be above 0, --words above 15")
    return args


def main() -> None:
    args = parse()
    device = f"cpu, {torch.get_num_threads()} threads"
    if args.device == "cuda":
        device = in_fresh_process(torch.cuda.get_device_name)
    extent = f"{args.rounds} rounds of {args.passes} passes over {args.batches} batches"
    print(f"{device}; torch {torch.__version__}; {extent}")
    for size in args.sizes:
        with tempfile.TemporaryDirectory() as name:
            if args.data:
                corpus = BinaryFolder.find(args.data, None, None)
            else:
                words = args.words or WORDS[size]
                corpus = write_synthetic(Path(name, "data"), words, args.length, 10_000)
            compare(args, size, corpus, Path(name))


if __name__ == "__main__":
    main()
