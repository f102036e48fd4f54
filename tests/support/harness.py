"""Runs fairseq's real commands inside the test's process, which spares each its imports."""

import contextlib
import importlib
import io
import json
import logging
import os
import subprocess
import sys
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from unittest import mock

import numpy as np
import torch
from torch.utils._python_dispatch import TorchDispatchMode

import fairseq_advaug
from fairseq_advaug.augment.rewriting import RewrittenPairs
from fairseq_advaug.cli import main
from fairseq_advaug.common import devices
from fairseq_advaug.model.passes import Passes
from fairseq_advaug.ops.draws import Draws, host_uniform
from fairseq_advaug.pretrained.description import is_pretrained

# isort: split
from fairseq import checkpoint_utils, options, tasks, utils
from fairseq.dataclass.utils import convert_namespace_to_omegaconf

PLUGIN = Path(fairseq_advaug.__file__).parent
ROOT = Path(__file__).parents[2]
REHEARSES_CUDA = os.environ.get("ADVAUG_REHEARSE_CUDA") == "1"  # tests/gpu.sh tests --cpu
SMALL_SHAPE = [
    f"--{side}-{setting}"
    for side in ("encoder", "decoder")
    for setting in ("layers=2", "embed-dim=32", "ffn-embed-dim=64", "attention-heads=2")
]
SMALL_JOINT_LM = ["--advaug-lm-embed-dim=16", "--advaug-lm-ffn-embed-dim=32"]
EAGER = "--advaug-graphs=off"  # Graphs pad a batch, and so change its draws.
STOCK = ["--criterion", "label_smoothed_cross_entropy"]
ADVAUG = ["--criterion", "advaug", *SMALL_JOINT_LM]
NO_DROPOUT = ["--dropout", "0", "--advaug-lm-dropout", "0"]


def terms(text):
    return [*ADVAUG, "--advaug-terms", text]


def augment(name, lms=None):
    flags = ["--task", "augmented_translation", "--augment", name]
    for side, lang in (("source", "src"), ("target", "tgt")) if lms else ():
        flags += [f"--augment-{side}-lm", str(lms / lang / "checkpoint_best.pt")]
    return flags


def training_flags(data, *flags, device="cpu"):
    """Later flags override earlier ones."""
    arch = ["advaug_pretrained"] if is_pretrained(Path(data)) else ["transformer", *SMALL_SHAPE]
    return [
        *(str(data), "--user-dir", str(PLUGIN), "--arch", *arch),
        *("--optimizer", "adam", "--lr", "0.003", "--label-smoothing", "0.1"),
        *("--max-tokens", "256", "--num-workers", "0", "--no-epoch-checkpoints"),
        *("--log-format", "json", "--log-interval", "1", "--distributed-world-size", "1"),
        "--cpu" if device == "cpu" else EAGER,
        *map(str, flags),
    ]


@dataclass
class Output:
    stdout: str
    records: list

    def stats(self, logger):
        """What fairseq's JSON log printed under this name, as numbers."""
        return [
            {
                key.removeprefix(f"{logger}_"): float(value)
                for key, value in json.loads(record.getMessage()).items()
                if value is not None
            }
            for record in self.records
            if record.name == logger
        ]

    @property
    def updates(self):
        return self.stats("train_inner")

    def column(self, key):
        return [update[key] for update in self.updates]

    @property
    def log(self):
        return "\n".join(record.getMessage() for record in self.records)

    @property
    def hypotheses(self):
        lines = [line.split("\t") for line in self.stdout.splitlines() if line.startswith("H-")]
        return [line[2] for line in sorted(lines, key=lambda line: int(line[0][2:]))]


def forget_best_scores():
    """fairseq keeps the best score so far in attributes of two functions."""
    vars(checkpoint_utils.save_checkpoint).pop("best", None)
    vars(importlib.import_module("fairseq_cli.train").should_stop_early).pop("best", None)


