"""Modules that a release had in another place stay importable there."""

import importlib
import sys
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

_PACKAGE = "fairseq_advaug."
MOVED = {
    "augment.frozen_lm": "lm.frozen",
    "augment.lm_loading": "lm.loading",
    "config": "common.flags",
    "corpus.lm_data": "lm.data",
    "corpus.lm_training": "lm.training",
    "evaluation.typos": "noise.typos",
    "evaluation.word_noise": "noise.words",
    "export": "inference.export",
    "logs": "common.logs",
    "ops.devices": "common.devices",
    "registry": "common.registry",
    "settings": "model.from_flags",
    "stock_training": "common.stock_training",
    "terms.bidirectional_lm": "lm.bidirectional",
    "terms.standalone_lm": "lm.standalone",
    "untyped": "common.untyped",
}


class _OldPaths(MetaPathFinder, Loader):
    """An old path gives the very same module, so nothing registers itself twice."""

    def find_spec(self, fullname: str, *_: object, **__: object) -> ModuleSpec | None:
        is_moved = fullname.startswith(_PACKAGE) and fullname.removeprefix(_PACKAGE) in MOVED
        return ModuleSpec(fullname, self) if is_moved else None

    def exec_module(self, module: ModuleType) -> None:
        new_path = _PACKAGE + MOVED[module.__name__.removeprefix(_PACKAGE)]
        sys.modules[module.__name__] = importlib.import_module(new_path)


def keep_old_paths() -> None:
    sys.meta_path.insert(0, _OldPaths())
    for old, new in MOVED.items():
        if _PACKAGE + new in sys.modules:  # `import fairseq_advaug` alone made these attributes.
            importlib.import_module(_PACKAGE + old)
