"""`tune`: gives each system the same number of trials, and then compares their best settings."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace

from fairseq_advaug.common.digests import key_of
from fairseq_advaug.common.versioned import Format
from fairseq_advaug.errors import UsageError
from fairseq_advaug.experiments import compare
from fairseq_advaug.experiments.checking import Checked
from fairseq_advaug.experiments.experiment import Experiment
from fairseq_advaug.experiments.methods import Method, parse_method
from fairseq_advaug.experiments.preparing import prepare
from fairseq_advaug.experiments.resolve import resolve
from fairseq_advaug.experiments.runs import Trained
from fairseq_advaug.experiments.space import default_space, space_of
from fairseq_advaug.experiments.stages.rehearsal import rehearse
from fairseq_advaug.experiments.stages.scoring import Validation
from fairseq_advaug.experiments.trials import LOOKS, Trial, import_optuna, propose
from fairseq_advaug.runner.scheduler import in_order

logger = logging.getLogger(__name__)

_FORMAT = Format(1)


def tune(checked: Checked, write_down: Callable[[Experiment], None]) -> list[str]:
    experiment, study = checked.experiment, Study(checked)
    with compare.locked(experiment.out):
        study.get_ready()
        write_down(replace(experiment, space=experiment.space or default_space(experiment)))
        best = study.best_methods()
        return compare.judge(checked, compare.run(checked, best, compare.get_ready(checked, best)))


def dry_run(checked: Checked) -> list[str]:
    lines = [
        f"# {name}: {checked.experiment.trials} trials over {', '.join(x.name for x in space)}"
        for name, space in Study(checked).space.items()
    ]
    lines.append(
        "# The first trial of each has its own settings. The plan below is for those alone."
    )
    return [*lines, *compare.dry_run(checked)]


class Study:
    """`study.json` has each system's trials, and a key of all that their scores rest on."""

    def __init__(self, checked: Checked) -> None:
        self.checked, self.experiment = checked, checked.experiment
        self.path = self.experiment.out / "study.json"
        self.space = space_of(self.experiment, checked.recommendation.preset)
        self.trials: dict[str, list[Trial]] = {}
        import_optuna()

    def _parse(self, text: str) -> Method:
        return parse_method(text, self.checked.recommendation.preset)

    def _run(self, text: str, share: float = 1) -> Trained:
        method = self._parse(text)
        prepared = prepare(self.checked, [*self.checked.methods, method])
        data = prepared[resolve(method, self.experiment).vocabulary]
        return self.checked.planner.run(method, 1, data, share)

    def get_ready(self) -> None:
        """A new study checks each system as it is, and at both ends of its dimensions."""
        if not self.path.is_file():
            corners = [
                self._run(name + "".join(f"@{x.name}={x.values[end]}" for x in space)).training
                for name, space in self.space.items()
                for end in (0, -1)
            ]
            rehearse(in_order(corners), self.checked.executor)
        compare.get_ready(self.checked, self.checked.methods)
        self._load()

    def _identity(self, system: str) -> str:
        trained, dimensions = self._run(system), [asdict(each) for each in self.space[system]]
        scoring = Validation.of(trained, self.checked.planner).settings
        return key_of([trained.training.key(), scoring, dimensions, self.experiment.trials_at_once])

    def _load(self) -> None:
        self._stored = _FORMAT.load(self.path)["systems"] if self.path.is_file() else {}
        for system, space in self.space.items():
            new = {"identity": self._identity(system), "trials": [asdict(Trial(system, {}))]}
            stored = self._stored.setdefault(system, new)
            if stored["identity"] != new["identity"]:
                raise UsageError(
                    f"{self.path} has trials of {system} with other data, another length or "
                    "metric, or another space; name another --out, or remove that file"
                )
            self.trials[system] = [Trial(**each) for each in stored["trials"]]
            resolved = resolve(self._parse(system), self.experiment)
            own = {each.name: each.value_in(resolved) for each in space}
            self.trials[system][0].params = {k: v for k, v in own.items() if v is not None}

    def _save(self) -> None:
        for system, trials in self.trials.items():
            self._stored[system]["trials"] = list(map(asdict, trials))
        _FORMAT.save(self.path, {"systems": self._stored})

    def best_methods(self) -> list[Method]:
        budget, at_once = self.experiment.trials, self.experiment.trials_at_once
        for first in range(0, budget, at_once):
            self._run_trials(range(first, min(first + at_once, budget)))
        best = []
        for system, trials in self.trials.items():
            if not (complete := [trial for trial in trials[:budget] if trial.is_complete]):
                raise UsageError(f"every trial of {system} diverged; give --space a lower lr")
            best.append(self._parse(max(complete, key=lambda trial: trial.scores[-1]).method))
        return best

    def _run_trials(self, numbers: range) -> None:
        """Of all systems side by side. Each is drawn and judged by the trials before these."""
        for system, trials in self.trials.items():
            for number in range(len(trials), numbers.stop):
                trials.append(propose(system, number, self.space[system], trials[: numbers.start]))
        batch = [
            (trials, n) for n in numbers for trials in self.trials.values() if trials[n].is_open
        ]
        for look in range(len(LOOKS)) if batch else ():
            due = [(x, n) for x, n in batch if x[n].is_open and len(x[n].scores) == look]
            self._score([trials[n] for trials, n in due if not _twin(trials, n)], look)
            for trials, number in due:
                trial = trials[number]
                if twin := _twin(trials, number):
                    trial.scores, trial.failure = twin.scores[: look + 1], twin.failure
                    trial.is_pruned = twin.is_pruned and len(twin.scores) <= look + 1
                elif trial.is_open:
                    trial.is_pruned = trial.is_behind(trials[: numbers.start])
            self._save()
        for trials, number in batch:
            trial = trials[number]
            outcome = "diverged" if trial.failure else f"{trial.scores[-1]:.2f} on validation"
            outcome += ", and pruned" * trial.is_pruned
            logger.info(
                f"trial {number + 1} of {self.experiment.trials}, {trial.method}: {outcome}"
            )

    def _score(self, trials: Sequence[Trial], look: int) -> None:
        stages = [self._validation(trial.method, LOOKS[look]) for trial in trials]
        failures = compare.attempt_training(stages, self.checked.executor)
        for trial, stage in zip(trials, stages, strict=True):
            trial.failure = compare.failure_of(stage, failures)
            trial.scores += [] if trial.failure else [stage.standing().score]

    def _validation(self, method: str, share: float) -> Validation:
        trained = self._run(method, share)
        if trained.main.has_passed_its_length():  # `compare` has trained this very run before.
            trained = self._run(method)
        return Validation.of(trained, self.checked.planner, is_final=share == 1)


def _twin(trials: list[Trial], number: int) -> Trial | None:
    """An earlier trial with the same settings, whose run this one would repeat."""
    return next((each for each in trials[:number] if each.method == trials[number].method), None)
