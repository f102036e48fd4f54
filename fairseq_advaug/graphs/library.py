"""A graph for each shape of batch, and the checks that keep it honest.

A shape's first batches run eagerly, which fills the caches. Then the step is audited and captured.
The next batch runs both ways, as do later ones at growing intervals, and training takes the
eager result. Those have other sentences, draws and updates than the capture had, so whatever was
frozen into the graph shows.
"""

import logging
import math
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from fairseq import utils

from fairseq_advaug.graphs import cuda
from fairseq_advaug.graphs.audit import Audit, tensors_in
from fairseq_advaug.graphs.outcome import Outcome
from fairseq_advaug.graphs.slots import Slots, sent_one_by_one

logger = logging.getLogger(__name__)

Sample = dict[str, Any]
Learn = Callable[[Sample], Outcome]
Shape = tuple[torch.Size, ...]

MOST_GRAPHS = 100
BATCHES_BEFORE_CAPTURE = 8  # Of a shape. A rare one would not repay its capture.
CHECK_INTERVAL_GROWTH = 8
TOLERANCE = 0.01
_ATTEMPTS = 3
_LACK_OF_MEMORY = "the GPU has too little memory for them"


class _Graph:
    def __init__(self, sample: Sample, sent: list[np.ndarray]) -> None:
        self._sample = utils.apply_to_sample(torch.clone, sample)
        self._slots = Slots(sent, sample["target"].device)
        self._audit = Audit(sample["target"].device)
        self.next_check = BATCHES_BEFORE_CAPTURE + 1  # In batches of its shape.

    def audit(self, learn: Learn, capturer: cuda.Capturer) -> None:
        with capturer.refusing_waits(), self._slots.noting_recipes(), self._audit:
            learn(self._sample)

    def capture(self, learn: Learn, capturer: cuda.Capturer) -> None:
        def work() -> None:
            with self._slots.noting_recipes():
                self._outcome = learn(self._sample)

        self._replay = capturer.capture(work)

    def replay(self, sample: Sample) -> Outcome:
        for place, values in zip(tensors_in(self._sample), tensors_in(sample), strict=True):
            place.copy_(values)
        self._slots.refill()
        self._replay()
        return self._outcome

    def replay_for_check(self, sample: Sample) -> Outcome:
        self._outcome.gradient.fill_(math.nan)  # It may hold what an eager step has just written.
        return self.replay(sample).copy()


class Library:
    def __init__(self, capturer: cuda.Capturer) -> None:
        self._capturer = capturer
        self._graphs: dict[Shape, _Graph] = {}
        self._batches: Counter[Shape] = Counter()
        self._has_given_up = False

    def run(self, learn: Learn, sample: Sample) -> Outcome:
        """As `learn(sample)`, which must do the same for all batches of one shape."""
        shape = tuple(each.shape for each in tensors_in(sample))
        self._batches[shape] += 1
        if shape in self._graphs and self._batches[shape] < self._graphs[shape].next_check:
            return self._graphs[shape].replay(sample)
        start = utils.get_rng_state()
        try:
            if shape in self._graphs:
                return self._run_both_ways(learn, sample, self._graphs[shape], start)
            return self._run_and_capture(learn, sample, shape)
        except torch.OutOfMemoryError:
            if not self._graphs and not self._is_due(shape):
                raise  # Graphs have no part in it.
        self._give_up(_LACK_OF_MEMORY)
        utils.set_rng_state(start)
        return self.run_eagerly(learn, sample)

    def run_eagerly(self, learn: Learn, sample: Sample) -> Outcome:
        with sent_one_by_one(sample["target"].device):
            return learn(sample)

    def _is_due(self, shape: Shape) -> bool:
        takes_more = len(self._graphs) < MOST_GRAPHS and not self._has_given_up
        return takes_more and self._batches[shape] >= BATCHES_BEFORE_CAPTURE

    def _run_and_capture(self, learn: Learn, sample: Sample, shape: Shape) -> Outcome:
        with sent_one_by_one(sample["target"].device) as sent:
            outcome = learn(sample)
        if self._is_due(shape) and not self._graphs and not self._capturer.has_room():
            self._give_up(_LACK_OF_MEMORY)
        if self._is_due(shape):
            outcome, end = outcome.copy(), utils.get_rng_state()
            self._add(learn, _Graph(sample, sent), shape)
            utils.set_rng_state(end)
        return outcome

    def _add(self, learn: Learn, graph: _Graph, shape: Shape) -> None:
        try:
            graph.audit(learn, self._capturer)
        except torch.OutOfMemoryError:
            raise
        except RuntimeError as error:  # The same step has just run, so the audit is the cause.
            self._give_up(f"the step cannot be captured: {str(error).splitlines()[0]}")
            return
        try:
            graph.capture(learn, self._capturer)
        except torch.OutOfMemoryError:
            raise
        except RuntimeError as error:
            raise RuntimeError(
                "capturing a graph has failed, after which torch cannot go on safely; "
                "resume with --advaug-graphs off"
            ) from error
        self._graphs[shape] = graph
        rest = "; further shapes run eagerly" if len(self._graphs) == MOST_GRAPHS else ""
        logger.info(f"captured graph {len(self._graphs)}, for {shape[0][0]} sentences{rest}")

    def _run_both_ways(self, learn: Learn, sample: Sample, graph: _Graph, start: Any) -> Outcome:
        """Some of a GPU's sums have no fixed order, and their rounding can tip an attack's choice.

        So a difference counts only if it persists, and far exceeds that of two eager runs.
        """
        previous, distance = None, math.nan
        for _ in range(_ATTEMPTS):
            utils.set_rng_state(start)
            replayed = graph.replay_for_check(sample)
            utils.set_rng_state(start)
            eager = self.run_eagerly(learn, sample).copy()
            if not eager.is_finite():  # An fp16 overflow proves nothing: the next batch is checked.
                return eager
            noise = 0.0 if previous is None else previous.distance_from(eager)
            previous, distance = eager, replayed.distance_from(eager)
            if distance <= max(TOLERANCE, 3 * noise):
                graph.next_check *= CHECK_INTERVAL_GROWTH
                return eager
        self._give_up(f"a replay differed from the eager step by {distance:.1%}")
        return eager

    def _give_up(self, reason: str) -> None:
        logger.warning(f"training goes on without graphs, as {reason}")
        self._graphs.clear()
        self._has_given_up = True
