"""Builds each run's task, model, criterion and optimiser, so that none fails hours later."""

import importlib.util
import os
import tempfile
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from fairseq import optim, options, tasks
from fairseq.data import data_utils
from fairseq.dataclass.utils import convert_namespace_to_omegaconf
from fairseq.optim import lr_scheduler

from fairseq_advaug.augment.choices import parse_augmentations
from fairseq_advaug.errors import UsageError
from fairseq_advaug.experiments.stages.training import Model, Training
from fairseq_advaug.model.from_flags import execution_of
from fairseq_advaug.model.wrapper import wrap
from fairseq_advaug.runner.executors import Executor
from fairseq_advaug.runner.scheduler import run_stages
from fairseq_advaug.runner.stage import Stage

_WATCHERS = {"tensorboard_logdir": ("tensorboardX", "tensorboard"), "wandb_project": ("wandb",)}


def rehearse(stages: Sequence[Stage], executor: Executor) -> None:
    trainings = [each for each in stages if isinstance(each, Training) and not each.is_finished()]
    # The other seeds differ in nothing that could fail.
    distinct = {repr({**each.settings, "--seed": None}): each for each in reversed(trainings)}
    arguments = {each.name: each.rehearsal for each in trainings if each in distinct.values()}
    own = [str(path) for each in stages if isinstance(each, Model) for path in each.outputs]
    with tempfile.TemporaryDirectory() as scratch:
        rehearsal = Rehearsal(
            out=Path(scratch), name="rehearsal", outputs=[], arguments=arguments, own_files=own
        )
        run_stages([rehearsal] if arguments else [], executor)


@dataclass(kw_only=True, eq=False)
class Rehearsal(Stage):
    arguments: dict[str, Sequence[str]]  # Of fairseq-train, by the name of a stage.
    own_files: list[str]  # Checkpoints that earlier stages are still to write.

    def run(self) -> None:
        for name, arguments in self.arguments.items():
            try:
                self._check(arguments)
            except Exception as error:  # fairseq refuses settings with all kinds of them.
                cause = " ".join(str(error).split()) or repr(error)
                raise UsageError(f"{name}: {cause}") from error

    def _check(self, arguments: Sequence[str]) -> None:
        parser = options.get_training_parser()
        parser.error = _refuse
        args = options.parse_args_and_arch(parser, list(arguments))
        self._check_files(args)
        cfg = convert_namespace_to_omegaconf(args)
        data_utils.raise_if_valid_subsets_unintentionally_ignored(cfg)
        task = tasks.setup_task(cfg.task)
        execution_of(cfg.criterion)
        model, criterion = task.build_model(cfg.model), task.build_criterion(cfg.criterion)
        criterion.check_model(wrap(model))
        optimizer = optim.build_optimizer(cfg.optimizer, list(model.parameters()))
        lr_scheduler.build_lr_scheduler(cfg.lr_scheduler, optimizer)
        for split in (args.train_subset, *args.valid_subset.split(",")):
            task.load_dataset(split, combine=split == args.train_subset)
        _ = task.rewriter
        if not any(each.kind.needs_lm for each in parse_augmentations(args.augment)):
            _ = task.augmentations

    def _check_files(self, args: Namespace) -> None:
        for name in ("finetune_from_model", "augment_source_lm", "augment_target_lm"):
            path = getattr(args, name)
            if path and path not in self.own_files and not os.path.isfile(path):
                raise UsageError(f"--{name.replace('_', '-')} {path} not found; name a checkpoint")
        for name, packages in _WATCHERS.items():
            if getattr(args, name) and not any(map(importlib.util.find_spec, packages)):
                raise UsageError(f"--{name.replace('_', '-')} needs `pip install {packages[0]}`")


def _refuse(message: str) -> NoReturn:
    raise UsageError(f"fairseq-train: {message}; mend the method's settings or the flags after --")
