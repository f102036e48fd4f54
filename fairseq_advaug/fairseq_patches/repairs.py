"""The register of repairs, what their probes need, and the one way to wrap fairseq's code."""

import contextlib
import functools
import logging
import warnings
from collections.abc import Callable, Iterator
from typing import Any

# The faults of the installed fairseq that the plugin has mended in this process, by their names.
MENDED: dict[str, str] = {}


def repair(name: str, fault: str) -> Callable[[Callable[[], bool]], None]:
    """Runs the function at once. It returns whether the installed fairseq had the fault."""

    def run(mend: Callable[[], bool]) -> None:
        if mend():
            MENDED[name] = fault

    return run


def around(owner: Any, name: str) -> Callable[[Callable[..., Any]], None]:
    """Replaces a method or a module's function. The new one gets the old as its first argument."""

    def replace(new: Callable[..., Any]) -> None:
        stock = getattr(owner, name)
        setattr(owner, name, functools.wraps(stock)(lambda *a, **k: new(stock, *a, **k)))

    return replace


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
