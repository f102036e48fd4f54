"""Translate test sets with several systems, and score them beside finished translations."""

import functools
import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from fairseq_advaug.corpus.binary import BinaryFolder
from fairseq_advaug.errors import UsageError
from fairseq_advaug.evaluation import inputs, robustness
from fairseq_advaug.evaluation.inputs import Entry, EvaluationSet, read_aligned
from fairseq_advaug.evaluation.metrics import METRICS, Metric, Segments
from fairseq_advaug.evaluation.metrics.base import DEFAULT_COMET_MODEL
from fairseq_advaug.evaluation.results import CLEAN, Results, Run, p_key
from fairseq_advaug.evaluation.scores import DEFAULT_METRICS, Measure, measure, metric_setup
from fairseq_advaug.evaluation.significance import bootstrap_seed
from fairseq_advaug.evaluation.training_log import LOG_NAME, read_curves
from fairseq_advaug.evaluation.translation import System, best_device
from fairseq_advaug.inference.engines import check_search

__all__ = ["Evaluation", "Options", "evaluate", "read_aligned"]

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Options:
    beam: int = 5
    lenpen: float = 1.0
    tokenize: str | None = None  # sacreBLEU's tokeniser; by default, one that fits the text
    cpu: bool = False
    metrics: Sequence[str] = DEFAULT_METRICS  # Gains and figures are in the first.
    lowercase: bool = False
    comet_model: str = DEFAULT_COMET_MODEL
    source_lang: str | None = None  # By default, those of the data or of the first bundle.
    target_lang: str | None = None
    stand_ins: bool = False


