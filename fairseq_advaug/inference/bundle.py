"""A bundle: one movable folder with a model, its dictionaries and its tokeniser.

The files for text have the names that they have in a prepared folder, so `Codec` reads either.
"""

import shlex
import shutil
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from fairseq_advaug.common.digests import digest_of
from fairseq_advaug.common.versioned import Format
from fairseq_advaug.corpus.record import Record, text_files
from fairseq_advaug.errors import UsageError
from fairseq_advaug.text.habits import Habits
from fairseq_advaug.text.tags import Tags

MANIFEST_NAME = "bundle.json"
FORMAT = Format(3, "copy the bundle again")  # Version 1 lacks `pointers`, and 2 `habits`.
MODEL_NAMES = {"fairseq": "model.pt", "ctranslate2": "model.bin"}  # By engine.
_HOW_TO_EXPORT = "`fairseq-advaug export CHECKPOINT --format bundle --output FOLDER`"
_HOW_TO_TRANSLATE = """\
This folder, FOLDER below, is a model of fairseq-advaug that translates {} to {}.

    fairseq-advaug translate FOLDER --input FILE --output FILE
"""
_HOW_TO_RUN_ALONE = """
Its own script does the same on any machine with Python, without torch and without that package.

    pip install -r FOLDER/requirements.txt
    python FOLDER/translate.py < INPUT > OUTPUT
"""
_HOW_TO_FINE_TUNE = """
To train it further, prepare your text like its own, and add your optimiser's flags to these.
`fairseq-advaug doctor` prints the path for PLUGIN.

    fairseq-advaug prepare --like FOLDER --trainpref FILE --validpref FILE --destdir DATA
    fairseq-train DATA --user-dir PLUGIN --finetune-from-model FOLDER/model.pt {}
"""


@dataclass(frozen=True)
class Manifest:
    """What translating must know, beside the weights and the files for text."""

    engine: str
    source_lang: str
    target_lang: str
    seed: int
    max_positions: tuple[int, int]  # Of the source and of the target.
    usual_length: int  # In pieces. Hardly any source sentence of training had more.
    tags: Tags
    # Of the files for text. One that is cut short would still load, and spoil every translation.
    sha256: dict[str, str] = field(default_factory=dict)
    lenpen: float = 1.0  # Unless the one who translates names another.
    pointers: tuple[str, ...] = ()  # The labels by which the model copies a word, if it does.
    habits: Habits | None = None  # None if its training text was gone at the export.

    @property
    def langs(self) -> tuple[str, str]:
        return self.source_lang, self.target_lang


def is_bundle(folder: Path) -> bool:
    return (folder / MANIFEST_NAME).is_file()


def complete_bundle(folder: Path, data: Path, manifest: Manifest) -> None:
    """Make a bundle of a folder that holds a model, with the files for text from `data`."""
    copies = [Path(shutil.copyfile(path, folder / path.name)) for path in text_files(data)]
    Record.load(data).save(folder)  # An old one names the user's folders.
    manifest = replace(manifest, sha256={path.name: digest_of(path) for path in copies})
    FORMAT.save(folder / MANIFEST_NAME, asdict(manifest))


def write_instructions(folder: Path, manifest: Manifest, flags: Sequence[str] = ()) -> None:
    """For the one who is handed the folder, and never saw the `flags` that built its model."""
    text = _HOW_TO_TRANSLATE.format(*manifest.langs)
    text += _HOW_TO_RUN_ALONE if manifest.engine == "ctranslate2" else ""
    text += _HOW_TO_FINE_TUNE.format(shlex.join(flags)) if flags else ""
    (folder / "README.txt").write_text(text, encoding="utf-8")


def open_bundle(folder: Path) -> Manifest:
    """The manifest of a bundle whose files are all there."""
    manifest = read_manifest(folder)
    for name in (MODEL_NAMES[manifest.engine], *manifest.sha256):
        if not (folder / name).is_file():
            raise UsageError(f"{folder / name} is missing; copy the whole bundle again")
    for name, digest in manifest.sha256.items():
        if digest_of(folder / name) != digest:
            raise UsageError(f"{folder / name} has changed since the export; copy the bundle again")
    return manifest


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST_NAME
    if not folder.exists():
        raise UsageError(f"{folder} not found; name a folder written by {_HOW_TO_EXPORT}")
    if not is_bundle(folder):
        if (folder / MODEL_NAMES["ctranslate2"]).is_file():
            raise UsageError(
                f"{folder} is a CTranslate2 model without its tokeniser; export it again, "
                "with --data naming a folder of `prepare` or `adopt`"
            )
        raise UsageError(f"{folder} is no bundle; write one with {_HOW_TO_EXPORT}")
    return FORMAT.read(path, _manifest_of)


def _manifest_of(stored: dict[str, Any], _version: int) -> Manifest:
    tags, habits = Tags(**_with_tuples(stored.pop("tags"))), stored.pop("habits", None)
    if stored["engine"] not in MODEL_NAMES:
        raise ValueError(stored["engine"])
    habits = habits and Habits(**_with_tuples(habits))
    return Manifest(**_with_tuples(stored), tags=tags, habits=habits)


def _with_tuples(stored: dict[str, Any]) -> dict[str, Any]:
    return {key: tuple(each) if isinstance(each, list) else each for key, each in stored.items()}
