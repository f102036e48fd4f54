"""`compare`: trains every method with every seed, and ends in a report and a bundle."""

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from fairseq_advaug.evaluation.metrics import METRICS
from fairseq_advaug.evaluation.results import Results
from fairseq_advaug.evaluation.verdict import ranked_lines
from fairseq_advaug.experiments.conclusion import Report, WinnersBundle
from fairseq_advaug.experiments.data import Variant
from fairseq_advaug.experiments.experiment import Experiment
from fairseq_advaug.experiments.methods import Method
from fairseq_advaug.experiments.scoring import Translation, Validation, stock_bleu
from fairseq_advaug.experiments.workshop import Workshop
from fairseq_advaug.runner.scheduler import in_order, run_stages
from fairseq_advaug.runner.stage import Stage


@dataclass(frozen=True)
class Plan:
    validations: list[Validation]  # Seed by seed, so that a run cut short has treated all alike.
    stock_scores: list[Stage]
    reports: list[Report]
    bundle: WinnersBundle | None  # None if the test set is to stay unseen.
    quick_noise: list[Stage]

    @classmethod
    def of(cls, shop: Workshop, methods: Sequence[Method]) -> "Plan":
        experiment, planner = shop.experiment, shop.planner
        seeds = range(1, experiment.seeds + 1)
        runs = [shop.run(method, seed) for seed in seeds for method in methods]
        validations = [Validation.of(run, planner) for run in runs]
        by_system = [each for m in methods for each in validations if each.scored.method is m]
        if experiment.validate_only:
            return cls(validations, [], [], None, [])
        tests = shop.test_sets()
        return cls(
            validations,
            [stock_bleu(each.scored, planner) for each in by_system if experiment.stock_bleu],
            [
                Report.of([Translation.of(v, test) for v in by_system], shop.data())
                for test in tests
            ],
            WinnersBundle.of(by_system, experiment.out),
            [stage for test in tests for stage in test.noise if not stage.needs],
        )

    @property
    def goals(self) -> list[Stage]:
        return [*self.validations, *self.stock_scores, *self.reports, *filter(None, [self.bundle])]

    def summary(self) -> Iterator[str]:
        if self.bundle is None:
            standings = [each.standing() for each in self.validations]
            yield from ranked_lines(
                standings, METRICS[self.validations[0].settings["metric"]].label
            )
            yield "No report or bundle was written. For those, leave out --validate-only."
            return
        for report in self.reports:
            verdict = Results.load(report.outputs[0]).verdict
            assert verdict is not None
            yield from verdict.sentences
            yield from (f"Warning: {warning}" for warning in verdict.warnings)
            yield f"Report: {report.outputs[1]}"
        yield f"Bundle: {self.bundle.folder}"
        for stage in self.stock_scores:
            yield stage.outputs[-1].read_text(encoding="utf-8").strip()


def get_ready(shop: Workshop, methods: Sequence[Method]) -> Plan:
    """Checks all that can be checked, and then makes any synthetic pairs."""
    if synthetic := shop.back_translation():
        shop.check(synthetic)
        if not synthetic[0].is_finished():  # The real pairs stand in for the data to come.
            shop.check(_with_noise(shop, methods).goals, against_folders=False)
        shop.back_translate()
    plan = _with_noise(shop, methods)
    shop.check(plan.goals)
    shop.keep_recommendation()
    return plan


def _with_noise(shop: Workshop, methods: Sequence[Method]) -> Plan:
    plan = Plan.of(shop, methods)
    run_stages(plan.quick_noise, shop.executor)
    return plan


def compare(shop: Workshop, plan: Plan) -> None:
    """The caller holds the folder's lock."""
    run_stages(plan.goals, shop.executor)


def describe(experiment: Experiment) -> str:
    """The plan with its commands, checked. Nothing is written to the experiment's folder."""
    shop = Workshop(experiment)
    variants = dict.fromkeys([Variant(), *map(shop.variant, shop.methods)])
    data = in_order(stage for each in variants for stage in shop.data_stages(*each))
    if all(stage.is_finished() for stage in data):
        return _description(shop, data)
    for stage in data:
        if all(path.is_file() for path in stage.inputs.values()):
            stage.check()
    # The schedules follow from the size of the prepared data, so it is prepared somewhere else.
    with tempfile.TemporaryDirectory() as scratch:
        elsewhere = replace(experiment, out=Path(scratch, experiment.out.resolve().name))
        shop = Workshop(elsewhere, shop.recommendation)
        data = in_order(stage for each in variants for stage in shop.data_stages(*each))
        text = _description(shop, data, is_new=True)
        return text.replace(str(shop.experiment.out), str(experiment.out))


def _description(shop: Workshop, data: list[Stage], is_new: bool = False) -> str:
    synthetic = shop.back_translation()
    is_estimate = not all(stage.is_finished() for stage in synthetic)
    if not is_estimate:
        shop.back_translate()
    goals = Plan.of(shop, shop.methods).goals
    shop.check(synthetic)
    shop.check(goals, against_folders=not is_estimate)
    lines, finished = [f"# {shop.recommendation}"] if shop.recommendation else [], set[str]()
    for stage in in_order([*data, *synthetic, *goals]):
        if not is_new and {each.name for each in stage.needs} <= finished and stage.is_finished():
            finished.add(stage.name)
        state = "finished" if stage.name in finished else "to do"
        lines += [f"# {stage.name} ({state})" + f": {stage.summary}" * bool(stage.summary)]
        lines += map(str, stage.commands)
    if is_estimate:
        lines.append(
            f"# The runs are shown on the real pairs. They will read "
            f"{shop.experiment.out / 'data'}, and their warm-up and half-life will follow its size."
        )
    return "\n".join(lines)
