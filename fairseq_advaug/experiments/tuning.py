"""`tune`: gives each system the same number of trials, and then compares their best settings.

Optuna's state is not stored. `study.json` has each trial's settings and scores, and a rerun
replays them, so it goes on exactly as an unbroken study would.
"""

import logging
import zlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from fairseq_advaug.errors import UsageError
from fairseq_advaug.experiments.comparison import Plan, compare, get_ready
from fairseq_advaug.experiments.methods import Method, parse_method
from fairseq_advaug.experiments.scoring import Validation
from fairseq_advaug.experiments.space import Dimension, space_of
from fairseq_advaug.experiments.workshop import Workshop
from fairseq_advaug.runner.scheduler import attempt, in_order
from fairseq_advaug.runner.store import key_of, load_json, save_json

logger = logging.getLogger(__name__)

DEFAULT_TRIALS = 10
DEFAULT_LENPENS = [0.6, 1.0, 1.5, 2.0]
LOOKS = (0.25, 0.5, 1)  # The shares of a trial's length at which it is scored.
_UNPRUNED_TRIALS = 3  # So many run to their end before any is judged by them.
_RANDOM_TRIALS = 4  # Later ones are guided by the scores so far.


@dataclass
class Trial:
    method: str
    params: dict[str, Any]  # As Optuna drew them.
    scores: list[float] = field(default_factory=list)  # On validation, at each look so far.
    is_pruned: bool = False
    failure: str | None = None  # Of a run that diverged.

    @property
    def is_complete(self) -> bool:
        return len(self.scores) == len(LOOKS)

    @property
    def is_open(self) -> bool:
        return not (self.is_complete or self.is_pruned or self.failure)


def import_optuna() -> Any:
    try:
        import optuna
    except ImportError:
        raise UsageError("tune needs Optuna: `pip install 'fairseq-advaug[tune]'`") from None
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    return optuna


class _Search:
    """One system's trials. The first has the system's own settings."""

    def __init__(self, name: str, dimensions: Sequence[Dimension], trials: list[Trial]) -> None:
        self.name, self.dimensions, self.trials = name, dimensions, trials
        self._optuna = optuna = import_optuna()
        pruner = optuna.pruners.MedianPruner(n_startup_trials=_UNPRUNED_TRIALS)
        self._study = optuna.create_study(direction="maximize", pruner=pruner)
        self._asked: list[Any] = []

    def ask(self, number: int) -> Trial:
        seed = zlib.crc32(f"{self.name} {number}".encode())
        self._study.sampler = self._optuna.samplers.TPESampler(
            seed=seed, n_startup_trials=_RANDOM_TRIALS
        )
        if number < len(self.trials):
            self._study.enqueue_trial(self.trials[number].params)
        self._asked.append(asked := self._study.ask())
        settings = [f"@{each.name}={each.suggest(asked)}" for each in self.dimensions if number]
        if number == len(self.trials):
            self.trials.append(Trial("".join([self.name, *settings]), asked.params))
        return self.trials[number]

    def twin_of(self, number: int) -> Trial | None:
        """An earlier trial with the same settings, whose run this one would repeat."""
        method = self.trials[number].method
        return next((each for each in self.trials[:number] if each.method == method), None)

    def look(self, number: int, look: int) -> None:
        """Tell Optuna of a score, and let it judge the trial if that is its latest."""
        trial, asked = self.trials[number], self._asked[number]
        if look < len(trial.scores) and look < len(LOOKS) - 1:
            asked.report(trial.scores[look], look)
            if trial.is_open and look == len(trial.scores) - 1 and not self.twin_of(number):
                trial.is_pruned = bool(asked.should_prune())

    def tell(self, number: int) -> None:
        trial, states = self.trials[number], self._optuna.trial.TrialState
        if trial.is_complete:
            self._study.tell(self._asked[number], trial.scores[-1])
        else:
            self._study.tell(
                self._asked[number], state=states.FAIL if trial.failure else states.PRUNED
            )

    def best(self, budget: int) -> str:
        complete = [trial for trial in self.trials[:budget] if trial.is_complete]
        if not complete:
            raise UsageError(f"every trial of {self.name} diverged; give --space a lower lr")
        return max(complete, key=lambda trial: trial.scores[-1]).method


