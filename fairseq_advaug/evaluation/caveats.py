"""Why scores may mislead, in the words that the verdict, the page and the tables all use."""

from collections.abc import Iterator

from fairseq_advaug.evaluation import controls
from fairseq_advaug.evaluation.results import Results
from fairseq_advaug.evaluation.significance import FEWEST_SENTENCES, SIGNIFICANT
from fairseq_advaug.evaluation.training_log import has_diverged

_MORE_COPIED_WORDS = 5  # Points above the other system and the references. Names account for fewer.
_STRAY_SHARE = 0.01  # Most published test sets share a few sentences with their training text.
_LONGER = 1.05  # Times the other system's length.


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def is_too_small(results: Results, test_set: str) -> bool:
    return len(set(results.sentences_of(test_set))) < FEWEST_SENTENCES


def is_new_text(results: Results) -> bool:
    """Whether training and validation saw too little of the test sets to sway a verdict."""
    background = results.background
    size = sum(len(results.sentences_of(name)) for name in results.clean_sets)
    return not background.test_is_validation and background.kept <= _STRAY_SHARE * size


def data_notes(results: Results) -> list[str]:
    """What was done to the training pairs."""
    count, notes = results.background.left_out, list(results.background.findings)
    reason = "for sharing a sentence with the validation or the test set"
    return [f"Training left out {counted(count, 'pair')}, {reason}."] * bool(count) + notes


def warnings(results: Results) -> Iterator[str]:
    background = results.background
    if names := [run.name for run in results.runs if has_diverged(run.curves)]:
        yield (
            f"Diverged: {'; '.join(names)}. The loss shot up in training, so these scores do not "
            "show what the method can do. Try a lower learning rate."
        )
    if background.failed:
        yield (
            f"Diverged or failed, and so without scores: {'; '.join(background.failed)}. "
            "If train.log ends in a loss of NaN, try a lower learning rate."
        )
    if background.kept:
        yield (
            f"Training saw {counted(background.kept, 'test sentence')}, "
            "so the scores are higher than on new text."
        )
    if background.test_is_validation:
        yield (
            "The test set is also the validation set, which chose the checkpoints and the winner, "
            "so the scores are higher than on new text."
        )
    for name in results.clean_sets:
        yield from _warnings_of_set(results, name)


def _warnings_of_set(results: Results, name: str) -> Iterator[str]:
    where, main = f" on {name}" if results.further_references else "", results.main_metric
    if len(results.systems) > 1 and is_too_small(results, name):
        yield (
            f"No difference{where} can be told from chance. That takes {FEWEST_SENTENCES} "
            f"different sentences, and the set has {len(set(results.sentences_of(name)))}."
        )
    if useless := [each for each in results.systems if _is_useless(results, each, name)]:
        yield (
            f"No better{where} than the untranslated source, which scores "
            f"{results.controls[name][main]:.2f} {results.main_label}: {', '.join(useless)}."
        )
    for system in results.systems:
        is_news = not {system, results.baseline} <= set(useless)
        if is_news and (reason := _doubt_of_difference(results, name, system)):
            yield f"The scores of {system} and {results.baseline}{where} mislead: {reason}."


def _doubt_of_difference(results: Results, name: str, system: str) -> str | None:
    """None unless it differs from the baseline by more than chance. Old results lack controls."""
    differs = (results.p_value(system, name, results.main_metric) or 1) < SIGNIFICANT
    has_controls = results.format_version > 2
    return doubt(results, name, system, results.baseline) if differs and has_controls else None


def is_ruled_out(results: Results, test_set: str, system: str, lead: float) -> bool:
    """Whether the verdict would not count a lead of this sign over the baseline."""
    name = results.origin_of(test_set)
    is_alike = lead * results.lead(system, results.baseline, name, results.main_metric) > 0
    if diverged_among(results, system, results.baseline) or not is_new_text(results):
        return True
    return is_alike and _doubt_of_difference(results, name, system) is not None


def _is_useless(results: Results, system: str, test_set: str) -> bool:
    untranslated = results.controls.get(test_set, {}).get(results.main_metric)
    own = results.mean(system, test_set, results.main_metric)
    return untranslated is not None and own <= untranslated


def diverged_among(results: Results, *systems: str) -> list[str]:
    names = {run.system for run in results.runs if has_diverged(run.curves)}
    names |= {each.partition(", seed ")[0] for each in results.background.failed}
    return [each for each in systems if each in names]


def doubt(results: Results, test_set: str, *pair: str) -> str | None:
    """Why the one of two systems that scores more need not translate better."""
    main = results.main_metric
    behind, ahead = sorted(pair, key=lambda system: results.mean(system, test_set, main))

    def means(key: str) -> tuple[float, float]:
        return results.mean(ahead, test_set, key), results.mean(behind, test_set, key)

    if _is_useless(results, ahead, test_set):
        return f"{ahead} scores no more than the untranslated source"
    if test_set in results.controls:
        own, other = means(controls.COPIED_WORDS)
        usual = max(other, results.controls[test_set][controls.REFERENCES_COPIED_WORDS])
        if own > usual + _MORE_COPIED_WORDS:
            return f"{ahead} leaves more words untranslated, which the metric may reward"
    own, other = means(controls.LENGTH_RATIO)
    by_chance = results.lead(ahead, behind, test_set, controls.MISMATCHED)
    if own > _LONGER * other and by_chance > results.lead(ahead, behind, test_set, main) / 2:
        return (
            f"{ahead} writes more, and leads by {by_chance:.2f} even against the references of "
            "other sentences"
        )
    return None
