"""An experiment's folder while a command works in it: its lock, its data, and the checks."""

import contextlib
import logging
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from filelock import FileLock, Timeout

from fairseq_advaug.corpus.binary import BinaryFolder
from fairseq_advaug.corpus.record import RECORD_NAME, Record
from fairseq_advaug.errors import UsageError
from fairseq_advaug.evaluation.inputs import EvaluationSet, in_direction
from fairseq_advaug.evaluation.metrics import METRICS
from fairseq_advaug.experiments.backtranslation import with_synthetic_pairs
from fairseq_advaug.experiments.checks import Checks
from fairseq_advaug.experiments.data import BothWays, Data, RawText, Variant
from fairseq_advaug.experiments.experiment import DEFAULT_PIECES, Experiment
from fairseq_advaug.experiments.fine_tuning import check_fine_tuning, fit_to_pretrained
from fairseq_advaug.experiments.layers import check_methods
from fairseq_advaug.experiments.methods import Method, parse_method
from fairseq_advaug.experiments.presets import DENSE, GENTLE, SPARSE
from fairseq_advaug.experiments.recommendation import (
    Recommendation,
    begun_with,
    is_asked_for,
    recommend,
)
from fairseq_advaug.experiments.runs import Run, RunPlanner
from fairseq_advaug.experiments.scoring import metrics_of
from fairseq_advaug.experiments.space import space_of
from fairseq_advaug.experiments.testing_text import TestSet, check_noise, test_sets
from fairseq_advaug.experiments.training import Model, Training
from fairseq_advaug.inference.search import Search
from fairseq_advaug.runner.launching import executor_for
from fairseq_advaug.runner.resources import Resources
from fairseq_advaug.runner.scheduler import in_order, run_stages
from fairseq_advaug.runner.stage import Stage
from fairseq_advaug.runner.worker import import_user_dir

logger = logging.getLogger(__name__)


def languages_of(experiment: Experiment) -> tuple[str, str]:
    source, target = experiment.source_lang, experiment.target_lang
    ways = [experiment.data, experiment.trainpref, experiment.source_file or experiment.target_file]
    if sum(way is not None for way in ways) != 1:
        raise UsageError(
            "name the text in one way: by --trainpref, by --source-file and --target-file, "
            "or by --data with a prepared folder"
        )
    if folder := experiment.data or experiment.prepare.get("like"):
        return in_direction(Record.load(folder).settings, source, target).langs
    if experiment.source_file and experiment.target_file:
        source = source or experiment.source_file.suffix[1:]
        target = target or experiment.target_file.suffix[1:]
    if not source or not target or source == target:
        raise UsageError("name the two languages with -s and -t, such as -s en -t yor")
    return source, target


def checked_methods(
    experiment: Experiment, presets: Sequence[str] = (DENSE, SPARSE, GENTLE)
) -> list[Method]:
    """Refuses all that can be refused without a look at the data.

    `recommended` is the first of the presets that has a use for all the user's settings.
    """
    import_user_dir(experiment.user_dir)
    refusals = []
    for preset in presets if is_asked_for(experiment) else presets[:1]:
        try:
            return _checked_methods(experiment, preset)
        except UsageError as refusal:
            refusals.append(refusal)
    raise refusals[0]


def _checked_methods(experiment: Experiment, recommended: str) -> list[Method]:
    methods = [parse_method(text, recommended) for text in experiment.method]
    if experiment.fine_tunes:
        check_fine_tuning(experiment, methods)
    check_methods(experiment, methods)
    if experiment.space:
        space_of(experiment, methods)
    check_noise(experiment)
    for lenpen in [*experiment.lenpen, *(each.lenpen or 0 for each in methods)]:
        Search(experiment.beam, lenpen)
    if len(experiment.validpref) > 1:
        raise UsageError("--validpref takes one set, on which the winner is chosen; join yours")
    METRICS[experiment.metric]
    return methods


