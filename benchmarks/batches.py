"""An epoch's batches: how fast our task loads them, and how many shapes graphs pad them to.

Loading is timed in processor time, in the trainer's own process, as the best of three epochs.
"""

import argparse
import logging
import time
from pathlib import Path
from typing import Any

import numpy as np
from fairseq import options, tasks
from fairseq.data import data_utils
from fairseq.dataclass.utils import convert_namespace_to_omegaconf

from fairseq_advaug.graphs.shapes import padded_lengths


def task_of(data: Path, name: str) -> Any:
    flags = [str(data), "--task", name, "--arch", "transformer"]
    args = options.parse_args_and_arch(options.get_training_parser(), flags)
    task = tasks.setup_task(convert_namespace_to_omegaconf(args).task)
    task.load_dataset("train")
    return task


def seconds_to_load(task: Any, max_tokens: int) -> float:
    """Of one batch."""
    epochs = task.get_batch_iterator(
        task.dataset("train"), max_tokens, required_batch_size_multiple=8
    )
    seconds = []
    for _ in range(3):
        start = time.process_time()
        count = sum(1 for _ in epochs.next_epoch_itr())
        seconds.append((time.process_time() - start) / count)
    return min(seconds)


def shapes_of(pairs: Any, max_tokens: int, copies: int) -> list[tuple[int, int, int]]:
    """Each batch's sentences and its two lengths, as fairseq sorts and cuts them."""
    sources, targets = np.tile(pairs.src_sizes, copies), np.tile(pairs.tgt_sizes, copies)
    order, longer = np.lexsort((targets, sources)), np.maximum(sources, targets).astype(np.int64)
    batches = data_utils.batch_by_size(order, None, longer[order], max_tokens, None, 8)
    return [(len(ids), int(sources[ids].max()), int(targets[ids].max())) for ids in batches]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="+", help="prepared folders")
    parser.add_argument("--max-tokens", type=int, default=4096)
    parser.add_argument("--copies", type=int, default=1, help="count shapes for a larger corpus")
    args = parser.parse_args()
    logging.disable(logging.WARNING)
    titles = "Data | Batches | Stock's shapes | Graphs | More positions | Stock, ms | Ours, ms"
    print(f"| {titles} |\n{'|---' * 7}|")
    for data in args.data:
        both = task_of(data, "translation"), task_of(data, "augmented_translation")
        stock = shapes_of(both[0].dataset("train"), args.max_tokens, args.copies)
        ours = [(size, *padded_lengths(sides, size, args.max_tokens)) for size, *sides in stock]
        more = sum(b * (s + t) for b, s, t in ours) / sum(b * (s + t) for b, s, t in stock) - 1
        cells = [data.name, len(stock), len(set(stock)), len(set(ours)), f"{more:.1%}"]
        cells += [f"{seconds_to_load(task, args.max_tokens) * 1000:.2f}" for task in both]
        print(f"| {' | '.join(map(str, cells))} |", flush=True)


if __name__ == "__main__":
    main()