def fairseq(command, *arguments):
    module = importlib.import_module(f"fairseq_cli.{command}")
    records, handler, level = [], logging.Handler(), logging.root.level
    handler.emit = records.append
    with (
        mock.patch.object(sys, "argv", [command, *map(str, arguments)]),
        mock.patch.object(logging.root, "handlers", [handler]),
        contextlib.redirect_stdout(io.StringIO()) as stdout,
    ):
        logging.root.setLevel(logging.INFO)
        try:
            module.cli_main()
        finally:
            logging.root.setLevel(level)
            forget_best_scores()  # For the next run, here or in a fork of this process.
    return Output(stdout.getvalue(), records)


def training_in_this_process():
    """For our commands that start fairseq-train, whose imports would take seconds."""

    def run(command, stock=subprocess.run, **keywords):
        if command[1:3] != ["-m", "fairseq_cli.train"]:
            return stock(command, **keywords)
        fairseq("train", *command[3:])
        return mock.Mock(returncode=0)

    return mock.patch("subprocess.run", run)


def train(data, folder, *flags, updates=3, device="cpu"):
    flags = training_flags(data, "--max-update", updates, *flags, device=device)
    return fairseq("train", *flags, "--save-dir", folder)


def generate(data, checkpoint, *flags):
    common = ["--cpu", "--beam", 1, "--max-len-b", 20, "--num-workers", 0]
    return fairseq("generate", data, "--user-dir", PLUGIN, "--path", checkpoint, *common, *flags)


def _zero_uninitialised(state):
    """Some builds of fairseq store a buffer that is never given a value."""
    for key, value in list(state.items()):
        if str(key).endswith("_float_tensor"):
            value.zero_()
        elif isinstance(value, dict):
            _zero_uninitialised(value)
    return state


def load(checkpoint):
    return _zero_uninitialised(torch.load(checkpoint, map_location="cpu", weights_only=True))


class _Backward:
    """All that a task's training step asks of the optimizer."""

    def backward(self, loss):
        loss.backward()


class Trainee:
    """The task, model and criterion that fairseq-train would build, to be stepped by hand."""

    def __init__(self, data, *flags, checkpoint=None, device="cpu", dtype=torch.float32):
        arguments = training_flags(data, *[EAGER] * (device != "cpu"), *flags)
        self.cfg = convert_namespace_to_omegaconf(
            options.parse_args_and_arch(options.get_training_parser(), arguments)
        )
        torch.manual_seed(0)
        self.task = tasks.setup_task(self.cfg.task)
        self.model = self.task.build_model(self.cfg.model).train()
        self.criterion = self.task.build_criterion(self.cfg.criterion).train()
        self.task.load_dataset("train", combine=True)
        self.pairs, self.device = self.task.dataset("train"), torch.device(device)
        if checkpoint:
            state = load(checkpoint)
            self.model.load_state_dict(state["model"])
            self.criterion.load_state_dict(state.get("criterion"))
        self.model.to(self.device, dtype)
        self.criterion.to(self.device, dtype)

    def batch(self, indices=range(12)):
        return self.collate([self.pairs[index] for index in indices])

    def collate(self, pairs):
        return utils.apply_to_sample(lambda t: t.to(self.device), self.loaded.collater(pairs))

    @cached_property
    def loaded(self):
        """The pairs as the data loader has them, with any noise on their text."""
        rewriter = getattr(self.task, "rewriter", None)
        return RewrittenPairs(self.pairs, rewriter, seed=1) if rewriter else self.pairs

    def augmented(self, batch, log=None):
        """The batch as the task hands it to the criterion."""
        log = {} if log is None else log
        return self.task.augment(self.task.with_rewriting(batch, log), self.model, log)

    def parameters(self):
        return dict(self.model.named_parameters()) | dict(self.criterion.named_parameters())

    def learn(self, batch, seed=1, model=None, update=0):
        """The loss, the log and each parameter's gradient, all per target token."""
        for parameter in self.parameters().values():
            parameter.grad = None
        torch.manual_seed(seed)
        loss, size, log = self.task.train_step(
            batch, model or self.model, self.criterion, _Backward(), update
        )
        gradients = {
            name: torch.zeros_like(parameter) if parameter.grad is None else parameter.grad / size
            for name, parameter in self.parameters().items()
        }
        return loss.detach() / size, log, gradients

    def step(self, batch, seed=1):
        """What the criterion hands to its terms."""
        torch.manual_seed(seed)
        step = self.criterion.step_of(batch, Passes(self.model, self.criterion.execution))
        if self.criterion.proposals is not None:
            self.criterion.proposals(step)
        return step


