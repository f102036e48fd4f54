"""Refuses all that can be refused before the data is prepared, and settles the open choices."""

import itertools
import re
from dataclasses import dataclass, replace

import torch

from fairseq_advaug.corpus.binary import BinaryFolder
from fairseq_advaug.corpus.leaks import count_seen
from fairseq_advaug.corpus.record import Record
from fairseq_advaug.errors import UsageError
from fairseq_advaug.evaluation.inputs import in_direction
from fairseq_advaug.evaluation.metrics import METRICS
from fairseq_advaug.experiments import presets
from fairseq_advaug.experiments.experiment import Experiment
from fairseq_advaug.experiments.methods import Method, parse_method
from fairseq_advaug.experiments.origin import check_origin, origin_of
from fairseq_advaug.experiments.raw_text import find_texts
from fairseq_advaug.experiments.recommendation import Recommendation, recommend
from fairseq_advaug.experiments.resolve import check_methods, resolve
from fairseq_advaug.experiments.runs import Planner
from fairseq_advaug.experiments.stages.noise import check_noise
from fairseq_advaug.inference.bundle import open_bundle
from fairseq_advaug.inference.search import Search
from fairseq_advaug.model.execution import has_bf16
from fairseq_advaug.runner.executors import Executor
from fairseq_advaug.runner.launching import executor_for
from fairseq_advaug.runner.worker import import_user_dir

_OWN_SUBWORDS = {"bpe_merges", "sentencepiece"}  # As in `prepare`, each side then has its own.


@dataclass(frozen=True)
class Checked:
    experiment: Experiment  # With its languages, length and shared settings filled in.
    methods: list[Method]
    recommendation: Recommendation
    executor: Executor
    planner: Planner

    @property
    def keeps_split(self) -> bool:
        return self.experiment.keep_split or self.recommendation.began_with_version_1


def check(experiment: Experiment) -> Checked:
    """It writes nothing."""
    experiment = _with_back_translation(_with_languages(experiment))
    experiment, methods, recommendation = check_options(experiment, _count_pairs(experiment))
    if experiment.like and not (experiment.keep_split or recommendation.began_with_version_1):
        for name, files in experiment.test_files.items():
            if count := count_seen(experiment.like, files):
                raise UsageError(
                    f"the model of {experiment.like} was trained on {count:,} lines of the set "
                    f"'{name}', so its scores on it would mean little; leave out those lines"
                )
    executor = executor_for(experiment.resources)
    # A cluster's nodes may lack what this machine has.
    may_choose = experiment.executor == "local" and not recommendation.began_with_version_1
    planner = Planner(experiment, executor.gpus, may_choose and has_bf16(torch.device("cpu")))
    return Checked(experiment, methods, recommendation, executor, planner)


def check_options(
    experiment: Experiment, pairs: int = 0
) -> tuple[Experiment, list[Method], Recommendation]:
    """All that needs no text."""
    import_user_dir(experiment.user_dir)
    check_origin(experiment)
    recommendation = recommend(experiment, pairs)
    usual_epochs = None if experiment.updates else origin_of(experiment).size.epochs
    experiment = replace(
        experiment,
        epochs=experiment.epochs or usual_epochs,
        shared_settings=experiment.shared_settings or recommendation.shared_settings,
        # Such a folder keeps its split anyway, and its records know nothing of the option.
        keep_split=experiment.keep_split and not recommendation.began_with_version_1,
    )
    if experiment.start and experiment.lenpen == Experiment.lenpen:
        lenpens = {*experiment.lenpen, open_bundle(experiment.start).lenpen}
        experiment = replace(experiment, lenpen=tuple(sorted(lenpens)))
    methods = [parse_method(text, recommendation.preset) for text in experiment.method]
    check_methods(methods, experiment)
    check_noise(experiment)
    _check_scoring(experiment, methods)
    return experiment, methods, recommendation


