"""`compare`: trains every method with every seed, and ends in a report and a bundle."""

import logging
import tempfile
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from filelock import FileLock, Timeout

from fairseq_advaug.corpus.record import Record
from fairseq_advaug.errors import UsageError
from fairseq_advaug.evaluation.metrics import METRICS
from fairseq_advaug.evaluation.results import Results
from fairseq_advaug.evaluation.verdict import ranked_lines
from fairseq_advaug.experiments.checking import Checked
from fairseq_advaug.experiments.estimate import estimate
from fairseq_advaug.experiments.experiment import Experiment
from fairseq_advaug.experiments.methods import Method
from fairseq_advaug.experiments.plan import Plan, make_plan
from fairseq_advaug.experiments.preparing import check_against_folder, prepare
from fairseq_advaug.experiments.stages.noise import Noise
from fairseq_advaug.experiments.stages.rehearsal import rehearse
from fairseq_advaug.runner.executors import Executor
from fairseq_advaug.runner.scheduler import attempt, in_order, run_stages
from fairseq_advaug.runner.stage import Stage

logger = logging.getLogger(__name__)


def compare(checked: Checked, write_down: Callable[[Experiment], None]) -> list[str]:
    """Returns what it has to say. `write_down` is called once nothing more can be refused."""
    with locked(checked.experiment.out):
        plan = get_ready(checked, checked.methods)
        write_down(checked.experiment)
        return judge(checked, run(checked, checked.methods, plan))


def dry_run(checked: Checked) -> list[str]:
    """The plan with its commands, checked. Nothing is written to the experiment's folder."""
    with tempfile.TemporaryDirectory() as scratch:
        plan = _checked_plan(checked, checked.methods, Path(scratch))
        symbols = len(plan.data.corpus.load_dictionary(plan.data.corpus.target_lang))
    lines, finished, to_do = [], set[str](), []
    for stage in plan.stages:
        if {each.name for each in stage.needs} <= finished and stage.is_finished():
            finished.add(stage.name)
        else:
            to_do.append(stage)
        state = "finished" if stage.name in finished else "to do"
        lines += [f"# {stage.name} ({state})" + f": {stage.summary}" * bool(stage.summary)]
        lines += map(str, stage.commands)
    if checked.experiment.has_reverse_model and plan.data.is_to_come:
        lines.append("# The warm-up, the half-life and the time leave out the synthetic pairs.")
    return [*lines, *(f"# {line}" for line in estimate(to_do, checked.planner, symbols))]


def get_ready(checked: Checked, methods: Sequence[Method]) -> Plan:
    """Data that takes training is made only after the plan has passed with the data before it."""
    while True:
        plan = _checked_plan(checked, methods)
        checked.recommendation.save(checked.experiment.out)
        if not plan.data.is_to_come:
            break
        run_stages(plan.data.made_by, checked.executor)
    quick = [each for each in plan.stages if isinstance(each, Noise) and not each.needs]
    run_stages(quick, checked.executor)
    return plan


def _checked_plan(checked: Checked, methods: Sequence[Method], scratch: Path | None = None) -> Plan:
    plan = make_plan(checked.planner, methods, prepare(checked, methods, scratch))
    # Until the data is there, nothing can tell whether the folder's runs were trained on it.
    check_against_folder(plan.data.made_by if plan.data.is_to_come else plan.stages)
    for stage in plan.stages:
        stage.check_outputs()
    rehearse(plan.stages, checked.executor)
    if scratch or not plan.data.is_to_come:  # Or it would be said again with the next plan.
        notes = (note for each in plan.validations for note in each.trained.resolved.notes)
        for note in dict.fromkeys(notes):
            logger.warning(f"note: {note}")
        if count := Record.load(plan.data.corpus.path).left_out:
            logger.info(f"Training goes without {count:,} pairs that validation or a test set has")
    return plan


def run(checked: Checked, methods: Sequence[Method], plan: Plan) -> Plan:
    """Returns the plan for the runs that have a model."""
    failures = attempt_training(plan.work, checked.executor)
    lost = [each.trained.name for each in plan.validations if failure_of(each, failures)]
    if len(lost) == len(plan.validations):
        raise UsageError("\n".join(failures.values()))
    return make_plan(checked.planner, methods, plan.prepared, lost) if lost else plan


def attempt_training(goals: Sequence[Stage], executor: Executor) -> dict[str, str]:
    """Returns why each stage failed whose numbers ceased to be finite. Others end the command."""
    failures = attempt(goals, executor)
    if not all("FloatingPointError" in cause for cause in failures.values()):
        raise UsageError("\n".join(failures.values()))
    return failures


def failure_of(goal: Stage, failures: dict[str, str]) -> str | None:
    return next((failures[each.name] for each in in_order([goal]) if each.name in failures), None)


def judge(checked: Checked, plan: Plan) -> list[str]:
    if plan.bundle is None:
        label = METRICS[checked.experiment.metric].label
        lines = ranked_lines([each.standing() for each in plan.validations], label)
        lines += [f"Warning: {name} diverged, and has no score." for name in plan.failed]
        return [*lines, "No report or bundle was written. For those, leave out --validate-only."]
    better = plan.bundle.better_earlier_run()
    run_stages([*plan.reports, *([] if better else [plan.bundle])], checked.executor)
    lines = []
    for report in plan.reports:
        verdict = Results.load(report.outputs[0]).verdict
        assert verdict is not None
        lines += [*verdict.sentences, *(f"Warning: {each}" for each in verdict.warnings)]
        lines.append(f"Report: {report.outputs[1]}")
    lines.append(f"Bundle: {plan.bundle.folder.path}")
    if better:
        lines[-1] += (
            f" is still that of {better.system}, which scored {better.score:.2f} on validation"
        )
    return lines + [each.outputs[-1].read_text("utf-8").strip() for each in plan.stock_scores]


def locked(out: Path) -> AbstractContextManager[object]:
    (out / "stages").mkdir(parents=True, exist_ok=True)
    lock = FileLock(out / "stages" / ".lock")
    try:
        return lock.acquire(timeout=0)
    except Timeout:
        logger.info(f"another command is working in {out}; waiting for it to end")
    return lock.acquire()