def as_on_a_gpu():
    """While this holds, a CPU takes every branch that is meant for a GPU."""
    return mock.patch.object(devices, "on_host", lambda values: False)


@contextlib.contextmanager
def fp16_on_a_cpu():
    """fairseq's --fp16 asks CUDA for a device's number, and makes one tensor there."""
    with (
        mock.patch("torch.cuda.current_device", lambda: None),
        mock.patch.object(torch.Tensor, "cuda", lambda tensor: tensor),
    ):
        yield


class ProductCounter(TorchDispatchMode):
    """The multiplications in a CPU's linear and output layers."""

    total = 0

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        result = operator(*args, **(kwargs or {}))
        left = {"mm": 0, "addmm": 1, "addmm_": 1, "_linear_pointwise": 0}
        if (name := operator.overloadpacket.__name__) in left:
            self.total += result.numel() * args[left[name]].size(-1)
        return result


def multiplications(work, *arguments):
    with ProductCounter() as counter:
        work(*arguments)
    return counter.total


def flat(gradients):
    return torch.cat([gradient.flatten().float() for gradient in gradients.values()])


def cosine(first, second):
    return float(torch.cosine_similarity(flat(first).double(), flat(second).double(), 0))


def assert_same_learning(actual, expected, tolerance=2e-4):
    """For two results of `Trainee.learn`."""
    torch.testing.assert_close(actual[0], expected[0], rtol=tolerance, atol=1e-6)
    scale = float(flat(expected[2]).abs().max())
    torch.testing.assert_close(actual[2], expected[2], rtol=tolerance, atol=tolerance * scale)


@contextlib.contextmanager
def draws_repeated(times):
    """Give `times` consecutive copies of a batch the same draws as the batch alone."""
    names = "beta", "normal", "partners", "subset"
    stock = {name: getattr(Draws, name) for name in names}

    def uniform(generator, rows, *shape):
        return np.concatenate([host_uniform(generator, rows // times, *shape)] * times)

    def beta(self, alpha, count):
        return stock["beta"](self, alpha, count // times).repeat(times)

    def normal(self, rows, *shape):
        return torch.cat([stock["normal"](self, rows // times, *shape)] * times)

    def partners(self, count):
        once = stock["partners"](self, count // times)
        return torch.cat([once + copy * len(once) for copy in range(times)])

    def subset(self, count, size):
        once = stock["subset"](self, count // times, size // times)
        return torch.cat([once + copy * count // times for copy in range(times)])

    repeated = beta, normal, partners, subset
    with (
        mock.patch.multiple(Draws, **dict(zip(names, repeated, strict=True))),
        mock.patch("fairseq_advaug.ops.draws.host_uniform", uniform),
    ):
        yield


def copies_of(batch, times):
    def repeated(value):
        return torch.cat([value] * times)

    copies = utils.apply_to_sample(repeated, batch)
    for each in filter(None, (copies, copies.get("rewritten", {}).get("pair"))):
        each["ntokens"] *= times
    return copies


assert_close = partial(torch.testing.assert_close, rtol=1e-4, atol=1e-5)


def cli(*arguments):
    """`fairseq-advaug`, with its status and both of its streams."""
    streams = [io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2)]
    with contextlib.redirect_stdout(streams[0]), contextlib.redirect_stderr(streams[1]):
        status = main(list(map(str, arguments)))
    return subprocess.CompletedProcess(
        arguments, status, *(s.buffer.getvalue().decode() for s in streams)
    )


def succeeds(*arguments):
    result = cli(*arguments)
    assert result.returncode == 0, result.stderr
    return result.stdout


def refusal(*arguments):
    """The one line with which `fairseq-advaug` fails."""
    result = cli(*arguments)
    assert result.returncode == 1 and result.stderr.count("error: ") == 1, result.stderr
    return result.stderr.splitlines()[-1]


def contents(folder):
    return {str(f.relative_to(folder)): f.read_bytes() for f in folder.rglob("*") if f.is_file()}