class Evaluation:
    """Creating one checks the inputs. Then call `translate`, and then `score`."""

    def __init__(
        self,
        data: Path | None,
        entries: Sequence[Entry],
        test_sets: Sequence[EvaluationSet],
        options: Options,
    ) -> None:
        """The first entry is of the baseline. Checkpoints need `data`, their prepared folder."""
        check_search(options.beam, options.lenpen)
        self._entries, self._options = entries, options
        self._sources = {name: path for each in test_sets for name, path in each.sources.items()}
        for entry in entries:
            inputs.check_entry(entry, data, self._sources)
        settings = inputs.shared_settings(data, entries, options.source_lang, options.target_lang)
        settings = replace(settings, lowercase=settings.lowercase or options.lowercase)
        self._corpus = BinaryFolder(data, *settings.langs) if data else None
        self.results = inputs.read_texts(settings, entries, test_sets)

        references = [self.results.references_of(each.name) for each in test_sets]
        setup = metric_setup(settings, references, options.tokenize)
        self._setup = replace(setup, comet_model=options.comet_model, cpu=options.cpu)
        self._metrics = {name: self._metric(name) for name in options.metrics}
        self.results.metrics = {name: each.label for name, each in self._metrics.items()}
        self.results.signatures = {name: each.signature() for name, each in self._metrics.items()}
        # By the run's number and the set. Tokenising a detokenised output may give other words.
        self._own_words: dict[tuple[int, str], list[str]] = {}
        self.measures: dict[tuple[str, str], list[Measure]] = {}  # By set and metric, of each run.

    def _metric(self, name: str) -> Metric:
        if METRICS[name].needs_source and not all(self._sources.values()):
            raise UsageError(f"--metrics {name} reads the source too; give --source")
        return METRICS[name](self._setup)

    def translate(self, save: Callable[[int, Run, str], object] = lambda *_: None) -> None:
        """`save` gets each translation at once: its run's number, the run, and the set's name."""
        for number, (entry, run) in enumerate(
            zip(self._entries, self.results.runs, strict=True), 1
        ):
            system = self._load(entry.model, run) if entry.model else None
            for name in self._sources:
                if system:
                    self._translate_set(system, number, run, name)
                save(number, run, name)

    def with_each_lenpen(self, lenpens: Sequence[float]) -> Iterator[Results]:
        """In place of `translate` and `score`, for one model. It searches once for them all."""
        (entry,), (run,) = self._entries, self.results.runs
        assert entry.model is not None
        system = self._load(entry.model, run)
        system.engine.remember_searches()
        for lenpen in lenpens:
            self._options = replace(self._options, lenpen=lenpen)
            for name in self._sources:
                self._translate_set(system, 1, run, name)
            yield self.score()

    def _load(self, model: Path, run: Run) -> System:
        system = System(model, self._corpus, best_device(self._options.cpu))
        log = model / LOG_NAME if model.is_dir() else model.with_name(LOG_NAME)
        run.seed, run.curves = system.seed, read_curves(log) if log.is_file() else {}
        self.results.search = f"beam {self._options.beam}, length penalty {self._options.lenpen:g}"
        self.results.search += ", with stand-ins" * self._options.stand_ins
        return system

    def _translate_set(self, system: System, number: int, run: Run, name: str) -> None:
        path, lines, decode = self._sources[name], self.results.sources[name], system.target.decode
        logger.info(f"{run.checkpoint}: translating {path}")
        search = self._options.beam, self._options.lenpen
        pieces = system.translate(lines, str(path), *search)
        run.hypotheses[name] = texts = [decode(line) for line in pieces]
        if self._options.stand_ins:
            for place, text in enumerate(system.mend(lines, texts, *search)):
                if text != texts[place]:
                    texts[place], pieces[place] = text, " ".join(system.target.pieces(text))
        if system.target_tokenizer == self._setup.tokenizer:
            self._own_words[number, name] = [decode(line, detokenize=False) for line in pieces]

    def translations_of(self, number: int) -> dict[str, Any]:
        """What `translate` made for one run, in a form that JSON holds."""
        words = {name: lines for (own, name), lines in self._own_words.items() if own == number}
        return {"hypotheses": self.results.runs[number - 1].hypotheses, "words": words}

    def take_translations(self, number: int, stored: dict[str, Any]) -> None:
        """In place of `translate`, from `translations_of` in another process."""
        self.results.runs[number - 1].hypotheses = stored["hypotheses"]
        self._own_words |= {(number, name): lines for name, lines in stored["words"].items()}

    def score(self) -> Results:
        seed = bootstrap_seed() if len(self.results.systems) > 1 else None
        for name in self._sources:
            for key, metric in self._metrics.items():
                measures = {
                    id(run): measure(metric, self._segments(number, run, name), seed)
                    for number, run in enumerate(self.results.runs, 1)
                }
                self.measures[name, key] = list(measures.values())
                for run in self.results.runs:
                    scores, own = run.scores.setdefault(name, {}), measures[id(run)]
                    scores[key] = own.score
                    if run.system != self.results.runs[0].system:
                        baseline = measures[id(self.results.baseline_of(run))]
                        scores[p_key(key)] = own.p_value(baseline)
            self._score_robustness(name)
        return self.results

    def _score_robustness(self, name: str) -> None:
        results, clean = self.results, self.results.origin_of(name)
        sources, caseless = results.sources[name], None
        if robustness.differs_in_case_alone(sources, results.sources[clean]):
            caseless = self._caseless_metric
        for number, run in enumerate(results.runs, 1):
            scores, translations = run.scores[name], run.hypotheses[name]
            if (
                share := robustness.copied(sources, translations, self._setup.lowercase)
            ) is not None:
                scores[robustness.COPIED] = share
            if name != clean:
                scores[robustness.SIMILARITY] = robustness.similarity(
                    translations, run.hypotheses[clean]
                )
            if caseless:
                segments = replace(self._segments(number, run, name), tokenized=None)
                scores[robustness.CASELESS] = measure(caseless, segments, None).score

    @functools.cached_property
    def _caseless_metric(self) -> Metric:
        tokenizer = replace(self._setup.tokenizer, lowercase=True)
        return METRICS[self.results.main_metric](
            replace(self._setup, lowercase=True, tokenizer=tokenizer)
        )

    def _segments(self, number: int, run: Run, name: str) -> Segments:
        texts = self.results.sources[name], run.hypotheses[name], self.results.references_of(name)
        return Segments(*texts, self._own_words.get((number, name)))


def evaluate(
    data: Path,
    checkpoints: Sequence[tuple[str, Path]],
    sources: Mapping[str, Path],
    references: Sequence[Path],
    options: Options,
) -> Results:
    """For one test set. Checkpoints come with system names, and sources include CLEAN."""
    noisy = {name: path for name, path in sources.items() if name != CLEAN}
    test_set = EvaluationSet(CLEAN, sources[CLEAN], references, noisy)
    evaluation = Evaluation(data, [Entry(*each) for each in checkpoints], [test_set], options)
    evaluation.translate()
    return evaluation.score()
