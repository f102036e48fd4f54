"""Patches fairseq and registers the plugin as soon as a process has imported both, in any order.

Importing fairseq takes seconds, which `--help` and a CTranslate2 model must not pay. Yet fairseq
skips a `--user-dir` that is imported already, so this package cannot wait to be asked.
"""

import contextlib
import importlib
import logging
import sys
from collections.abc import Iterator
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_PATCHES, _COMPONENTS = f"{__package__}.fairseq_patches", f"{__package__}.plugin"


def activate_with_fairseq() -> None:
    if "fairseq" in sys.modules:
        with _root_logger_left_alone():
            importlib.import_module(_PATCHES)
        importlib.import_module(_COMPONENTS)
    else:
        sys.meta_path.insert(0, _ImportWatcher())


class _ImportWatcher:
    """Python has no hook for the end of an import, so this one wraps the loaders of others."""

    def __init__(self) -> None:
        self._unfinished = 0  # How many of the watched modules are being imported.

    def find_spec(self, name: str, *arguments: Any) -> ModuleSpec | None:
        if name != "fairseq" and not name.startswith(f"{__package__}."):
            return None
        others = (each for each in sys.meta_path if not isinstance(each, _ImportWatcher))
        spec = next(filter(None, (each.find_spec(name, *arguments) for each in others)), None)
        if spec is not None and spec.loader is not None:
            execute = spec.loader.exec_module
            vars(spec.loader)["exec_module"] = lambda module: self._watch(execute, module)
        return spec

    def _watch(self, execute: Any, module: ModuleType) -> None:
        self._unfinished += 1
        try:
            with _root_logger_left_alone():
                execute(module)
                if module.__name__ == "fairseq":
                    importlib.import_module(_PATCHES)  # Before anyone takes a name from fairseq.
        finally:
            self._unfinished -= 1
        # The components need our other modules, so none of those may be half imported.
        if not self._unfinished and "fairseq" in sys.modules and self in sys.meta_path:
            sys.meta_path.remove(self)
            activate_with_fairseq()


@contextlib.contextmanager
def _root_logger_left_alone() -> Iterator[None]:
    """Disarms `logging.basicConfig`, which some of fairseq's modules call when imported."""
    placeholder = logging.NullHandler()
    logging.root.addHandler(placeholder)
    try:
        yield
    finally:
        logging.root.removeHandler(placeholder)
