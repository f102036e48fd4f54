"""One line on the terminal for each running stage, with the time that it has left."""

import logging
import sys
import time

from tqdm import tqdm

from fairseq_advaug.runner.stage import Progress, Stage

logger = logging.getLogger(__name__)

_SECONDS_BETWEEN_LINES = {True: 1, False: 60}  # On a terminal, and into a file.


class ProgressLine:
    def __init__(self, stage: Stage) -> None:
        self._stage, self._is_terminal = stage, sys.stderr.isatty()
        self._start = self._shown = time.monotonic()
        # A resumed run's earlier epochs tell nothing of its pace.
        self._paced_from = [(self._start, (stage.progress() or Progress(0, 0, "")).done)]
        self._bar = None
        if self._is_terminal:
            self._bar = tqdm(
                desc=self._text(), bar_format="{desc}", leave=False, dynamic_ncols=True
            )
        elif stage.trains:
            logger.info(f"{stage.name}: started; its log is {stage.log_path}")

    def _text(self) -> str:
        clock, now = time.monotonic(), self._stage.progress()
        text = f"{self._stage.name}: {tqdm.format_interval(clock - self._start)}"
        if now is None:
            return text
        text += f", {now.unit} {now.done:,} of {now.total:,}"
        if not (earlier := [each for each in self._paced_from if each[1] < now.done]):
            return text
        if len(self._paced_from) == 1:  # What preceded the first epoch, as translating, is over.
            self._paced_from.append((clock, now.done))
        since, done = earlier[-1]
        left = (clock - since) / (now.done - done) * max(now.total - now.done, 0)
        return f"{text}, {tqdm.format_interval(left)} left"

    def update(self) -> None:
        if time.monotonic() - self._shown < _SECONDS_BETWEEN_LINES[self._is_terminal]:
            return
        self._shown = time.monotonic()
        if self._bar is not None:
            self._bar.set_description_str(self._text())
        else:
            logger.info(self._text())

    def close(self, went_well: bool | None) -> None:
        """None if it was interrupted."""
        if self._bar is not None:
            self._bar.close()
        if went_well is None:
            return
        notes = self._stage.notes() if went_well else []
        if self._stage.trains:
            elapsed = tqdm.format_interval(time.monotonic() - self._start)
            notes.append(f"{self._stage.name}: {'done' if went_well else 'failed'} after {elapsed}")
        for note in notes:
            tqdm.write(note, sys.stderr)
