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
        self._first = stage.progress()  # A resumed run's earlier epochs tell nothing of its pace.
        self._bar = None
        if self._is_terminal:
            self._bar = tqdm(
                desc=self._text(), bar_format="{desc}", leave=False, dynamic_ncols=True
            )
        elif stage.trains:
            logger.info(f"{stage.name}: started; its log is {stage.log_path}")

    def _text(self) -> str:
        elapsed, now = time.monotonic() - self._start, self._stage.progress()
        text = f"{self._stage.name}: {tqdm.format_interval(elapsed)}"
        if now is None:
            return text
        text += f", {now.unit} {now.done:,} of {now.total:,}"
        if (new := now.done - (self._first or Progress(0, 0, "")).done) > 0:
            text += f", {tqdm.format_interval(elapsed / new * max(now.total - now.done, 0))} left"
        return text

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
