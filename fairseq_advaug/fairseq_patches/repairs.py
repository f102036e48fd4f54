"""The register of repairs, and what their probes need."""

import contextlib
import logging
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any


@contextlib.contextmanager
def _root_logger_left_alone() -> Iterator[None]:
    """Disarm `logging.basicConfig`, which some of fairseq's modules call when imported."""
    placeholder = logging.NullHandler()
    logging.root.addHandler(placeholder)
    try:
        yield
    finally:
        logging.root.removeHandler(placeholder)


with _root_logger_left_alone():  # This comes before any other import of fairseq.
    import fairseq.tasks.translation_from_pretrained_bart
    import fairseq.trainer  # noqa: F401


@dataclass(frozen=True)
class Repair:
    """A fault of the installed fairseq that the plugin has mended in this process."""

    name: str
    fault: str


_Mend = Callable[[], bool]
_pending: dict[Repair, _Mend] = {}
_active: list[Repair] = []


def apply() -> None:
    """Mend the faults that the installed fairseq has. A second call does nothing."""
    for each, mend in list(_pending.items()):
        if mend():
            _active.append(each)
        del _pending[each]


def active_repairs() -> list[Repair]:
    """The repairs that `apply` found necessary."""
    return list(_active)


def repair(name: str, fault: str) -> Callable[[_Mend], _Mend]:
    def register(mend: _Mend) -> _Mend:
        _pending[Repair(name, fault)] = mend
        return mend

    return register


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
