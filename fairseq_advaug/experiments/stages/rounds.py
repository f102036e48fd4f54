"""A round of back-translation, with one model for both directions."""

import math
import os
import time
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from fairseq_advaug.checkpoints import read_checkpoint
from fairseq_advaug.common.files import new_folder
from fairseq_advaug.common.versioned import Format
from fairseq_advaug.corpus.binary import BinaryFolder
from fairseq_advaug.corpus.record import RECORD_NAME
from fairseq_advaug.corpus.synthetic_pairs import add_both_directions
from fairseq_advaug.experiments.stages.training import LAST, Position, Training
from fairseq_advaug.experiments.stages.validating import Validator

KEPT = "kept.pt"  # A link to the best model of the series so far.
OUTCOME_NAME, DATA_NAME, GENERATED_NAME = "round.json", "data", "generated"
_FORMAT = Format(1)
_TIE = 0.015  # Of a score: half a point of 33.


@dataclass(frozen=True)
class Outcome:
    """Of the series, up to and including one round."""

    scores: list[float]  # On validation: before the first round, and after each that has run.
    kept_rounds: int = 0
    # What the kept model's clock lacks: translating, and training in a round that was not kept.
    further_seconds: float = 0

    @property
    def has_ended(self) -> bool:
        return len(self.scores) > self.kept_rounds + 1

    @classmethod
    def load(cls, path: Path) -> "Outcome":
        return _FORMAT.read(path, lambda stored, _: cls(**stored))


def _is_tie(score: float, before: float) -> bool:
    return abs(score - before) < _TIE * before


@dataclass(kw_only=True, eq=False)
class Round(Training):
    """Translates the text, trains on it and the real pairs, and keeps the model if it is better.

    Its commands translate a shard each, and the last one trains. After a round that was not kept,
    the later ones do nothing, so the plan can be made before any score is known.
    """

    start: Training
    start_model: Path
    both_ways: Path  # The folder of the real pairs.
    generated: dict[str, list[Path]]  # By the language that is translated.
    validator: Validator

    summary = (
        "translate the text, filter the pairs, train, and go on only if that helps on validation"
    )

    def has_work(self) -> bool:
        return (self.folder / GENERATED_NAME).exists() or super().has_work()

    def outcome(self) -> Outcome:
        return Outcome.load(self.folder / OUTCOME_NAME)

    def notes(self) -> list[str]:
        outcome = self.outcome()
        if isinstance(self.start, Round) and self.start.outcome().has_ended:
            return []
        before, after = outcome.scores[-2:]
        verdict = "it is not kept, and the rounds end" if outcome.has_ended else "it is kept"
        if _is_tie(after, before):
            loss = "no lower" if outcome.has_ended else "a lower"
            verdict = f"a tie with {loss} loss, so {verdict}"
        else:
            verdict = f"so {verdict}"
        return [f"{self.name}: {after:.2f} on validation, after {before:.2f}, {verdict}"]

    def run(self) -> None:
        if isinstance(self.start, Round):
            outcome = self.start.outcome()
        else:
            outcome = Outcome([self.validator.score(self.start_model)])
        model = self.start_model
        if not outcome.has_ended:
            seconds = outcome.further_seconds + self._translate()
            score = self._train()
            if self._is_better(score, outcome.scores[-1]):
                outcome, model = replace(outcome, kept_rounds=len(outcome.scores)), self._last
            elif self._last.exists():
                seconds += Position.of(self._last).seconds - Position.of(model).seconds
            outcome = replace(outcome, scores=[*outcome.scores, score], further_seconds=seconds)
        (link := self.folder / KEPT).unlink(missing_ok=True)
        link.symlink_to(os.path.relpath(model.resolve(), self.folder.resolve()))
        _FORMAT.save(self.folder / OUTCOME_NAME, asdict(outcome))

    def _is_better(self, score: float, before: float) -> bool:
        """The loss breaks a tie, as part of a round's gain shows only after the real pairs."""
        if not _is_tie(score, before):
            return score > before
        earlier, now = (read_checkpoint(x)["extra_state"] for x in (self.start_model, self._last))
        return bool((now["val_loss"] or math.inf) < (earlier["val_loss"] or math.inf))

    @property
    def _last(self) -> Path:
        return self.folder / LAST

    def _translate(self) -> float:
        """Returns the seconds that it took this time."""
        began = time.monotonic()
        for command in self.commands[:-1]:
            if command.stdout and not command.stdout.exists():  # It appears whole.
                command.run()
        return time.monotonic() - began

    def _train(self) -> float:
        """Returns the new score, which is 0 if no synthetic pair is fit to learn from."""
        if not (data := self.folder / DATA_NAME).exists():
            real, settings = self.validator.corpus, self.settings
            noise, seed = settings["--generation"] == "beam+noise", int(settings["--seed"][0])
            with new_folder(data) as (folder, scratch):
                for link in (x for x in self.both_ways.iterdir() if x.name != RECORD_NAME):
                    target = os.path.relpath(link.resolve(), data.resolve())
                    (folder / link.name).symlink_to(target)
                mixed, tag = BinaryFolder(folder, *real.langs), settings["--tag"]
                add_both_directions(real, self.generated, mixed, scratch, noise, tag, seed)
        if not any(data.glob("train2.*")):
            return 0
        super().run()
        return self.validator.score(self._last)
