"""What translating says on standard error."""

import logging
from collections import Counter

from tqdm import tqdm

logger = logging.getLogger(__name__)

_MOST_NAMED_LINES = 3
_BAR_DELAY = 1  # Seconds.


class Messages:
    """A bar, and warnings that name the first few lines of a text and count the rest."""

    def __init__(self, name: str, shows_bar: bool, total_lines: int | None) -> None:
        self._name, self._counts = name, Counter[str]()
        style = {"desc": "translating", "unit": " lines", "delay": _BAR_DELAY, "mininterval": 1}
        self.bar = tqdm(total=total_lines, disable=not shows_bar, **style)

    def make_room(self) -> None:
        """For warnings and translations, which would otherwise continue the bar's line."""
        if not self.bar.disable and self.bar.format_dict["elapsed"] >= _BAR_DELAY:
            self.bar.clear()

    def warn(self, number: int, message: str) -> None:
        self._counts[message] += 1
        if self._counts[message] <= _MOST_NAMED_LINES:
            logger.warning(f"warning: {self._name}, line {number}: {message}")

    def close(self) -> None:
        self.bar.close()
        for message, count in self._counts.items():
            if count > _MOST_NAMED_LINES:
                logger.warning(f"warning: {self._name}, {count:,} lines in all: {message}")