def _check_scoring(experiment: Experiment, methods: list[Method]) -> None:
    METRICS[experiment.metric]
    own = (resolve(each, experiment).settings.get("lenpen", 1) for each in methods)
    for lenpen in [*experiment.lenpen, *own]:
        Search(experiment.beam, float(lenpen))
    names = [name for name, *files in experiment.test if len(files) > 1]
    if len({x for x in names if re.fullmatch(r"\w[\w.-]*", x)}) < len(experiment.test):
        raise UsageError("each --test takes a short name of its own, a source, and references")


def _with_languages(experiment: Experiment) -> Experiment:
    source, target = experiment.source_lang, experiment.target_lang
    ways = [experiment.data, experiment.trainpref, experiment.source_file or experiment.target_file]
    if sum(way is not None for way in ways) != 1:
        raise UsageError(
            "name the text in one way: by --trainpref, by --source-file and --target-file, "
            "or by --data with a prepared folder"
        )
    raw = experiment.validpref or experiment.testpref or experiment.pieces or experiment.prepare
    if experiment.data and raw:
        raise UsageError("--data is prepared already; leave out the options for raw text")
    if experiment.start:
        langs = open_bundle(experiment.start).langs
        if (source or langs[0], target or langs[1]) != langs:
            raise UsageError(f"--from translates {' to '.join(langs)}; leave out -s and -t")
        source, target = langs
    elif folder := experiment.data or experiment.like:
        settings = Record.load(folder).settings
        source, target = in_direction(settings, source, target).langs
        is_one_way = experiment.has_text or any("word:" in each for each in experiment.noise)
        if experiment.data and is_one_way and (source, target) != settings.langs:
            raise UsageError(
                f"--monolingual and --noise word need data in the direction {source}-{target}; "
                "prepare the text with those as -s and -t"
            )
    elif experiment.source_file and experiment.target_file:
        source = source or experiment.source_file.suffix[1:]
        target = target or experiment.target_file.suffix[1:]
    return replace(experiment, source_lang=source, target_lang=target)


def _with_back_translation(experiment: Experiment) -> Experiment:
    """Two dictionaries need a reverse model, and so does a folder that began with one."""
    if not experiment.texts:
        return experiment
    for file in itertools.chain(*experiment.texts.values()):
        if not file.is_file():
            raise UsageError(f"{file} not found; name a file of text without translations")
    folder, epochs = experiment.data or experiment.like, experiment.reverse_epochs
    options = experiment.prepare
    is_joined = options.get("joined_dictionary") or not options.keys() & _OWN_SUBWORDS
    is_joined = BinaryFolder(folder, *experiment.langs).is_joined if folder else is_joined
    if experiment.has_further_parts:
        raise UsageError(f"{experiment.data} already has a train1; name the folder of real pairs")
    if not is_joined or any(experiment.out.glob("reverse/checkpoint*.pt")):
        epochs = epochs or presets.REVERSE_EPOCHS
    if epochs:
        usual = presets.PLAIN_GENERATION
    elif experiment.monolingual and experiment.source_monolingual:
        usual = presets.GENERATION_OF_BOTH_LANGUAGES
    else:
        usual = presets.GENERATION_OF_ONE_LANGUAGE
    upsample = experiment.upsample or (1 if epochs else presets.UPSAMPLING_IN_ROUNDS)
    generation = experiment.generation or usual
    return replace(experiment, reverse_epochs=epochs, generation=generation, upsample=upsample)


def _count_pairs(experiment: Experiment) -> int:
    """Raw text is read only until it is known to be a large corpus."""
    if experiment.data:
        corpus = BinaryFolder(experiment.data, *experiment.langs)
        return len(corpus.dataset("train", corpus.source_lang))
    pairs = find_texts(experiment)["train"].pairs()
    return sum(1 for _ in itertools.islice(pairs, presets.MOST_PAIRS_OF_SMALL_CORPUS + 1))
