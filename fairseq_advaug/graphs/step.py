"""A task's training step, run through graphs."""

import contextlib
import logging
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from fairseq_advaug.common.flags import SharedConfig
from fairseq_advaug.common.logs import Logs
from fairseq_advaug.graphs import cuda
from fairseq_advaug.graphs.gradients import Gradients
from fairseq_advaug.graphs.library import Library
from fairseq_advaug.graphs.obstacles import obstacle
from fairseq_advaug.graphs.outcome import Outcome
from fairseq_advaug.graphs.shapes import padded

logger = logging.getLogger(__name__)

Sample = dict[str, Any]
Result = tuple[Tensor, int, Logs]


class _Capturing:
    """All that takes memory. It lasts as long as the parameters stay where they are."""

    def __init__(self, model: nn.Module, criterion: nn.Module, max_tokens: int | None) -> None:
        self.max_tokens = max_tokens
        self.gradients = Gradients([*model.parameters(), *criterion.parameters()])
        self.capturer = cuda.Capturer()
        self.library = Library(self.capturer)


class GraphedStep:
    """Eager steps get the padding and the draws of replayed ones.

    So the course of a run does not depend on which graphs exist, and it resumes exactly.
    """

    def __init__(self, task: Any, step: Callable[..., Result], cfg: SharedConfig) -> None:
        self._task, self._step, self._cfg = task, step, cfg
        self._is_possible: bool | None = None
        self._capturing: _Capturing | None = None

    def __call__(
        self,
        sample: Sample,
        model: nn.Module,
        criterion: Any,
        optimizer: Any,
        update_num: int,
        ignore_grad: bool = False,
        **of_other_tasks: Any,
    ) -> Result:
        if self._is_possible is None:
            self._is_possible = self._can_capture(model, criterion, optimizer)
        arguments = sample, model, criterion, optimizer, update_num, ignore_grad
        if self._is_possible:
            with contextlib.suppress(torch.OutOfMemoryError):
                return self._padded_step(*arguments)
            logger.warning("training goes on as with --advaug-graphs off, which takes less memory")
            self.turn_off()
        return self._step(*arguments, **of_other_tasks)

    def turn_off(self) -> None:
        """With the padding, and the two copies of the gradient."""
        self._is_possible, self._capturing = False, None

    def _padded_step(
        self,
        sample: Sample,
        model: nn.Module,
        criterion: Any,
        optimizer: Any,
        update_num: int,
        ignore_grad: bool,
    ) -> Result:
        if self._capturing is None or not self._capturing.gradients.fit_parameters():
            self._capturing = _Capturing(model, criterion, self._cfg.advaug_max_tokens)
        own = self._capturing

        def learn(batch: Sample) -> Outcome:
            loss, _, log = self._step(batch, model, criterion, own.gradients, update_num)
            return Outcome.of(loss, log, own.gradients.latest)

        own.gradients.follow(optimizer, ignore_grad)
        # A batch without a gradient would pass any check.
        run = own.library.run_eagerly if ignore_grad else own.library.run
        with own.capturer.running():
            outcome = run(learn, padded(sample, criterion.padding_idx, own.max_tokens))
            own.gradients.hand_over(outcome.gradient)
            loss, log = outcome.loss_and_log()
        size = len(sample["target"]) if criterion.sentence_avg else sample["ntokens"]
        return loss, size, log | {"ntokens": sample["ntokens"], "sample_size": size}

    def _can_capture(self, model: nn.Module, criterion: nn.Module, optimizer: Any) -> bool:
        if not cuda.Capturer.works_on(next(model.parameters()).device):
            return False
        if reason := obstacle(self._task, model, criterion, optimizer):
            logger.info(f"training runs without graphs, as {reason}")
        return reason is None
