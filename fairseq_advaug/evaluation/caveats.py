"""Why scores may mislead, in the words that the verdict, the page and the tables all use."""

from collections.abc import Iterator

from fairseq_advaug.evaluation import controls
from fairseq_advaug.evaluation.results import Results
from fairseq_advaug.evaluation.significance import FEWEST_SENTENCES
from fairseq_advaug.evaluation.training_log import has_diverged

_MORE_COPIED_WORDS = 5  # Points above the other system and the references. Names account for fewer.
_LONGER = 1.05


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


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
        where = f" on {name}" if results.further_references else ""
        if len(results.systems) > 1 and results.size_of(name) < FEWEST_SENTENCES:
            yield (
                f"No difference{where} can be told from chance. That takes {FEWEST_SENTENCES} "
                f"test sentences at the least, and the set has {results.size_of(name)}."
            )
        if names := [each for each in results.systems if _is_useless(results, each, name)]:
            score = results.controls[name][results.main_metric]
            yield (
                f"No better{where} than the untranslated source, which scores {score:.2f} "
                f"{results.main_label}: {', '.join(names)}."
            )


def _is_useless(results: Results, system: str, test_set: str) -> bool:
    untranslated = results.controls.get(test_set, {}).get(results.main_metric)
    own = results.mean(system, test_set, results.main_metric)
    return untranslated is not None and own <= untranslated


def diverged_among(results: Results, *systems: str) -> list[str]:
    names = {run.system for run in results.runs if has_diverged(run.curves)}
    names |= {each.partition(", seed ")[0] for each in results.background.failed}
    return [each for each in systems if each in names]


def doubt(results: Results, ahead: str, behind: str, least_lead: float) -> str | None:
    """Why a lead on the first test set, of `least_lead` or more, is not one in translating."""
    name = results.clean_sets[0]

    def means(key: str) -> tuple[float, float]:
        return results.mean(ahead, name, key), results.mean(behind, name, key)

    if _is_useless(results, ahead, name):
        return f"{ahead} scores no more than the untranslated source"
    if name in results.controls:
        own, other = means(controls.COPIED_WORDS)
        usual = max(other, results.controls[name][controls.REFERENCES_COPIED_WORDS])
        if own > usual + _MORE_COPIED_WORDS:
            return f"{ahead} leaves more words untranslated, which the metric may reward"
    (own, other), by_chance = means(controls.LENGTH_RATIO), means(controls.MISMATCHED)
    if own > _LONGER * other and by_chance[0] - by_chance[1] >= least_lead:
        return (
            f"{ahead} writes more, and leads by {by_chance[0] - by_chance[1]:.2f} even against "
            "the references of other sentences"
        )
    return None
