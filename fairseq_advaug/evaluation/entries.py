"""The systems that `evaluate` is given: models, or finished translations."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from fairseq_advaug.corpus.record import TRAINED_ON_NAME, Record, Settings
from fairseq_advaug.errors import UsageError
from fairseq_advaug.evaluation.inputs import (
    Entry,
    EvaluationSet,
    Texts,
    in_direction,
    read_aligned,
    short_names,
)
from fairseq_advaug.evaluation.results import Background, Run
from fairseq_advaug.evaluation.training_log import LOG_NAME, read_curves
from fairseq_advaug.inference.bundle import open_bundle
from fairseq_advaug.inference.loading import load_bundle, load_checkpoint
from fairseq_advaug.inference.search import Search
from fairseq_advaug.inference.translator import Translator
from fairseq_advaug.text.languages import language_code

logger = logging.getLogger(__name__)


def read_entries(
    entries: Sequence[Entry], sets: Sequence[EvaluationSet], data: Path | None
) -> tuple[list[Run], list[Texts]]:
    """A run for each entry, with its translations if they are finished, and each set's lines."""
    sources = {name: path for each in sets for name, path in each.sources.items()}
    runs, files, texts = [], [], []
    names = short_names([path for entry in entries for path in entry.paths])
    for entry in entries:
        entry.check(data, sources)
        runs.append(Run(entry.system, ", ".join(names[path] for path in entry.paths), seed=None))
        files.append(dict(zip(sources, entry.hypotheses, strict=False)))
    for each in sets:
        finished = [own[name] for own in files if own for name in each.sources]
        lines = read_aligned([*each.paths, *finished])
        texts.append(each.read(lines))
        for run, own in zip(runs, files, strict=True):
            run.hypotheses |= {name: lines[own[name]] for name in each.sources if own}
    return runs, texts


def translate_set(run: Run, translator: Translator, texts: Texts, search: Search) -> None:
    """Gives the run its translations of each source, just as `translate` would give them."""
    for name, lines in texts.sources.items():
        best = translator.best(lines, search, f"the source '{name}'")
        run.hypotheses[name] = [each.text for each in best]
        run.words[name] = [translator.scored_words(each) for each in best]


def fill_run(
    run: Run,
    model: Path,
    data: Path | None,
    settings: Settings,
    sets: Sequence[Texts],
    search: Search,
    cpu: bool,
) -> None:
    """Give a model's run its translations. A checkpoint needs `data`; a bundle has its own."""
    from fairseq_advaug.corpus.binary import BinaryFolder

    if data is None or model.is_dir():
        translator, log = load_bundle(model, cpu), model / LOG_NAME
    else:
        corpus = BinaryFolder(data, *settings.langs)
        translator, log = load_checkpoint(model, corpus, cpu), model.with_name(LOG_NAME)
    run.seed, run.curves = translator.seed, read_curves(log) if log.is_file() else {}
    run.beam = search.beam
    run.lenpen = translator.lenpen if search.lenpen is None else search.lenpen
    for texts in sets:
        logger.info(f"{model}: translating {', '.join(texts.sources)}")
        translate_set(run, translator, texts, search)
    if translator.target.tokenizer != settings.tokenizer_for(settings.target_lang):
        run.words.clear()


def background_of(entries: Sequence[Entry], data: Path | None, sets: Sequence[Texts]) -> Background:
    """What the models' folders tell of their training pairs."""
    background = Background()
    folders = {each.model if each.model.is_dir() else data for each in entries if each.model}
    if data and data in folders:
        record = Record.load(data)
        background.left_out, background.findings = record.left_out, [*map(str, record.findings)]
    # An older folder lacks this file, and decoding a large corpus would take minutes.
    if folders := {each for each in folders if each and (each / TRAINED_ON_NAME).is_file()}:
        from fairseq_advaug.corpus.trained_on import TrainedOn

        seen = [found for each in folders if each and (found := TrainedOn.load(each))]
        rows = (row for x in sets for row in zip(x.sources[x.name], *x.references, strict=True))
        background.kept = sum(any(each.has_any(row) for each in seen) for row in rows)
    return background


def shared_settings(
    data: Path | None, entries: Sequence[Entry], source: str | None, target: str | None
) -> Settings:
    """The languages and the words that all systems are scored by: the data's, or a bundle's."""
    bundles = {
        each.model: in_direction(Record.load(each.model).settings, *manifest.langs)
        for each in entries
        if each.model and each.model.is_dir() and (manifest := open_bundle(each.model))
    }
    if data:
        settings = in_direction(Record.load(data).settings, source, target)
    elif bundles:
        first = next(iter(bundles.values()))
        settings = replace(
            first, source_lang=source or first.source_lang, target_lang=target or first.target_lang
        )
    else:
        settings = Settings(source or "source", target or "target")
    for folder, own in bundles.items():
        _check_languages(folder, own.langs, settings.langs)
        if own.lowercase and not settings.lowercase:
            logger.warning(f"warning: {folder} writes lower case, so all scores ignore case")
            settings = replace(settings, lowercase=True)
    return settings


def _check_languages(bundle: Path, own: tuple[str, str], wanted: tuple[str, str]) -> None:
    own_codes, codes = ([language_code(lang) for lang in pair] for pair in (own, wanted))
    message = f"{bundle} translates {'-'.join(own)}, and the test is of {'-'.join(wanted)}"
    if own == wanted[::-1] or (own_codes != codes and own_codes == codes[::-1]):
        raise UsageError(f"{message}; name a bundle of that direction, or give -s and -t")
    if own_codes != codes:  # They may be two names that users made up for one language.
        logger.warning(f"warning: {message}")
