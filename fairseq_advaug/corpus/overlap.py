"""Keeps the validation and test sentences of `prepare` out of its training pairs."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from fairseq_advaug.common.lines import COMPRESSED_SUFFIXES, clean_sentence, text_lines, write_lines
from fairseq_advaug.corpus.findings import Screening
from fairseq_advaug.corpus.leaks import LEFT_OUT_NAME
from fairseq_advaug.corpus.trained_on import TrainedOn
from fairseq_advaug.errors import UsageError
from fairseq_advaug.readers import FORMATS, find_text
from fairseq_advaug.readers.base import FileOptions, Pair, ParallelText
from fairseq_advaug.text.same import SentenceSet

logger = logging.getLogger(__name__)

# What a model has learnt cannot be taken back, and any two texts share a "Thank you".
_TOLERATED_SHARE = 0.02


def _sentences_in(file: Path, langs: Pair) -> Iterator[str]:
    """Of a file of --leave-out. Read as one line, a pair would equal no sentence of training."""
    endings = {ending for kind in FORMATS.values() for ending in kind.suffixes} - {".txt"}
    name = file.with_suffix("") if file.suffix.lower() in COMPRESSED_SUFFIXES else file
    if name.suffix.lower() in endings:
        for pair in find_text(str(file), "--leave-out", langs, FileOptions()).pairs():
            yield from pair
        return
    with file.open("rb") as stream:
        for number, line in enumerate(text_lines(stream, str(file)), start=1):
            for text in dict.fromkeys([line, *line.split("\t")]):
                yield clean_sentence(text, f"{file}, line {number}")


class Overlap:
    """Creating one refuses held-out sets that no choice of training pairs could make fair."""

    def __init__(
        self,
        held_out: Mapping[str, ParallelText],
        screening: Screening,
        like: Path | None,
        langs: Pair,
    ) -> None:
        self._texts, self._keeps_split = held_out, screening.keep_split
        self._further = [x for file in screening.leave_out for x in _sentences_in(file, langs)]
        self._held_out = SentenceSet(self.lines())
        self._trained_on = self._inherited(like) if like else TrainedOn()
        if not self._keeps_split:
            self._refuse_validation_as_test()
        if like and not self._keeps_split:
            self._refuse_learnt_sets(like)

    def lines(self) -> Iterator[str]:
        yield from self._further
        yield from (side for text in self._texts.values() for pair in text.pairs() for side in pair)

    def admit(self, keys: Sequence[str]) -> bool:
        """Whether to train on the pair whose sentences have these keys, which is then noted."""
        is_admitted = self._keeps_split or self._held_out.keys.isdisjoint(keys)
        if is_admitted:
            self._trained_on.add_keys(keys)
        return is_admitted

    def save(self, folder: Path) -> None:
        self._trained_on.save(folder)
        if self._further:
            write_lines(folder / LEFT_OUT_NAME, self._further)

    def report(self, split: str) -> int:
        """How many of its pairs share a sentence with training, after all."""
        text, numbers = self._texts[split], self._learnt(split)
        if numbers:
            logger.warning(
                f"warning: {split}: {len(numbers):,} of {text.size:,} pairs "
                f"({len(numbers) / text.size:.1%}) share a sentence with training, which flatters "
                f"scores; see {text.place(0, numbers[0])}"
            )
        return len(numbers)

    def _learnt(self, split: str) -> list[int]:
        pairs = enumerate(self._texts[split].pairs(), start=1)
        return [number for number, pair in pairs if self._trained_on.has_any(pair)]

    def _inherited(self, like: Path) -> TrainedOn:
        trained_on = TrainedOn.load(like)
        if trained_on is None and self._texts:
            logger.warning(
                f"warning: {like} does not record what its model was trained on; scores are "
                "fair only if the validation and test sentences are new to it"
            )
        return trained_on or TrainedOn()

    def _refuse_validation_as_test(self) -> None:
        valid = [text for name, text in self._texts.items() if name.startswith("valid")]
        sources = SentenceSet(pair[0] for text in valid for pair in text.pairs())
        for name, text in self._texts.items():
            if name.startswith("test") and sources.has_most_of(pair[0] for pair in text.pairs()):
                raise UsageError(
                    f"most sentences of {text.files[0]} are in the validation set, which chooses "
                    "the model and so cannot test it; give another test set or none, or "
                    "--keep-split"
                )

    def _refuse_learnt_sets(self, like: Path) -> None:
        for name, text in self._texts.items():
            if len(numbers := self._learnt(name)) > max(1, _TOLERATED_SHARE * text.size):
                raise UsageError(
                    f"{len(numbers):,} of the {text.size:,} pairs of {name} share a sentence with "
                    f"the training text of {like}, first at {text.place(0, numbers[0])}; give the "
                    "sets that were held out then, or new sentences, or --keep-split"
                )
