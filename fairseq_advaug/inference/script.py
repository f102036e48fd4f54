"""Gives a CTranslate2 export its own `translate.py`, with a copy of the code that this runs."""

import shutil
from importlib import metadata
from pathlib import Path

_PACKAGE = Path(__file__).parents[1]
# These hold all that the script imports. It never reaches their modules that need torch.
_FOLDERS = (".", "cli", "common", "corpus", "inference", "readers", "text")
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
    for module in (each for name in _FOLDERS for each in (_PACKAGE / name).glob("*.py")):
        copy = folder / "lib" / module.relative_to(_PACKAGE.parent)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(module, copy)
    (folder / "translate.py").write_text(_SCRIPT, encoding="utf-8")
    # Another version of a tokeniser might cut text otherwise.
    pins = (f"{name}=={metadata.version(name).partition('+')[0]}\n" for name in _LIBRARIES)
    (folder / "requirements.txt").write_text("".join(pins), encoding="utf-8")
