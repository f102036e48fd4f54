"""Kernel launches, matrix FLOPs and vocabulary-wide traffic of one training step on a GPU.

These are counts on meta tensors, not times. They need no GPU, and are the same on any machine.
"""

import argparse
import logging
import shlex
import tempfile
import warnings
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from fairseq import optim, options, tasks, utils
from fairseq.dataclass.utils import convert_namespace_to_omegaconf
from kernel_counter import KernelCounter, Work, cudas_fused_kernels
from workload import (
    BATCH_TOKENS,
    METHODS,
    ON_REAL_WORDS,
    STOCK,
    model_flags,
    untrained_lms,
    write_synthetic,
)

HEADLINE = [
    *("clean", "simcut", "aut-simcut", "advaug", "advaug-clean", "advaug-half", "advaug-bf16"),
    "sca",
]
COUNTABLE = [name for name in METHODS if name not in ON_REAL_WORDS]  # Those read the batch.


def _batch(task: Any, sentences: int, length: int) -> dict[str, Any]:
    tokens = torch.tensor([9] * (length - 1) + [task.target_dictionary.eos()])
    pairs = [{"id": index, "source": tokens, "target": tokens} for index in range(sentences)]
    return utils.apply_to_sample(lambda t: t.to("meta"), task.dataset("train").collater(pairs))


def count_step(flags: list[str], sentences: int, length: int) -> tuple[KernelCounter, ...]:
    """The work of the forward and backward passes, and that of the optimiser."""
    cfg = convert_namespace_to_omegaconf(
        options.parse_args_and_arch(options.get_training_parser(), flags)
    )
    task = tasks.setup_task(cfg.task)
    task.load_dataset("train")
    for side, path in getattr(task, "lm_paths", {}).items():
        if path:
            task.frozen_lm(side)  # Loading reads values.
    model, criterion = task.build_model(cfg.model), task.build_criterion(cfg.criterion)
    for module in (model, criterion):
        tied = dict(module.named_parameters(remove_duplicate=False))
        module.to("meta", torch.float16 if cfg.common.fp16 else torch.float32).train()
        _tie_again(module, tied)
    parameters = [*model.parameters(), *criterion.parameters()]
    words, batch = len(task.target_dictionary), _batch(task, sentences, length)
    widths = {p.size(1) for p in parameters if p.dim() == 2 and len(p) == words}

    # A meta device has the index None.
    with cudas_fused_kernels(), mock.patch("torch.cuda.current_device", lambda: None):
        if cfg.common.fp16:
            optimizer = optim.FP16Optimizer.build_optimizer(cfg, parameters)
        else:
            optimizer = optim.build_optimizer(cfg.optimizer, parameters)
        for update in range(2):  # The first also moves tables and makes the optimiser's state.
            passes, optimiser = KernelCounter(words, widths), KernelCounter(words, widths)
            with passes:
                task.train_step(batch, model, criterion, optimizer, update)
            with optimiser, mock.patch("torch.cuda.is_available", lambda: True):
                optimizer.multiply_grads(1 / batch["ntokens"])
                optimizer.clip_grad_norm(cfg.optimization.clip_norm)
                task.optimizer_step(optimizer, model, update)
                optimizer.zero_grad()
    return passes, optimiser


def _tie_again(module: torch.nn.Module, before: dict[str, torch.nn.Parameter]) -> None:
    """Moving to the meta device gives each user of a shared parameter a copy of its own."""
    moved: dict[torch.nn.Parameter, torch.nn.Parameter] = {}
    for name, old in before.items():
        owner, _, attribute = name.rpartition(".")
        first = moved.setdefault(old, module.get_parameter(name))
        setattr(module.get_submodule(owner), attribute, first)


def _figures(work: Work) -> str:
    return f"{work.launches:,} | {work.flops / 1e12:.2f} | {work.wide_bytes / 1e9:.1f}"


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--methods", nargs="+", choices=COUNTABLE, default=HEADLINE, metavar="NAME")
    add("--size", choices=BATCH_TOKENS, default="base")
    add("--words", type=int, default=32_000, help="of the vocabulary")
    add("--sentences", type=int, default=160, help="of the batch")
    add("--length", type=int, default=25, help="tokens of each sentence")
    add("--profile", action="store_true", help="also list the work of each operator")
    args = parser.parse_args()
    if min(args.sentences, args.length) < 2 or args.words < 16:
        parser.error("--sentences and --length must be above 1, and --words above 15")
    return args


def main() -> None:
    args = parse()
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore", FutureWarning)
    print(f"{args.size}, {args.words:,} words, {args.sentences} x {args.length} tokens\n")
    print(
        "| Method | Launches | TFLOP | Wide traffic, GB | FLOPs over stock | Optimiser's launches |"
    )
    print("|---" * 6 + "|")
    with tempfile.TemporaryDirectory() as name:
        corpus = write_synthetic(Path(name, "data"), args.words, args.length, 64)
        lms = untrained_lms(corpus, args.size, args.methods, Path(name, "lms"))
        counted = {}
        for method in ["stock", *args.methods]:
            flags = shlex.split(METHODS.get(method, STOCK).format(**lms))
            flags += model_flags(corpus, args.size) + ["--fp16"] * ("--advaug-bf16" not in flags)
            counted[method], optimiser = count_step(flags, args.sentences, args.length)
            work = counted[method].total
            ratio = work.flops / counted["stock"].total.flops
            print(f"| {method} | {_figures(work)} | {ratio:.2f} | {optimiser.total.launches:,} |")
    for method, counter in counted.items() if args.profile else ():
        print(f"\n| Operator of {method} | Launches | TFLOP | Wide traffic, GB |\n{'|---' * 4}|")
        for operator, work in sorted(counter.by_operator.items(), key=lambda i: -i[1].launches):
            print(f"| {operator} | {_figures(work)} |")


if __name__ == "__main__":
    main()
