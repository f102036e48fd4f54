"""Reads the output of fairseq-generate and fairseq-interactive."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from fairseq_advaug.errors import UsageError

_SOURCE = re.compile(r"S-(\d+)(?: (.*))?")
_HYPOTHESIS = re.compile(r"H-(\d+) \S+(?: (.*))?")


class Generated(NamedTuple):
    number: int
    source: str
    hypothesis: str


def best_translations(lines: Iterable[str], name: str) -> Iterator[Generated]:
    """Each input with its first hypothesis, in the order of the cleaned `lines`."""
    sources: dict[str, str] = {}
    found = False
    for line in lines:
        if match := _SOURCE.fullmatch(line):
            if match[1] in sources:
                raise _untranslated(name, match[1])
            sources[match[1]] = match[2] or ""
        elif (match := _HYPOTHESIS.fullmatch(line)) and match[1] in sources:
            found = True
            yield Generated(int(match[1]), sources.pop(match[1]), match[2] or "")
    if not found:
        raise UsageError(
            f"{name} has no S- and H- lines; "
            "give the whole output of fairseq-generate or fairseq-interactive, without --quiet"
        )
    if sources:
        raise _untranslated(name, next(iter(sources)))


def _untranslated(name: str, number: str) -> UsageError:
    return UsageError(
        f"{name} has S-{number} but no H-{number}, so fairseq was stopped or the file is cut "
        "short; generate again"
    )


def hypotheses_in_order(lines: Iterable[str], name: str) -> list[str]:
    """One hypothesis for each input line. fairseq-generate prints them sorted by length."""
    translations = sorted(best_translations(lines, name))
    for expected, translation in enumerate(translations):
        if translation.number > expected:
            raise UsageError(
                f"{name} has no translation of sentence {expected} (H-{expected}), so later lines "
                "would shift; generate again, without skipping inputs, or join all shards"
            )
        if translation.number < expected:
            raise UsageError(f"{name} has S-{translation.number} twice; give one run's output")
    # A model makes up a sentence even for a blank line.
    return [each.hypothesis if each.source else "" for each in translations]
