"""Ties a checkpoint to its dictionaries.

Weights fit any dictionary of the right size, and with a wrong one the model is silently useless.
"""

import hashlib
import logging
import os
from pathlib import Path
from typing import Any

from fairseq import utils
from fairseq.data import Dictionary, data_utils
from fairseq.tasks.language_modeling import LanguageModelingTask
from fairseq.tasks.translation import TranslationTask
from fairseq.tasks.translation_multi_simple_epoch import TranslationMultiSimpleEpochTask

from fairseq_advaug.checkpoints.reading import State
from fairseq_advaug.common.settings import plain
from fairseq_advaug.common.versioned import VERSION_KEY, from_later_release
from fairseq_advaug.errors import UsageError
from fairseq_advaug.fairseq_patches.checkpoint_hooks import tie_checkpoints_to_tasks

logger = logging.getLogger(__name__)

KEY = "dictionary_fingerprints"  # In the checkpoint's extra_state, where fairseq ignores it.
FORMAT_VERSION = 1
SIDES = ("source", "target")
# An environment variable, since our flags exist only with our criterion or our task.
ALLOW_OTHER = "ADVAUG_ALLOW_OTHER_DICTIONARY"
# In these tasks and their subclasses, a side has one dictionary whatever the language pair.
_TASKS = (TranslationTask, TranslationMultiSimpleEpochTask, LanguageModelingTask)


def fingerprint(dictionary: Dictionary) -> str:
    """Of the symbols in their order. Their counts mean nothing to a model."""
    return hashlib.sha256("\n".join(dictionary.symbols).encode()).hexdigest()


def _dictionaries(task: Any) -> dict[str, Dictionary]:
    if not isinstance(task, _TASKS):
        return {}
    found = {side: getattr(task, f"{side}_dictionary") for side in SIDES}
    return {side: each for side, each in found.items() if each is not None}


def of_task(task: Any) -> dict[str, Any]:
    """What a checkpoint of this task stores under KEY."""
    stored: dict[str, Any] = {VERSION_KEY: FORMAT_VERSION}
    stored |= {side: fingerprint(each) for side, each in _dictionaries(task).items()}
    if isinstance(task, TranslationTask):
        # The checkpoint's settings lack the languages if fairseq took them from the file names.
        stored["langs"] = [task.cfg.source_lang, task.cfg.target_lang]
    return stored


def stored_in(state: State, name: str) -> dict[str, Any] | None:
    """None for a checkpoint that was written without the plugin, or by its first release."""
    stored = state["extra_state"].get(KEY)
    if stored is not None and stored[VERSION_KEY] != FORMAT_VERSION:
        raise from_later_release(name)
    return stored


def training_folder(state: State) -> Path:
    """Where the data was during training. Of several shards, fairseq reads the first's symbols."""
    return Path(utils.split_paths(plain(state["cfg"]["task"]).get("data") or ".")[0])


def trained_pairs(state: State) -> list[tuple[str, str]]:
    """The directions that the model was trained in, as far as they are known."""
    settings = plain(state["cfg"]["task"])
    langs = state["extra_state"].get(KEY, {}).get("langs")
    langs = langs or [settings.get(f"{side}_lang") for side in SIDES]
    if all(langs):
        return [tuple(langs)]
    if pairs := settings.get("lang_pairs"):
        pairs = pairs.split(",") if isinstance(pairs, str) else pairs
        return [pair.partition("-")[::2] for pair in pairs]
    return []


def _training_dictionary(state: State, side: str) -> Path | None:
    """The file that training read, if something is still in its place."""
    folder, pairs = training_folder(state), trained_pairs(state)
    if folder == Path() or not os.path.isdir(folder):  # An export has forgotten its folder.
        return None
    langs = pairs[0] if pairs else data_utils.infer_language_pair(folder)
    path = folder / f"dict.{langs[SIDES.index(side)]}.txt"
    return path if os.path.isfile(path) else None


def _is_newer(dictionary: Path, checkpoint: str) -> bool:
    """Then its folder may have been prepared anew, and says nothing about the checkpoint."""
    # Files that were copied together differ by a moment.
    return os.path.isfile(checkpoint) and (
        dictionary.stat().st_mtime > os.path.getmtime(checkpoint) + 1
    )


def _difference(state: State, name: str, task: Any) -> str | None:
    """What shows that the task's dictionaries are not the checkpoint's, if anything does."""
    stored = stored_in(state, name)
    for side, dictionary in _dictionaries(task).items():
        if stored is not None:
            if stored.get(side) not in (None, fingerprint(dictionary)):
                return f"the {side} dictionary has other symbols, or another order"
        elif (path := _training_dictionary(state, side)) and not _is_newer(path, name):
            symbols = Dictionary.load(str(path)).symbols
            if symbols != dictionary.symbols[: len(symbols)]:  # A task may append language tags.
                return f"the {side} dictionary differs from {path}"
    return None


def check(state: State, name: str, task: Any, data: str, other_remedy: str = "") -> None:
    """Refuse the checkpoint `name` unless it fits the dictionaries that `task` read from `data`."""
    if difference := _difference(state, name, task):
        raise UsageError(
            f"{name} was not trained with the dictionaries of {data}: {difference}; "
            f"name its own data{other_remedy}"
        )
    path = None if stored_in(state, name) else _training_dictionary(state, "target")
    if path and _is_newer(path, name):
        logger.warning(
            f"warning: {name} has no fingerprint of its dictionaries, and {path} is newer; "
            "if that folder was prepared anew, the model no longer fits it"
        )


def _check_in_fairseq(state: State, name: str, task: Any) -> None:
    if os.environ.get(ALLOW_OTHER) != "1":
        remedy = (
            ", or prepare new text with `fairseq-advaug prepare --like` that data. "
            f"To give the embeddings to other words on purpose, set {ALLOW_OTHER}=1"
        )
        check(state, name, task, getattr(task.cfg, "data", "this task"), remedy)
    elif difference := _difference(state, name, task):
        logger.warning(f"loading {name} because {ALLOW_OTHER} is 1, although {difference}")


tie_checkpoints_to_tasks(KEY, of_task, _check_in_fairseq)