class Workshop:
    """Creating one checks all that needs no prepared data, and writes nothing."""

    def __init__(self, experiment: Experiment, settled: Recommendation | None = None) -> None:
        """`settled` takes the place of the rule for `recommended`."""
        self.experiment, self.recommendation = experiment, settled
        self.methods = checked_methods(experiment)
        self.langs = languages_of(experiment)
        self._text = None if experiment.data else RawText(experiment, self.langs, False)
        if is_asked_for(experiment):
            self._follow(settled or recommend(experiment, self._text))
        if self._text:
            self._text.both_ways = any(each.pretrain or each.both_ways for each in self.methods)
        raw = experiment.validpref or experiment.testpref or experiment.pieces or experiment.prepare
        if experiment.data and raw:
            raise UsageError("--data is prepared already; leave out the options for raw text")
        sizes = experiment.jobs, experiment.threads, experiment.gpus
        is_cpu = "cpu" in experiment.user_flags
        self.executor = executor_for(
            Resources(experiment.executor, *sizes, experiment.slurm, is_cpu, experiment.user_dir)
        )
        self.planner = RunPlanner(experiment, self.executor.gpus)
        self._real: dict[Variant, Data] = {}
        self._synthetic: Data | None = None
        for method in self.methods:
            self._say_whose_pieces(method)
            if obstacle := self._against_casing(method):
                problem = f"--method {method.name} cannot choose its casing, because of {obstacle}"
                if "inline-casing" in method.own_settings:
                    raise UsageError(f"{problem}; leave out @inline-casing")
                logger.warning(f"warning: {problem}; it trains without inline casing")

    def _follow(self, found: Recommendation) -> None:
        """Settings that were written for `dense`, such as @weight, keep their meaning."""
        experiment = self.experiment
        self.methods = checked_methods(experiment, [found.preset, DENSE])
        if self.methods[0].recommended != found.preset:
            if begun_with(experiment.out):
                raise UsageError(
                    f"recommended is {found.preset} in this folder, and your settings are for "
                    f"{DENSE}; write {DENSE} in its place, or name another --out"
                )
            reason = f"your settings do not fit {found.preset}, which the rule would pick"
            found = Recommendation(DENSE, reason)
        self.recommendation = found

    def keep_recommendation(self) -> None:
        """Once the plan has passed its checks, so that a refused command binds no later one."""
        if self.recommendation:
            logger.info(str(self.recommendation))
            self.recommendation.save(self.experiment.out)

    def _say_whose_pieces(self, method: Method) -> None:
        experiment = self.experiment
        if not method.pieces or "pieces" in method.own_settings:
            return
        if experiment.data or experiment.monolingual:
            logger.warning(
                f"warning: {method.name} is made for {method.pieces:,} merges, and gets those of "
                "the other methods; with too few, it copies words that it could have translated"
            )
        elif experiment.pieces or "bpe_merges" in experiment.prepare:
            logger.warning(
                f"note: {method.name} has its own {method.pieces:,} merges; @pieces=N changes them"
            )

    def _has_inline_casing(self) -> bool:
        options = self.experiment.prepare
        if folder := self.experiment.data or options.get("like"):
            return Record.load(folder).settings.inline_casing
        return bool(options.get("inline_casing"))

    def _against_casing(self, method: Method) -> str | None:
        """The option that keeps a method from having the casing that it asks for, if any does."""
        if method.inline_casing in (None, self._has_inline_casing()):
            return None
        experiment, options = self.experiment, self.experiment.prepare
        obstacles = {
            "--data": experiment.data,
            "--monolingual": experiment.monolingual,
            "--like": options.get("like"),
            "--lowercase": options.get("lowercase"),
            "--fallback none": options.get("fallback") == "none",
        }
        return next((name for name, is_given in obstacles.items() if is_given), None)

    def variant(self, method: Method) -> Variant:
        is_usual = method.inline_casing == self._has_inline_casing() or self._against_casing(method)
        is_fixed = self.experiment.data or self.experiment.monolingual
        is_given = is_fixed and "pieces" not in method.own_settings
        return Variant(0 if is_given else method.pieces, None if is_usual else method.inline_casing)

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        out = self.experiment.out
        (out / "stages").mkdir(parents=True, exist_ok=True)
        lock = FileLock(out / "stages" / ".lock")
        try:
            lock.acquire(timeout=0)
        except Timeout:
            logger.info(f"another command is working in {out}; waiting for it to end")
            lock.acquire()
        try:
            yield
        finally:
            lock.release()

    def filled_in(self) -> Experiment:
        """With the choices that the text has settled."""
        is_by_pieces = self._text is not None and not self._text.sets_subwords
        if self.recommendation and self.recommendation.preset == SPARSE:
            is_by_pieces = False  # A number would tell the rule that the user has chosen one.
        pieces = self.experiment.pieces or (DEFAULT_PIECES if is_by_pieces else None)
        source, target = self.langs
        # No option turns --validate-only off, so it is not handed on.
        return replace(
            self.experiment,
            source_lang=source,
            target_lang=target,
            pieces=pieces,
            validate_only=False,
        )

    def data_stages(self, pieces: int = 0, inline_casing: bool | None = None) -> list[Stage]:
        experiment, variant = self.experiment, Variant(pieces, inline_casing)
        if pieces and (self._text is None or experiment.monolingual):
            raise UsageError("@pieces needs raw text, and cannot be combined with --monolingual")
        if self._text is None:
            return []
        name = "data-real" if experiment.monolingual else f"data{variant.suffix}"
        return self._text.stages(experiment.out, name, *variant)

    def data(self, pieces: int = 0, inline_casing: bool | None = None) -> Data:
        """Prepares it if need be. It has the synthetic pairs once `back_translate` has run."""
        if (variant := Variant(pieces, inline_casing)) not in self._real:
            stages = self.data_stages(*variant)
            run_stages(stages, self.executor)
            folder = self.experiment.data or stages[-1].outputs[0].parent
            data = self._real[variant] = Data(BinaryFolder(folder, *self.langs), variant.suffix)
            if not all(path.is_file() for path in data.raw("valid")):
                raise UsageError(f"{folder} has no validation text; prepare it with --validpref")
        return self._synthetic or self._real[variant]

    def run(self, method: Method, seed: int, share: float = 1) -> Run:
        if self.experiment.fine_tunes:  # A study parses its trials' methods afresh.
            fit_to_pretrained(method)
        return self.planner.run(method, seed, self.data(*self.variant(method)), share)

    def test_sets(self) -> list[TestSet]:
        """Checked as `evaluate` would check them, with the metric."""
        data = self.data()
        sets = test_sets(self.planner, data)
        for each in sets:
            clean = EvaluationSet(each.name, each.files.source, each.files.references)
            metrics_of(data, clean.read(), [self.experiment.metric], not self.planner.gpus)
        return sets

    def back_translation(self) -> list[Stage]:
        """The stage that adds the synthetic pairs, if there are to be any."""
        if self.experiment.monolingual is None:
            return []
        mixed = self.experiment.out / "data"
        if (mixed / RECORD_NAME).is_file() and "train1" not in Record.load(mixed).splits:
            raise UsageError(f"{mixed} has real pairs alone; give --monolingual another --out")
        self.data()
        return [with_synthetic_pairs(self.planner, self._real[Variant()])]

    def back_translate(self) -> None:
        for stage in self.back_translation():
            run_stages([stage], self.executor)
            self._synthetic = Data(BinaryFolder(stage.outputs[0].parent, *self.langs))

    def check(self, goals: Iterable[Stage], against_folders: bool = True) -> None:
        """Refuses a plan that clashes with what the folder holds, or that fairseq would refuse."""
        stages = in_order(goals)
        for stage in stages if against_folders else ():
            if all(path.is_file() for path in stage.inputs.values()):
                stage.check()
        self._rehearse([each for each in stages if isinstance(each, Training)], stages)

    def _rehearse(self, trainings: Sequence[Training], stages: Sequence[Stage]) -> None:
        # The other seeds differ in nothing that could fail.
        distinct = {
            repr({**each.settings, "--seed": None}): each
            for each in reversed(trainings)
            if not each.is_finished()
        }
        links = {each.outputs[0].parent: each for each in stages if isinstance(each, BothWays)}
        arguments = {}
        for training in reversed(distinct.values()):
            folder, *flags = training.commands[0].words[1:]
            if Path(folder) in links:  # They may not be there yet.
                folder = str(next(iter(links[Path(folder)].links.values())).parent)
            if self.experiment.tag and not self._synthetic:  # The real pairs' dictionary lacks it.
                flags.append("--advaug-protect=")
            arguments[training.name] = [folder, *flags]
        if arguments:
            own = [str(path) for each in stages if isinstance(each, Model) for path in each.outputs]
            with tempfile.TemporaryDirectory() as scratch:
                checks = Checks(
                    out=Path(scratch), name="checks", outputs=[], arguments=arguments, own_files=own
                )
                run_stages([checks], self.executor)
