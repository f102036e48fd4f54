"""Time and peak memory of each method, as ratios to stock fairseq on the same batches.

Every measurement is one real fairseq-train in a process of its own. A round runs stock and then
each method; the table shows the median ratio over the rounds, and the lowest and highest.
"""

import argparse
import resource
import shlex
import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

import torch
from fairseq.data import Dictionary
from fairseq.trainer import Trainer
from forked import fairseq_train, in_fresh_process
from workload import BATCH_TOKENS, METHODS, STOCK, model_flags, untrained_lms, write_synthetic

from fairseq_advaug.corpus.binary import BinaryFolder
from fairseq_advaug.model.execution import has_bf16
from fairseq_advaug.ops.attention import without_cudnn

HEADLINE = ["advaug", "advaug-clean", "clean", "sca"]
QUICK = [("tiny", 4000), ("iwslt", 10_000), ("base", 32_000)]


class Cost(NamedTuple):
    seconds_per_token: float
    peak_bytes: int


def measure(arguments: list[str], warm_up: int, cuda: bool) -> Cost:
    """A whole update, with the optimiser's step, and without loading the batch."""
    stock_step, steps = Trainer.train_step, []

    def timed_step(trainer: Trainer, samples: list[Any]) -> Any:
        memory = 0
        start = time.perf_counter()
        log = stock_step(trainer, samples)
        if cuda:
            torch.cuda.synchronize()
            memory = torch.cuda.max_memory_allocated()
        if log is not None:  # None after an fp16 overflow.
            steps.append((time.perf_counter() - start, samples[0]["ntokens"], memory))
        return log

    def peak_resident() -> int:
        unit = 1 if sys.platform == "darwin" else 1024
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit

    Trainer.train_step = timed_step
    torch.cuda.reset_peak_memory_stats = lambda *_: None  # fairseq resets them in each update.
    at_start = peak_resident()
    with without_cudnn():  # Stock gets the attention kernels that the plugin chooses for itself.
        fairseq_train(arguments)
    seconds, tokens, memory = zip(*steps[warm_up:], strict=True)
    return Cost(sum(seconds) / sum(tokens), max(memory) if cuda else peak_resident() - at_start)


def spread(ratios: list[float]) -> str:
    return f"{statistics.median(ratios):.2f} ({min(ratios):.2f}-{max(ratios):.2f})"


def compare(args: argparse.Namespace, size: str, corpus: BinaryFolder, scratch: Path) -> None:
    cuda = args.device == "cuda"
    shared = [
        *model_flags(corpus, size),
        *("--max-tokens", str(args.max_tokens or BATCH_TOKENS[size]), "--num-workers", "0"),
        *("--max-update", str(args.warm_up + args.updates), "--no-save", "--disable-validation"),
        *("--log-format", "none", "--save-dir", str(scratch / "unused")),
    ]
    lms = untrained_lms(corpus, size, args.methods, scratch / "lms")
    costs: dict[str, list[Cost]] = {name: [] for name in ["stock", *args.methods]}
    for _ in range(args.rounds):
        for name in costs:
            flags = shlex.split(METHODS.get(name, STOCK).format(**lms))
            if not cuda:
                flags.append("--cpu")
            elif "--advaug-bf16" not in flags:
                flags += ["--fp16", "--fp16-init-scale", "4"]
            cost = in_fresh_process(measure, shared + flags, args.warm_up, cuda)
            costs[name].append(cost)
            rate, memory = 1 / cost.seconds_per_token, cost.peak_bytes / 2**20
            print(
                f"{size}, {name}: {rate:,.0f} tokens a second, {memory:,.0f} MiB", file=sys.stderr
            )

    stock, usual = costs.pop("stock"), "fp16" if cuda else "fp32"
    speed = statistics.median(1 / cost.seconds_per_token for cost in stock)
    words = len(Dictionary.load(str(corpus.dictionary(corpus.target_lang))))
    print(
        f"\n{size}, {words:,} words: stock in {usual} trains {speed:,.0f} target tokens a second, "
        f"in {stock[0].peak_bytes / 2**20:,.0f} MiB\n"
    )
    print("| Method | Precision | Time | Peak memory |\n|---|---|---|---|")
    for name, own in costs.items():
        ratios = [[a[i] / b[i] for a, b in zip(own, stock, strict=True)] for i in (0, 1)]
        precision = "bf16" if "--advaug-bf16" in METHODS[name] else usual
        print(f"| {name} | {precision} | {spread(ratios[0])} | {spread(ratios[1])} |", flush=True)


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--device", choices=["cpu", "cuda"], help="default: cuda, if there is one")
    add("--methods", nargs="+", choices=[*METHODS, "all"], metavar="NAME", help=", ".join(METHODS))
    add("--sizes", nargs="+", choices=BATCH_TOKENS, default=list(BATCH_TOKENS))
    add("--words", nargs="+", type=int, default=[4000, 10_000, 32_000], help="vocabulary sizes")
    add("--length", type=int, default=24, help="mean tokens of a synthetic sentence")
    add("--pairs", type=int, default=10_000, help="of the synthetic corpus")
    add("--data", type=Path, help="a prepared folder with a joined dictionary, for synthetic data")
    add("--max-tokens", type=int, help="of a batch (default: 2048 for tiny, else 4096)")
    add("--rounds", type=int, help="default: 3")
    add("--warm-up", type=int, default=10, help="updates that are not timed")
    add("--updates", type=int, default=30, help="updates that are timed")
    add("--quick", action="store_true", help="one vocabulary a size, AdvAug alone, 2 rounds")
    args = parser.parse_args()
    args.device = args.device or ("cuda" if in_fresh_process(torch.cuda.is_available) else "cpu")
    args.rounds = args.rounds or (2 if args.quick else 3)
    args.methods = args.methods or (["advaug"] if args.quick else HEADLINE)
    if "all" in args.methods:
        bf16 = in_fresh_process(has_bf16, torch.device(args.device))
        args.methods = [
            name
            for name, flags in METHODS.items()
            if (args.data or name != "bpe-dropout") and (bf16 or "--advaug-bf16" not in flags)
        ]
    if "bpe-dropout" in args.methods and not args.data:
        parser.error("bpe-dropout needs real words; name a prepared folder with --data")
    if min(args.rounds, args.updates, args.length, args.pairs) < 1 or min(args.words) < 16:
        parser.error("--rounds, --updates, --length and --pairs must be above 0, --words above 15")
    return args


def main() -> None:
    args = parse()
    device = f"cpu, {torch.get_num_threads()} threads"
    if args.device == "cuda":
        device = in_fresh_process(torch.cuda.get_device_name)
    print(f"{device}; torch {torch.__version__}; {args.rounds} rounds of {args.updates} updates")
    for size in args.sizes:
        vocabularies = [dict(QUICK)[size]] if args.quick else args.words
        for words in vocabularies[: 1 if args.data else None]:
            with tempfile.TemporaryDirectory() as name:
                scratch = Path(name)
                if args.data:
                    corpus = BinaryFolder.find(args.data, None, None)
                else:
                    corpus = write_synthetic(scratch / "data", words, args.length, args.pairs)
                compare(args, size, corpus, scratch)


if __name__ == "__main__":
    main()
