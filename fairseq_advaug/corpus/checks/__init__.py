"""Looks for damage in parallel text, before anything is learnt from it."""

import logging
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field
from itertools import islice
from pathlib import Path

from fairseq_advaug.common.lines import EncodingError, progress
from fairseq_advaug.common.versioned import Format
from fairseq_advaug.corpus.checks import lines
from fairseq_advaug.corpus.checks.base import Check, Damage
from fairseq_advaug.corpus.checks.copies import Copies
from fairseq_advaug.corpus.checks.languages import Languages
from fairseq_advaug.corpus.checks.shifts import Shifts
from fairseq_advaug.corpus.findings import Finding, Screening
from fairseq_advaug.errors import UsageError
from fairseq_advaug.readers.base import Pair, ParallelText

logger = logging.getLogger(__name__)

# A cause comes before its symptoms, since only the first refusal is shown.
_CHECKS: tuple[type[Check], ...] = (
    *(lines.Mojibake, lines.LostLetters, Languages, lines.Numbers, Copies, lines.Placeholders),
    *(Shifts, lines.Entities, lines.Markup),
)
_FORMAT = Format(1)
_SHOWN_CHARACTERS = 60


@dataclass
class Inspection:
    findings: list[Finding] = field(default_factory=list)
    dropped: set[int] = field(default_factory=set)  # The numbers of training pairs, from 1.

    def sound_pairs(self, train: ParallelText) -> Iterator[Pair]:
        numbered = enumerate(train.pairs(), start=1)
        return (pair for number, pair in numbered if number not in self.dropped)

    def save(self, path: Path) -> None:
        _FORMAT.save(path, {"findings": list(map(asdict, self.findings))})

    @classmethod
    def load(cls, path: Path) -> "Inspection":
        """For text that is made of the `sound_pairs`, and so has nothing more to drop."""
        return _FORMAT.read(path, lambda stored, _: cls([Finding(**x) for x in stored["findings"]]))


def inspect(texts: Mapping[str, ParallelText], screening: Screening) -> Inspection:
    """Only `train` loses pairs: a score on a filtered test set could be compared with no other."""
    for text in texts.values():
        _require_pairs(text)
    if screening.findings:
        return Inspection.load(screening.findings)
    inspection = Inspection()
    for split, text in texts.items():
        for check, damage in _damage_in(split, text):
            is_accepted = check in screening.accept
            drops = damage.drops and split == "train" and not (is_accepted or screening.keep_split)
            first, count = damage.numbers[0], len(damage.numbers)
            place = text.place(damage.side, first)
            shown = next(islice(text.pairs(), first - 1, None))[damage.side][:_SHOWN_CHARACTERS]
            if damage.refuses and not is_accepted:
                raise UsageError(
                    f"{split} has {damage.problem} in {count:,} of {text.size:,} pairs, first at "
                    f"{place} ({shown!r}); {damage.remedy}, or give --accept {check} if the text "
                    "is right as it is"
                )
            name = text.place(damage.side, first, whole_path=False)
            finding = Finding(check, split, damage.problem, count, text.size, name, drops)
            inspection.findings.append(finding)
            inspection.dropped.update(damage.numbers if drops else ())
            if is_accepted:
                logger.info(str(finding))
            else:
                way_out = f", or give --accept {check} to keep them" * drops
                logger.warning(f"warning: {finding} ({shown!r}); {damage.remedy}{way_out}")
    return inspection


def _require_pairs(text: ParallelText) -> None:
    try:
        if text.size == 0:
            verb = "are" if len(text.files) > 1 else "is"
            raise UsageError(f"{' and '.join(map(str, text.files))} {verb} empty; name some pairs")
    except EncodingError as error:
        raise UsageError(f"{error}; or name its encoding, as in --encoding utf-16") from None
    for cause, skipped in text.skipped.items():
        logger.warning(f"warning: {text.files[0]}: skipped {cause}: {skipped:,}")


def _damage_in(split: str, text: ParallelText) -> Iterator[tuple[str, Damage]]:
    kinds = [*_CHECKS, lines.Titles] if text.may_start_with_titles else _CHECKS
    checks = [kind(text.langs, text.size) for kind in kinds]
    for number, pair in enumerate(progress(text.pairs(), f"checking {split}", text.size), start=1):
        for check in checks:
            check.see(number, pair)
    return ((check.name, each) for check in checks for each in check.damage() if each.numbers)
