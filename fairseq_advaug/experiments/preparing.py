"""Prepares the data that the methods train on, without the pairs that would flatter a test."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from fairseq_advaug.common.lines import read_lines
from fairseq_advaug.corpus.binary import BinaryFolder
from fairseq_advaug.corpus.leaks import count_seen
from fairseq_advaug.corpus.record import RECORD_NAME, Record
from fairseq_advaug.errors import UsageError
from fairseq_advaug.evaluation.results import Background
from fairseq_advaug.experiments.checking import Checked
from fairseq_advaug.experiments.data import Data
from fairseq_advaug.experiments.experiment import Experiment
from fairseq_advaug.experiments.methods import Method
from fairseq_advaug.experiments.raw_text import preparation
from fairseq_advaug.experiments.resolve import Vocabulary, resolve
from fairseq_advaug.experiments.stages.back_translation import with_synthetic_pairs
from fairseq_advaug.experiments.stages.monolingual import FOLDER_NAME, WithMonolingual
from fairseq_advaug.experiments.stages.text import REPEATS_NAME, PreparedFolder, WithoutHeldOut
from fairseq_advaug.experiments.stages.training import has_trained_on
from fairseq_advaug.runner.scheduler import in_order, run_stages
from fairseq_advaug.runner.stage import Stage
from fairseq_advaug.text.same import SentenceSet

Prepared = dict[Vocabulary, Data]  # The first is the experiment's own.


def prepare(checked: Checked, methods: Sequence[Method], scratch: Path | None = None) -> Prepared:
    """It trains nothing, so data with synthetic pairs may be still to come.

    With `scratch`, whatever the experiment's folder lacks is written there instead.
    """
    experiment = checked.experiment
    resolved = [resolve(method, experiment) for method in methods]
    both_ways = experiment.has_rounds or any(each.learns_both_directions for each in resolved)
    prepared = {}
    for vocabulary in dict.fromkeys([Vocabulary(), *(each.vocabulary for each in resolved)]):
        if folder := experiment.data:
            data = Data(folder, BinaryFolder(folder, *experiment.langs))
        else:
            choices = checked.recommendation.pieces, both_ways, checked.keeps_split
            stage_in = partial(preparation, experiment, vocabulary, *choices)
            data = _made(checked, stage_in, vocabulary.suffix, scratch)
        if not all(path.is_file() for path in data.readable().raw("valid")):
            raise UsageError(f"{data.path} has no validation text; prepare it with --validpref")
        data = _without_held_out(checked, data, scratch)
        if experiment.texts and not _began_with_raw_lines(experiment.out):
            data = _with_text(checked, data, scratch)
        if experiment.has_reverse_model:
            stage = with_synthetic_pairs(checked.planner, data)
            needs = (*data.made_by, stage)
            data = Data(stage.folder, data.corpus, made_by=needs)
            if all(each.is_finished() for each in in_order(needs)):
                data = Data(stage.folder, BinaryFolder(stage.folder, *experiment.langs), "", needs)
                data = _without_held_out(checked, data, scratch)
        prepared[vocabulary] = data
    return prepared


def check_against_folder(goals: Sequence[Stage]) -> None:
    """Refuses stages that clash with work that is there."""
    for stage in in_order(goals):
        if all(path.is_file() for path in stage.inputs.values()):
            stage.check()


def _made(
    checked: Checked,
    stage_in: Callable[[Path], PreparedFolder],
    suffix: str,
    scratch: Path | None,
    before: Sequence[Stage] = (),
) -> Data:
    """`stage_in` gives the stage for an experiment's folder."""
    stage = done = stage_in(checked.experiment.out)
    if scratch and not all(each.is_finished() for each in in_order([stage])):
        check_against_folder([stage])
        done = stage_in(scratch)
    run_stages([done], checked.executor)
    corpus = BinaryFolder(done.folder, *checked.experiment.langs)
    return Data(stage.folder, corpus, suffix, (*before, stage))


def _began_with_raw_lines(out: Path) -> bool:
    """Its reverse model has translated the lines as they were given, so it goes on with those."""
    return any(out.glob("reverse/checkpoint*.pt")) and not (out / FOLDER_NAME).exists()


def _with_text(checked: Checked, real: Data, scratch: Path | None) -> Data:
    experiment, out = checked.experiment, checked.experiment.out
    is_first = (out / "data" / RECORD_NAME).is_file() and not (out / FOLDER_NAME).exists()
    if is_first and "train1" not in Record.load(out / "data").splits:
        raise UsageError(f"{out / 'data'} has real pairs alone; give --monolingual another --out")
    stage_in = partial(WithMonolingual.of, experiment, real)
    if (earlier := stage_in(out)).outputs[0].is_file() and not checked.keeps_split:
        _refuse_learnt(
            checked, Data(earlier.folder, BinaryFolder(earlier.folder, *experiment.langs))
        )
    return _made(checked, stage_in, real.suffix, scratch, real.made_by)


def _without_held_out(checked: Checked, data: Data, scratch: Path | None) -> Data:
    """`prepare` has seen to this for raw text, unless a test set has been added since."""
    experiment, out = checked.experiment, checked.experiment.out
    if checked.keeps_split:
        return data
    further = [path for files in experiment.test_files.values() for path in files]
    given = "data-real" if experiment.texts else "data"
    name = given if data.path == experiment.data else data.path.name
    stage_in = partial(WithoutHeldOut.of, data, further, f"{name}-unseen")
    if (copy := stage_in(out)).is_of_the_same_data():
        earlier = Data(copy.folder, BinaryFolder(copy.folder, *experiment.langs), data.suffix)
        data = replace(earlier, made_by=data.made_by) if _is_in_use(out, earlier) else data
    if not _seen_sets(experiment, data):
        return data
    _refuse_learnt(checked, data)
    return _made(checked, stage_in, data.suffix, scratch, data.made_by)


def _refuse_learnt(checked: Checked, data: Data) -> None:
    out = checked.experiment.out
    if (seen := _seen_sets(checked.experiment, data)) and _is_in_use(out, data):
        raise UsageError(
            f"the models in {out} were trained on {seen[0]}, so their scores on it would mean "
            "little; name another --out, or give --keep-split again if this one began with it"
        )


def _is_in_use(out: Path, data: Data) -> bool:
    last_part = data.corpus.parts("train", data.corpus.target_lang)[-1]
    return has_trained_on(out, Path(f"{last_part}.bin"))


def _seen_sets(experiment: Experiment, data: Data) -> list[str]:
    sets = {"valid": data.readable().raw("valid")} | data.readable().test_files(experiment)
    counts = {name: count_seen(data.corpus.path, files) for name, files in sets.items()}
    return [f"{count:,} lines of the set '{name}'" for name, count in counts.items() if count]


def background_of(experiment: Experiment, data: Data, test: str) -> Background:
    """What a verdict on this test set must say of the data."""
    readable, record = data.readable(), Record.load(data.corpus.path)
    files, valid = readable.test_files(experiment)[test], readable.raw("valid")
    repeats = experiment.out / "text" / REPEATS_NAME
    is_held_out = any(stage.name == "text" for stage in in_order(data.made_by))
    held_back = sum(1 for _ in read_lines(repeats)) if is_held_out and repeats.is_file() else 0
    return Background(
        left_out=record.left_out + held_back,
        kept=count_seen(data.corpus.path, files),
        test_is_validation=SentenceSet(read_lines(valid[0])).has_most_of(read_lines(files[0])),
        findings=list(map(str, record.findings)),
    )
