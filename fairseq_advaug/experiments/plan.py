"""The stages of a comparison. Making a plan reads the prepared data, and changes nothing."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from fairseq_advaug.evaluation.inputs import EvaluationSet
from fairseq_advaug.experiments.data import Data
from fairseq_advaug.experiments.experiment import Experiment
from fairseq_advaug.experiments.methods import Method
from fairseq_advaug.experiments.preparing import Prepared, background_of
from fairseq_advaug.experiments.resolve import Vocabulary, resolve
from fairseq_advaug.experiments.runs import Planner
from fairseq_advaug.experiments.stages.noise import noisy_test_sets
from fairseq_advaug.experiments.stages.results import Report, WinnersBundle
from fairseq_advaug.experiments.stages.scoring import (
    OLD_BUNDLE,
    Translating,
    Validation,
    metrics_of,
    stock_bleu,
)
from fairseq_advaug.runner.scheduler import in_order
from fairseq_advaug.runner.stage import Stage


@dataclass(frozen=True)
class Plan:
    prepared: Prepared
    validations: list[Validation]  # Seed by seed, so that a run cut short has treated all alike.
    failed: list[str]  # The runs that it goes without.
    stock_scores: Sequence[Stage] = ()
    reports: Sequence[Report] = ()
    bundle: WinnersBundle | None = None  # None if the test set is to stay unseen.

    @property
    def data(self) -> Data:
        return self.prepared[Vocabulary()]

    @property
    def work(self) -> list[Stage]:
        """The goals that must be reached before the runs can be judged."""
        translations = [each for report in self.reports for each in report.translations]
        return [*self.validations, *self.stock_scores, *translations]

    @property
    def stages(self) -> list[Stage]:
        of_data = [stage for data in self.prepared.values() for stage in data.made_by]
        return in_order([*of_data, *self.work, *self.reports, *filter(None, [self.bundle])])


def _without_rounds(baseline: Method, experiment: Experiment) -> Method | None:
    """The run by which the verdict tells the text's gain from the methods'."""
    if "@rounds" in baseline.own or not resolve(baseline, experiment).count("rounds"):
        return None
    return replace(
        baseline, name=f"{baseline.name}@rounds=0", own={**baseline.own, "@rounds": ("0",)}
    )


def make_plan(
    planner: Planner, methods: Sequence[Method], prepared: Prepared, without: Collection[str] = ()
) -> Plan:
    """`without` names the runs that have ended with no model."""
    experiment, data = planner.experiment, prepared[Vocabulary()]
    without_text = _without_rounds(methods[0], experiment)
    methods = [*{each.name: each for each in [*methods, *filter(None, [without_text])]}.values()]
    runs = [
        planner.run(method, seed, prepared[resolve(method, experiment).vocabulary])
        for seed in range(1, experiment.seeds + 1)
        for method in methods
    ]
    failed = [f"{run.system}, seed {run.seed}" for run in runs if run.name in without]
    validations = [Validation.of(run, planner) for run in runs if run.name not in without]
    if experiment.validate_only:
        return Plan(prepared, validations, failed)
    by_system = [each for x in methods for each in validations if each.trained.system == x.name]
    start, reports = OLD_BUNDLE if experiment.start else None, []
    for test in noisy_test_sets(planner, data):
        source, *references = data.readable().test_files(experiment)[test.name]
        metrics_of(planner, data, EvaluationSet(test.name, source, references).read())  # A check.
        models = [*by_system, *[None] * bool(start)]
        known = replace(background_of(experiment, data, test.name), failed=failed, start=start)
        known.without_text = without_text.name if without_text else None
        reports.append(Report.of([Translating.of(x, test, planner) for x in models], data, known))
    stock = [stock_bleu(each.trained, planner) for each in by_system if experiment.stock_bleu]
    bundle = WinnersBundle.of(by_system, experiment.out)
    return Plan(prepared, validations, failed, stock, reports, bundle)
