"""Strips the plugin from a checkpoint."""

from dataclasses import fields
from typing import Any

from fairseq.models import ARCH_MODEL_NAME_REGISTRY
from torch import Tensor

from fairseq_advaug.checkpoints import fingerprints
from fairseq_advaug.checkpoints.reading import State, plain
from fairseq_advaug.common.flags import AdvAugCriterionConfig, AugmentedTranslationConfig
from fairseq_advaug.common.options import split_entries

_OUR_FLAGS = {
    entry.name
    for schema in (AdvAugCriterionConfig, AugmentedTranslationConfig)
    for entry in fields(schema)
    if entry.name.startswith(("advaug_", "augment"))
}
_STOCK_NAMES = {"advaug": "label_smoothed_cross_entropy", "augmented_translation": "translation"}
_POINTERS_KEY = "advaug_pointers"  # Of `extra_state`, as a stock checkpoint has no --augment.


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


def _without_embedding_files(model: dict[str, Any]) -> dict[str, Any]:
    """fairseq would read --encoder-embed-path again at every load, only to overwrite it."""
    inner = {k: _without_embedding_files(v) for k, v in model.items() if isinstance(v, dict)}
    return model | inner | {key: None for key in model if key.endswith("embed_path")}


def stock_checkpoint(state: State, weights: dict[str, Tensor]) -> State:
    """What translating and fine-tuning need, in types that torch loads without an allow-list."""
    config = {
        name: _without_plugin(section) if isinstance(section, dict) else section
        for name, section in plain(state["cfg"]).items()
    }
    config["model"] = _without_embedding_files(config["model"])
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
