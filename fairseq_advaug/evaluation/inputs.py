"""What `evaluate` is given, read and checked before any slow work."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from fairseq_advaug.common.lines import count_aligned, read_lines
from fairseq_advaug.corpus.record import Record, Settings
from fairseq_advaug.errors import UsageError
from fairseq_advaug.evaluation.results import Results, Run
from fairseq_advaug.inference.bundle import open_bundle
from fairseq_advaug.text.languages import language_code

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class EvaluationSet:
    """A test set's files."""

    name: str
    source: Path | None  # Finished translations can be scored without one.
    references: Sequence[Path]
    noisy: Mapping[str, Path] = field(default_factory=dict)  # Further sources, by their names.

    @property
    def sources(self) -> dict[str, Path | None]:
        return {self.name: self.source, **self.noisy}


@dataclass(frozen=True)
class Entry:
    """One run of a system: a checkpoint or a bundle, or else a file for each source."""

    system: str
    model: Path | None = None
    hypotheses: Sequence[Path] = ()


def read_aligned(paths: Sequence[Path]) -> list[list[str]]:
    lines = {path: list(read_lines(path)) for path in dict.fromkeys(paths)}  # It may be a pipe.
    count = count_aligned(paths, lines.__getitem__)
    texts = [lines[path][:count] for path in paths]
    if not any(texts[0]):
        raise UsageError(f"{paths[0]} has no text; name a file with one sentence a line")
    return texts


def in_direction(settings: Settings, source: str | None, target: str | None) -> Settings:
    """A folder's settings for the direction that -s and -t name. By default, its own."""
    for langs in (settings.langs, settings.langs[::-1]):
        if source in (None, langs[0]) and target in (None, langs[1]):
            return replace(settings, source_lang=langs[0], target_lang=langs[1])
    raise UsageError(
        f"the data is in {' and '.join(settings.langs)}; give those as -s and -t, "
        "or name a folder that `prepare` or `adopt` has set up for your pair"
    )


def check_entry(entry: Entry, data: Path | None, sources: Mapping[str, Path | None]) -> None:
    if entry.model is None:
        if len(entry.hypotheses) != len(sources):
            raise UsageError(
                f"--hypotheses {entry.system} needs one file for each of {', '.join(sources)}, "
                f"and has {len(entry.hypotheses)}; for a further run, repeat the flag and the name"
            )
    elif not entry.model.exists():
        raise UsageError(
            f"{entry.model} is not a file; --system takes a name, then checkpoints or bundles"
        )
    elif not all(sources.values()):
        raise UsageError(f"--system {entry.system} has nothing to translate; give --source")
    elif data is None and not entry.model.is_dir():
        raise UsageError(
            f"{entry.model} has no tokeniser; name its data folder as DATA, or export a bundle"
        )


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


def read_texts(
    settings: Settings, entries: Sequence[Entry], test_sets: Sequence[EvaluationSet]
) -> Results:
    """Results that have the test sets and the finished translations, and no scores yet."""
    runs = [
        Run(each.system, str(each.model or ", ".join(map(str, each.hypotheses))), seed=None)
        for each in entries
    ]
    results = Results(*settings.langs, "finished translations", {}, {}, [], runs)
    names = [name for test_set in test_sets for name in test_set.sources]
    finished = [
        (run, dict(zip(names, entry.hypotheses, strict=True)))
        for run, entry in zip(runs, entries, strict=True)
        if entry.hypotheses
    ]
    for test_set in test_sets:
        paths = [*filter(None, test_set.sources.values()), *test_set.references]
        paths += [files[name] for _, files in finished for name in test_set.sources]
        texts = dict(zip(paths, read_aligned(paths), strict=True))
        references = [texts[path] for path in test_set.references]
        if results.references:
            results.further_references[test_set.name] = references
        else:
            results.references = references
        for name, path in test_set.sources.items():
            results.sources[name] = texts[path] if path else [""] * len(references[0])
            results.origins[name] = test_set.name
            for run, files in finished:
                run.hypotheses[name] = texts[files[name]]
    return results
