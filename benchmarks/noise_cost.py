"""The data loader's work on text, as a share of the training step that it feeds.

Both are processor time in one real fairseq-train, on one thread, with the tiny model in fp32.
"""

import argparse
import tempfile
import time
from pathlib import Path
from typing import Any

import torch
from fairseq.trainer import Trainer
from forked import fairseq_train, in_fresh_process
from workload import BATCH_TOKENS, model_flags

from fairseq_advaug.augment.rewriting import Rewriter
from fairseq_advaug.corpus.binary import BinaryFolder
from fairseq_advaug.experiments.methods import parse_method


def share(arguments: list[str]) -> float:
    seconds: dict[str, list[float]] = {}

    def clock(owner: type, name: str) -> None:
        work, times = getattr(owner, name), seconds.setdefault(name, [])

        def timed(*given: Any) -> Any:
            start, result = time.thread_time(), work(*given)
            times.append(time.thread_time() - start)
            return result

        setattr(owner, name, timed)

    torch.set_num_threads(1)
    clock(Rewriter, "__call__")
    clock(Trainer, "train_step")
    fairseq_train(arguments)
    text, step = (sum(times) / len(times) for times in seconds.values())
    return text / step


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a prepared folder with a joined dictionary")
    parser.add_argument("--methods", nargs="+", default=["robust", "typos", "subwords@prob=0.1"])
    parser.add_argument("--updates", type=int, default=40)
    args = parser.parse_args()
    for method in map(parse_method, args.methods):
        with tempfile.TemporaryDirectory() as scratch:
            arguments = [
                *model_flags(BinaryFolder.find(args.data, None, None), "tiny"),
                *("--task=augmented_translation", f"--augment={method.augment}", "--cpu"),
                *("--criterion=advaug", f"--advaug-terms={method.terms}", "--num-workers=0"),
                *(f"--{name}={value}" for name, (value,) in method.own.items() if name[0] != "@"),
                *(f"--max-tokens={BATCH_TOKENS['tiny']}", f"--max-update={args.updates}"),
                *("--no-save", "--disable-validation", f"--save-dir={scratch}"),
            ]
            print(f"{method.name}: {in_fresh_process(share, arguments):.1%}", flush=True)


if __name__ == "__main__":
    main()
