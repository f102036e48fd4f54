"""Measures beside the metrics, which show what a score is worth."""

import unicodedata
from collections.abc import Sequence

from sacrebleu import CHRF

from fairseq_advaug.noise.edits import WORD
from fairseq_advaug.text.items import find_items, lost_items

# Further keys of a run's scores. Each is there only for the test sets that it applies to.
COPIED_ITEMS, SIMILARITY, CASELESS = "copied", "similarity", "caseless"
LENGTH_RATIO, COPIED_WORDS = "length_ratio", "copied_words"
MISMATCHED = "mismatched"  # The first metric, against the references of other sentences.
REFERENCES_COPIED_WORDS = "references_copied_words"  # A key of `Results.controls`.


def length_ratio(translations: Sequence[str], references: Sequence[str]) -> float:
    """In characters, which every script has."""
    return sum(map(len, translations)) / sum(map(len, references))


def copied_words(sources: Sequence[str], translations: Sequence[str]) -> float:
    """The percentage of the translations' words that their sources have too, in any case."""
    copied = count = 0
    for source, translation in zip(sources, translations, strict=True):
        known, words = set(WORD.findall(source.casefold())), WORD.findall(translation.casefold())
        copied += sum(word in known for word in words)
        count += len(words)
    return 100 * copied / max(count, 1)


def copied_items(
    sources: Sequence[str], translations: Sequence[str], ignore_case: bool
) -> float | None:
    """The percentage of the sources' numbers, URLs and such that got through, if they have any."""
    wanted = sum(len(find_items(line)) for line in sources)
    pairs = zip(sources, translations, strict=True)
    lost = sum(len(lost_items(*pair, ignore_case)) for pair in pairs)
    return 100 * (wanted - lost) / wanted if wanted else None


def of_other_sentences(lines: Sequence[str]) -> list[str]:
    """Each line's place goes to one that is far away, since neighbours share their subject."""
    return [*lines[len(lines) // 2 :], *lines[: len(lines) // 2]]


def similarity(noisy: Sequence[str], clean: Sequence[str], references: Sequence[str]) -> float:
    """How much more a translation under noise is like its own clean one than like another's.

    The references, set against themselves, get 100. A model that ignores its input gets 0.
    """
    chrf = CHRF(lowercase=True)  # Capitals may rightly follow the source's.

    def by_chance(lines: Sequence[str], others: Sequence[str]) -> float:
        return chrf.corpus_score(lines, [of_other_sentences(others)]).score if lines[1:] else 0

    lead = chrf.corpus_score(noisy, [clean]).score - by_chance(noisy, clean)
    return 100 * min(max(lead, 0) / max(100 - by_chance(references, references), 1), 1)


def differs_in_case_alone(noisy: Sequence[str], clean: Sequence[str]) -> bool:
    def folded(line: str) -> list[str]:
        return unicodedata.normalize("NFC", line.upper().casefold()).split()

    return noisy != clean and all(folded(a) == folded(b) for a, b in zip(noisy, clean, strict=True))
