"""What noise does to each system, and whether numbers and URLs get through."""

import statistics
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from sacrebleu import CHRF

from fairseq_advaug.evaluation.results import Results
from fairseq_advaug.noise.verbatim import items

# Further keys of a run's scores. Each is there only for the test sets that it applies to.
COPIED, SIMILARITY, CASELESS = KEYS = ("copied", "similarity", "caseless")


def copied(sources: Sequence[str], translations: Sequence[str], ignore_case: bool) -> float | None:
    """The percentage of the sources' numbers and URLs that got through, if they have any."""
    wanted = found = 0
    for pair in zip(sources, translations, strict=True):
        source, translation = (items(line.lower() if ignore_case else line) for line in pair)
        wanted += source.total()
        found += (source & translation).total()
    return 100 * found / wanted if wanted else None


def similarity(noisy: Sequence[str], clean: Sequence[str]) -> float:
    """chrF of one translation against another. Capitals may rightly follow the source's."""
    return CHRF(lowercase=True).corpus_score(noisy, [clean]).score


def differs_in_case_alone(noisy: Sequence[str], clean: Sequence[str]) -> bool:
    def folded(line: str) -> list[str]:
        return unicodedata.normalize("NFC", line.upper().casefold()).split()

    return noisy != clean and all(folded(a) == folded(b) for a, b in zip(noisy, clean, strict=True))


@dataclass(frozen=True)
class Grid:
    caption: str
    headings: list[str]
    rows: list[list[str]]  # One for each system.


def grids(results: Results) -> list[Grid]:
    main, first = results.main_metric, results.runs[0].scores
    found = []
    if len(results.sources) > len(results.clean_sets):
        caption = f"{results.metrics[main]} under noise."
        if any(CASELESS in scores for scores in first.values()):
            caption += " Where the noise changes only case, the score ignores case."
        found.append(_grid(results, caption, lambda x: x.get(CASELESS, x[main])))
    for key, caption in (
        (SIMILARITY, "chrF of the translation under noise against the system's own clean one."),
        (COPIED, "The percentage of the source's numbers and URLs that the translation has too."),
    ):
        if any(key in scores for scores in first.values()):
            found.append(_grid(results, caption, lambda x, key=key: x.get(key)))  # type: ignore[misc]
    return found


def _grid(results: Results, caption: str, read: Callable[[dict[str, float]], float | None]) -> Grid:
    sets = [name for name in results.sources if read(results.runs[0].scores[name]) is not None]
    rows = [
        [system, *(f"{statistics.mean(read(r.scores[x]) or 0 for r in runs):.1f}" for x in sets)]
        for system, runs in results.systems.items()
    ]
    return Grid(caption, ["system", *sets], rows)
