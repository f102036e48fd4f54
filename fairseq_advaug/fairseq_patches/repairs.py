"""The register of repairs, and what their probes need."""

import contextlib
import logging
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Repair:
    """A fault of the installed fairseq that the plugin has mended in this process."""

    name: str
    fault: str


_active: list[Repair] = []


def active_repairs() -> list[Repair]:
    return list(_active)


def repair(name: str, fault: str) -> Callable[[Callable[[], bool]], None]:
    """Runs the function at once. It returns whether the installed fairseq had the fault."""

    def run(mend: Callable[[], bool]) -> None:
        if mend():
            _active.append(Repair(name, fault))

    return run


@contextlib.contextmanager
def probing() -> Iterator[None]:
    """Keep the log lines and warnings of a probe out of the user's output."""
    disabled_up_to = logging.root.manager.disable
    logging.disable(logging.CRITICAL)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    finally:
        logging.disable(disabled_up_to)


def raises(errors: type[Exception] | tuple[type[Exception], ...], call: Callable[[], Any]) -> bool:
    try:
        with probing():
            call()
    except errors:
        return True
    return False
