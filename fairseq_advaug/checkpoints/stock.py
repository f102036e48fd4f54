"""Strips the plugin, and the machine that it was trained on, from a checkpoint."""

import re
from dataclasses import fields
from pathlib import PurePath
from typing import Any

from fairseq.models import ARCH_MODEL_NAME_REGISTRY
from torch import Tensor

from fairseq_advaug.checkpoints import fingerprints
from fairseq_advaug.checkpoints.reading import State
from fairseq_advaug.common.flags import AdvAugCriterionConfig, AugmentedTranslationConfig
from fairseq_advaug.common.options import split_entries
from fairseq_advaug.common.settings import plain

_OUR_FLAGS = {
    entry.name
    for schema in (AdvAugCriterionConfig, AugmentedTranslationConfig)
    for entry in fields(schema)
    if entry.name.startswith(("advaug_", "augment"))
}
_STOCK_NAMES = {"advaug": "label_smoothed_cross_entropy", "augmented_translation": "translation"}
_POINTERS_KEY = "advaug_pointers"  # Of `extra_state`, as a stock checkpoint has no --augment.
# They name places, hosts or accounts, even where their value is no path.
_OF_THE_MACHINE = re.compile(
    r"(dir|file|path|_model|_checkpoint|_dict|_dictionary|_repo|_hash|_project|_init_method)$"
)


def has_pointers(state: State) -> bool:
    """Whether the model has learnt to copy a word by its label."""
    task = plain(state["cfg"]).get("task") or {}
    is_on = task.get("augment") and task.get("augment_prob")
    return _POINTERS_KEY in state["extra_state"] or bool(
        is_on and "pointers" in split_entries(task["augment"], "--augment")
    )


def _without_plugin(section: dict[str, Any]) -> dict[str, Any]:
    stock = {key: value for key, value in section.items() if key not in _OUR_FLAGS}
    for key in {"_name", "arch", "task", "criterion"} & set(stock):
        if ARCH_MODEL_NAME_REGISTRY.get(stock[key]) == "advaug_transformer":
            stock[key] = "transformer"  # Every size is spelled out beside the name.
        stock[key] = _STOCK_NAMES.get(stock[key], stock[key])
    if "user_dir" in stock:
        stock["user_dir"] = None
    return stock


def stock_checkpoint(state: State, weights: dict[str, Tensor]) -> State:
    """What translating and fine-tuning need, in types that torch loads without an allow-list."""
    config = {
        name: _without_plugin(section) if isinstance(section, dict) else section
        for name, section in plain(state["cfg"]).items()
    }
    history = {
        "criterion_name": "LabelSmoothedCrossEntropyCriterion",
        "optimizer_name": state["optimizer_history"][-1]["optimizer_name"],
        "lr_scheduler_state": {"best": None},
        "num_updates": state["optimizer_history"][-1]["num_updates"],
    }
    extra_state: State = {"train_iterator": {"epoch": 1, "iterations_in_epoch": 0}}
    if fingerprints.KEY in state["extra_state"]:
        extra_state[fingerprints.KEY] = state["extra_state"][fingerprints.KEY]
    if has_pointers(state):
        extra_state[_POINTERS_KEY] = True
    return {
        "args": None,
        "cfg": config,
        "model": weights,
        "criterion": None,
        "optimizer_history": [history],
        "extra_state": extra_state,
    }


def without_paths(state: State) -> State:
    """For a stock checkpoint that is handed on. Its dictionaries are then looked for beside it."""
    return {**state, "cfg": _without_paths(state["cfg"], "")}


def _without_paths(value: Any, name: str) -> Any:
    if isinstance(value, dict):
        return {key: _without_paths(each, str(key)) for key, each in value.items()}
    if isinstance(value, list):
        return [_without_paths(each, name) for each in value]
    if not isinstance(value, str) or not value:
        return value
    if name == "data":
        return "."
    if name == "lang_dict":  # A bundle holds this file.
        return PurePath(value).name
    # Empty, not None, which a setting of type str refuses.
    return "" if _OF_THE_MACHINE.search(name) or "/" in value else value