class Study:
    def __init__(self, shop: Workshop) -> None:
        self.shop, experiment = shop, shop.experiment
        self.path = experiment.out / "study.json"
        self.space = space_of(experiment, shop.methods)
        import_optuna()

    def _parse(self, text: str) -> Method:
        return parse_method(text, self.shop.methods[0].recommended)

    def _identity(self, method: Method) -> str:
        """Of all that a system's scores rest on, apart from a trial's own settings."""
        run, experiment = self.shop.run(method, 1), self.shop.experiment
        dimensions = [asdict(each) for each in self.space[method.name]]
        scoring = Validation.of(run, self.shop.planner).settings
        return key_of([run.training.key(), scoring, dimensions, experiment.trials_at_once])

    def _load(self) -> list[_Search]:
        self._stored = load_json(self.path)["systems"] if self.path.is_file() else {}
        searches = []
        for method in self.shop.methods:
            new = {"identity": self._identity(method), "trials": []}
            stored = self._stored.setdefault(method.name, new)
            if stored["identity"] != new["identity"]:
                raise UsageError(
                    f"{self.path} has trials of {method.name} with other data, another length or "
                    "metric, or another space; name another --out, or remove that file"
                )
            trials = [Trial(**each) for each in stored["trials"]]
            searches.append(_Search(method.name, self.space[method.name], trials))
        return searches

    def _save(self, searches: list[_Search]) -> None:
        for search in searches:
            self._stored[search.name]["trials"] = list(map(asdict, search.trials))
        save_json(self.path, {"systems": self._stored})

    def describe(self) -> str:
        trials = self.shop.experiment.trials
        lines = [
            f"# {name}: {trials} trials over {', '.join(each.name for each in dimensions)}"
            for name, dimensions in self.space.items()
        ]
        return "\n".join([*lines, "# The first trial of each has its own settings, as below."])

    def get_ready(self) -> None:
        """A new study checks each system as it is, and at both ends of its dimensions."""
        shop = self.shop
        if self.path.is_file():
            shop.back_translate()
            shop.keep_recommendation()
        else:
            self._check_corners()
            get_ready(shop, shop.methods)
        self._searches = self._load()

    def _check_corners(self) -> None:
        shop = self.shop
        corners = [
            self._parse(name + "".join(f"@{each.name}={each.values[end]}" for each in dimensions))
            for name, dimensions in self.space.items()
            for end in (0, -1)
        ]
        shop.check([shop.run(each, 1).training for each in corners], against_folders=False)

    def run(self) -> Plan:
        """After `get_ready`. The caller holds the folder's lock."""
        experiment = self.shop.experiment
        budget, at_once = experiment.trials or DEFAULT_TRIALS, experiment.trials_at_once or 1
        searches = self._searches
        for first in range(0, budget, at_once):
            numbers = range(first, min(first + at_once, budget))
            batch = [(search, number) for number in numbers for search in searches]
            trials = [search.ask(number) for search, number in batch]
            was_open = [trial.is_open for trial in trials]
            for look in range(len(LOOKS)):
                self._score(batch, look)
                for search, number in batch:
                    search.look(number, look)
                if any(was_open):
                    self._save(searches)
            for (search, number), trial, is_new in zip(batch, trials, was_open, strict=True):
                search.tell(number)
                if is_new:
                    logger.info(
                        f"trial {number + 1} of {budget}, {trial.method}: {_outcome(trial)}"
                    )
        plan = get_ready(self.shop, [self._parse(search.best(budget)) for search in searches])
        compare(self.shop, plan)
        return plan

    def _score(self, batch: list[tuple[_Search, int]], look: int) -> None:
        due = [(s, n) for s, n in batch if s.trials[n].is_open and len(s.trials[n].scores) == look]
        stages = {
            (search, number): self._validation(search.trials[number], look)
            for search, number in due
            if search.twin_of(number) is None
        }
        failures = attempt(stages.values(), self.shop.executor)
        for search, number in due:
            trial = search.trials[number]
            if twin := search.twin_of(number):
                trial.scores, trial.failure = twin.scores[: look + 1], twin.failure
                trial.is_pruned = twin.is_pruned and len(twin.scores) <= look
                continue
            stage = stages[search, number]
            causes = [failures[each.name] for each in in_order([stage]) if each.name in failures]
            if causes and "FloatingPointError" not in causes[0]:
                raise UsageError(causes[0])
            if causes:
                trial.failure = causes[0]
            else:
                trial.scores.append(stage.standing().score)

    def _validation(self, trial: Trial, look: int) -> Validation:
        method, planner = self._parse(trial.method), self.shop.planner
        whole = self.shop.run(method, 1)
        run = self.shop.run(method, 1, LOOKS[look])
        if run.training.has_passed_its_length():  # `compare` has trained this very run before.
            run = whole
        return Validation.of(run, planner, is_final=LOOKS[look] == 1)


def _outcome(trial: Trial) -> str:
    if trial.failure:
        return "diverged"
    return f"{trial.scores[-1]:.2f} on validation" + ", and pruned" * trial.is_pruned
