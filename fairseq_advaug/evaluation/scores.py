"""Translations in, results out: each metric, its significance, and the controls."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from fairseq_advaug.corpus.record import Settings
from fairseq_advaug.errors import UsageError
from fairseq_advaug.evaluation import controls
from fairseq_advaug.evaluation.caveats import is_too_small
from fairseq_advaug.evaluation.inputs import Texts
from fairseq_advaug.evaluation.metrics import METRICS, Metric, MetricSetup, Segments
from fairseq_advaug.evaluation.results import Results, Run, p_key
from fairseq_advaug.evaluation.significance import resampled_scores, significance

_SAMPLE_LINES = 200


def metrics_for(
    settings: Settings, sets: Sequence[Texts], names: Sequence[str], **options: Any
) -> dict[str, Metric]:
    """Fails if one could not score, so call it before any work. `options` are MetricSetup's."""
    for name in names:
        if METRICS[name].needs_source and not all(any(each.sources[each.name]) for each in sets):
            raise UsageError(f"--metrics {name} reads the source too; give --source")
    counts = {sum(map(bool, row)) for each in sets for row in zip(*each.references, strict=True)}
    counts.discard(0)
    lines = [line for each in sets for line in _segments(each, each.name).references[0]]
    setup = MetricSetup(
        *settings.langs,
        settings.lowercase,
        settings.tokenizer_for(settings.target_lang),
        sample=lines[:: max(1, len(lines) // _SAMPLE_LINES)],
        reference_count=counts.pop() if len(counts) == 1 else None,
        **options,
    )
    return {name: METRICS[name](setup) for name in names}


def score(runs: Sequence[Run], sets: Sequence[Texts], metrics: Mapping[str, Metric]) -> Results:
    """The first run is of the baseline, and gains are in the first metric."""
    main = next(iter(metrics.values()))
    results = Results(
        main.setup.source_lang,
        main.setup.target_lang,
        _search_of(runs),
        signatures={key: metric.signature() for key, metric in metrics.items()},
        sources={name: lines for each in sets for name, lines in each.sources.items()},
        references=sets[0].references,
        runs=[replace(run, scores={}, resampled={}) for run in runs],
        metrics={key: metric.label for key, metric in metrics.items()},
        further_references={each.name: each.references for each in sets[1:]},
        origins={name: each.name for each in sets for name in each.sources},
    )
    for texts in sets:
        for name in texts.sources:
            for key, metric in metrics.items():
                _score_systems(results, texts, name, key, metric)
            for run in results.runs:
                run.scores[name] |= _controls_of(run, texts, name, main, len(results.systems) > 1)
            if controls.differs_in_case_alone(texts.sources[name], texts.sources[texts.name]):
                _score_without_case(results.runs, texts, name, main)
        if any(texts.sources[texts.name]):
            results.controls[texts.name] = _untranslated(texts, metrics)
    return results


def _segments(texts: Texts, name: str, run: Run | None = None) -> Segments:
    """Without a run, the source stands for its own translation.

    A blank is no reference. Another reference of its line takes its place, which changes no
    n-gram's count, and a line that has none is left out.
    """
    rows = [[each for each in row if each] for row in zip(*texts.references, strict=True)]

    def scored(lines: Sequence[str]) -> list[str]:
        return [line for line, row in zip(lines, rows, strict=True) if row]

    return Segments(
        scored(texts.sources[name]),
        scored(run.hypotheses[name] if run else texts.sources[name]),
        [[row[i % len(row)] for row in rows if row] for i in range(len(texts.references))],
        scored(run.words[name]) if run and name in run.words else None,
    )


def _total(metric: Metric, segments: Segments) -> float:
    return metric.score(metric.statistics(segments).sum(0))


def _score_systems(results: Results, texts: Texts, name: str, key: str, metric: Metric) -> None:
    is_tested = len(results.systems) > 1 and not is_too_small(results, name)
    baseline: list[list[float]] = []
    for runs in results.systems.values():
        resampled = []
        for run in runs:
            statistics = metric.statistics(_segments(texts, name, run))
            run.scores.setdefault(name, {})[key] = metric.score(statistics.sum(0))
            if is_tested:
                resampled.append(resampled_scores(statistics, metric.score))
                run.resampled.setdefault(name, resampled[-1])
        if baseline:
            p_value = significance(baseline, resampled).p_value
            for run in runs:
                run.scores[name][p_key(key)] = p_value
        baseline = baseline or resampled


def _controls_of(
    run: Run, texts: Texts, name: str, main: Metric, is_compared: bool
) -> dict[str, float]:
    own, clean = (_segments(texts, each, run) for each in (name, texts.name))
    lines, references = own.hypotheses, own.references[0]
    found = {controls.LENGTH_RATIO: controls.length_ratio(lines, references)}
    if any(texts.sources[name]):
        found[controls.COPIED_WORDS] = controls.copied_words(own.sources, lines)
    if (share := controls.copied_items(own.sources, lines, main.setup.lowercase)) is not None:
        found[controls.COPIED_ITEMS] = share
    if name != texts.name:
        found[controls.SIMILARITY] = controls.similarity(lines, clean.hypotheses, references)
    elif is_compared:
        others = Segments(own.sources, controls.of_other_sentences(lines), own.references)
        found[controls.MISMATCHED] = _total(main, others)
    return found


def _score_without_case(runs: Sequence[Run], texts: Texts, name: str, main: Metric) -> None:
    tokenizer = replace(main.setup.tokenizer, lowercase=True)
    caseless = type(main)(replace(main.setup, lowercase=True, tokenizer=tokenizer))
    for run in runs:
        segments = replace(_segments(texts, name, run), tokenized=None)
        run.scores[name][controls.CASELESS] = _total(caseless, segments)


def _untranslated(texts: Texts, metrics: Mapping[str, Metric]) -> dict[str, float]:
    segments = _segments(texts, texts.name)
    share = controls.copied_words(segments.sources, segments.references[0])
    scores = {key: _total(metric, segments) for key, metric in metrics.items()}
    return {**scores, controls.REFERENCES_COPIED_WORDS: share}


def _search_of(runs: Sequence[Run]) -> str:
    if not (searches := [(run.beam, run.lenpen) for run in runs if run.beam]):
        return "finished translations"
    beams, lenpens = (
        " or ".join(f"{value:g}" for value in sorted(set(values)))
        for values in zip(*searches, strict=True)
    )
    return f"beam {beams}, length penalty {lenpens}"
