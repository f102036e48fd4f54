"""Gives a CTranslate2 export its own `translate.py`, with copies of the modules that this runs."""

import ast
import shutil
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

_PACKAGE = Path(__file__).parents[1]
# The command, and what it imports only when it runs. The rest follows from their imports.
_STARTS = ("cli/translate.py", "inference/loading.py")
_LIBRARIES = (
    "babel",
    "ctranslate2",
    "iso639-lang",
    "langcodes",
    "openpyxl",
    "regex",
    "sacremoses",
    "sentencepiece",
    "sentencex",
    "subword-nmt",
    "tqdm",
)
_SCRIPT = '''\
"""Translates standard input with the model in this folder. --help lists the options."""

import sys
from pathlib import Path

FOLDER = Path(__file__).resolve().parent
sys.path.insert(0, str(FOLDER / "lib"))

try:
    from fairseq_advaug.cli.translate import run_as_script

    sys.exit(run_as_script(FOLDER))
except ModuleNotFoundError as error:
    sys.exit(f"{error}; run: pip install -r {FOLDER / 'requirements.txt'}")
'''


def write_script(folder: Path) -> None:
    for module in _needed_modules():
        copy = folder / "lib" / module.relative_to(_PACKAGE.parent)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(module, copy)
    (folder / "translate.py").write_text(_SCRIPT, encoding="utf-8")
    # Another version of a tokeniser might cut text otherwise.
    pins = (f"{name}=={metadata.version(name).partition('+')[0]}\n" for name in _LIBRARIES)
    (folder / "requirements.txt").write_text("".join(pins), encoding="utf-8")


def _needed_modules() -> set[Path]:
    waiting = [path for pattern in _STARTS for path in _PACKAGE.glob(pattern)]
    found: set[Path] = set()
    while waiting:
        if (module := waiting.pop()) not in found and module.is_file():
            found.add(module)
            waiting += [module.with_name("__init__.py"), _PACKAGE / "__init__.py"]
            waiting += _imported_at_top(module)
    return found


def _imported_at_top(module: Path) -> Iterator[Path]:
    """The files that its imports from this package may mean. What needs torch is imported late."""
    for node in ast.parse(module.read_bytes()).body:
        if isinstance(node, ast.ImportFrom) and node.module:
            for name in (node.module, *(f"{node.module}.{each.name}" for each in node.names)):
                if name.startswith(f"{_PACKAGE.name}."):
                    path = _PACKAGE.parent.joinpath(*name.split("."))
                    yield from (path.with_suffix(".py"), path / "__init__.py")
