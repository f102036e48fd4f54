"""One system's trials: which settings to try next, and which trial to stop.

Optuna keeps no state here. Each draw is made from the trials so far, so a study that was cut off
goes on exactly as an unbroken one would.
"""

import statistics
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from fairseq_advaug.errors import UsageError
from fairseq_advaug.experiments.space import Dimension

LOOKS = (0.25, 0.5, 1)  # The shares of a trial's length at which it is scored.
_UNPRUNED_TRIALS = 3  # So many run to their end before any is judged by them.
_RANDOM_TRIALS = 4  # Later ones are guided by the scores so far.


@dataclass
class Trial:
    method: str
    params: dict[str, Any]  # As Optuna drew them. Of the first trial, the system's own values.
    scores: list[float] = field(default_factory=list)  # On validation, at each look so far.
    is_pruned: bool = False
    failure: str | None = None  # Of a run that diverged.

    @property
    def is_complete(self) -> bool:
        return len(self.scores) == len(LOOKS)

    @property
    def is_open(self) -> bool:
        return not (self.is_complete or self.is_pruned or self.failure)

    def is_behind(self, earlier: Sequence["Trial"]) -> bool:
        """Whether its latest score is below the median that the complete ones had at that look."""
        then = [each.scores[len(self.scores) - 1] for each in earlier if each.is_complete]
        return len(then) >= _UNPRUNED_TRIALS and self.scores[-1] < statistics.median(then)


def import_optuna() -> Any:
    try:
        import optuna
    except ImportError:
        raise UsageError("tune needs Optuna: `pip install 'fairseq-advaug[tune]'`") from None
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    return optuna


def propose(system: str, number: int, space: list[Dimension], earlier: list[Trial]) -> Trial:
    optuna, seed = import_optuna(), zlib.crc32(f"{system} {number}".encode())
    sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=_RANDOM_TRIALS)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    states = optuna.trial.TrialState
    ranges = {each.name: each.distribution(optuna) for each in space}
    for trial in earlier:  # One that diverged counts as stopped before any score: as the worst.
        told = optuna.trial.create_trial(
            state=states.COMPLETE if trial.is_complete else states.PRUNED,
            value=trial.scores[-1] if trial.is_complete else None,
            intermediate_values={} if trial.failure else dict(enumerate(trial.scores)),
            params=trial.params,
            distributions={name: ranges[name] for name in trial.params},
        )
        study.add_trial(told)
    params = study.ask(ranges).params
    settings = "".join(f"@{each.name}={each.written(params[each.name])}" for each in space)
    return Trial(system + settings, params)
