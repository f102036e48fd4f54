"""Reads fairseq's checkpoints safely, and strips the plugin from them."""

from argparse import Namespace
from collections.abc import Sequence
from dataclasses import fields
from enum import Enum
from pathlib import Path
from typing import Any

import torch
from fairseq import checkpoint_utils, tasks, utils
from fairseq.models import ARCH_MODEL_NAME_REGISTRY
from fairseq.tasks.translation import TranslationTask
from omegaconf import OmegaConf
from torch import Tensor

from fairseq_advaug.config import AdvAugCriterionConfig, AugmentedTranslationConfig
from fairseq_advaug.corpus.binary import BinaryFolder
from fairseq_advaug.errors import UsageError
from fairseq_advaug.untyped import FairseqModule

State = dict[str, Any]

_OUR_FLAGS = {
    entry.name
    for schema in (AdvAugCriterionConfig, AugmentedTranslationConfig)
    for entry in fields(schema)
    if entry.name.startswith(("advaug_", "augment"))
}
_STOCK_NAMES = {"advaug": "label_smoothed_cross_entropy", "augmented_translation": "translation"}


def read_checkpoint(path: Path, name: str | None = None) -> State:
    """`name` stands for the file in an error."""
    name = name or str(path)
    if not path.is_file():
        raise UsageError(f"{name} is not a file; name a checkpoint of fairseq-train")
    try:
        # Safe whatever the version of torch, and whatever the environment asks of it.
        with path.open("rb") as stream:
            state = checkpoint_utils._upgrade_state_dict(_with_config(_safely_loaded(stream)))
        _ = state["cfg"]["task"], state["model"].keys()
    except Exception as error:  # torch and pickle raise all kinds for a damaged file.
        unsafe = "Unsupported global" in str(error)
        cause = "holds code, which is never run" if unsafe else "is cut short or no checkpoint"
        raise UsageError(f"{name} {cause}; use another checkpoint, or copy it again") from None
    return state


def _safely_loaded(stream: Any) -> State:
    return torch.load(stream, map_location="cpu", weights_only=True)


def _with_config(state: State) -> State:
    if state.get("cfg") is None:
        return state
    # Without Namespaces, which only some versions of omegaconf hold.
    return {**state, "args": None, "cfg": OmegaConf.create(_plain(state["cfg"]))}


def _plain(value: Any) -> Any:
    """The same settings in dicts, lists, strings and numbers."""
    if OmegaConf.is_config(value):
        value = OmegaConf.to_container(value, enum_to_str=True)
    value = vars(value) if isinstance(value, Namespace) else value
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return str(value) if isinstance(value, Enum) else value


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
        for name, section in _plain(state["cfg"]).items()
    }
    history = {
        "criterion_name": "LabelSmoothedCrossEntropyCriterion",
        "optimizer_name": state["optimizer_history"][-1]["optimizer_name"],
        "lr_scheduler_state": {"best": None},
        "num_updates": state["optimizer_history"][-1]["num_updates"],
    }
    return {
        "args": None,
        "cfg": config,
        "model": weights,
        "criterion": None,
        "optimizer_history": [history],
        "extra_state": {"train_iterator": {"epoch": 1, "iterations_in_epoch": 0}},
    }


def average(paths: Sequence[Path], ema: bool = False) -> tuple[State, dict[str, Tensor]]:
    """The last checkpoint, and the mean of all their weights in fp32."""
    sums: dict[str, Tensor] = {}
    for path in paths:
        state = read_checkpoint(path)
        weights = state["extra_state"].get("ema") if ema else state["model"]
        if weights is None:
            raise UsageError(f"{path} holds no EMA; train with --store-ema, or leave out --ema")
        # An EMA's version marks say "old model", for which fairseq would drop the last norm.
        weights = {
            k: state["model"][k] if k.endswith(".version") else v for k, v in weights.items()
        }
        if sums and _shapes(sums) != _shapes(weights):
            raise UsageError(f"{path} is another model than {paths[0]}; average one run")
        for key, value in weights.items():
            sums[key] = sums.get(key, 0) + value.double() if value.is_floating_point() else value
    means = {k: (v / len(paths)).float() if v.is_floating_point() else v for k, v in sums.items()}
    # Tied tables stay one tensor, which the file then holds once.
    tables = [key for key in means if key.endswith(("embed_tokens.weight", "projection.weight"))]
    for key in tables:
        means[key] = next(means[other] for other in tables if means[other].equal(means[key]))
    return state, means


def _shapes(weights: dict[str, Tensor]) -> dict[str, torch.Size]:
    return {key: value.shape for key, value in weights.items()}


def load_translator(
    state: State, name: str, corpus: BinaryFolder
) -> tuple[Any, Any, FairseqModule]:
    """The stock config, task and model of a checkpoint, with the dictionaries of `corpus`."""
    cfg = OmegaConf.create(stock_checkpoint(state, {})["cfg"])
    if cfg.task._name != "translation":
        raise UsageError(
            f"{name} is of --task {cfg.task._name}; name a model of --task translation"
        )
    trained_on, langs = cfg.task.data, (cfg.task.source_lang, cfg.task.target_lang)
    if langs == corpus.langs[::-1]:
        raise UsageError(f"{name} translates {'-'.join(langs)}; name data of that direction")
    cfg.task.data = str(corpus.path)
    cfg.task.source_lang, cfg.task.target_lang = corpus.langs
    task: TranslationTask = tasks.setup_task(cfg.task)
    mismatch = f"{name} was not trained with the dictionaries of {corpus.path}; name its own data"
    for lang in corpus.langs:
        own = Path(utils.split_paths(trained_on)[0], f"dict.{lang}.txt")
        if own.is_file() and _symbols(task, own) != _symbols(task, corpus.dictionary(lang)):
            raise UsageError(mismatch)
    try:
        model = task.build_model(cfg.model, from_checkpoint=True)
        model.load_state_dict(state["model"], strict=True, model_cfg=cfg.model)
    except (RuntimeError, ValueError):
        raise UsageError(mismatch) from None
    return cfg, task, model.eval()


def _symbols(task: TranslationTask, path: Path) -> list[str]:
    return task.load_dictionary(str(path)).symbols
