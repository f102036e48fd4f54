"""Reads fairseq's checkpoints safely."""

from argparse import Namespace
from pathlib import Path
from typing import Any

import torch
from fairseq import checkpoint_utils
from omegaconf import DictConfig, OmegaConf

from fairseq_advaug.common.evaluated import HoldsCode
from fairseq_advaug.common.settings import plain
from fairseq_advaug.errors import UsageError

State = dict[str, Any]


def read_checkpoint(path: Path, name: str | None = None) -> State:
    """`name` stands for the file in an error."""
    name = name or str(path)
    if not path.is_file():
        raise UsageError(f"{name} is not a file; name a checkpoint of fairseq-train")
    try:
        state = checkpoint_utils._upgrade_state_dict(_with_config(_safely_loaded(path)))
        _ = state["cfg"]["task"], state["model"].keys()
        _forget_embedding_files(state["cfg"]["model"])
    except HoldsCode as error:
        raise HoldsCode(error.setting, name) from None
    except Exception as error:  # torch and pickle raise all kinds for a damaged file.
        raise _unusable(name, error) from None
    return state


def require_safe(path: Path) -> None:
    """For a checkpoint that another library is going to load."""
    try:
        _safely_loaded(path)
    except OSError:
        raise
    except Exception as error:
        raise _unusable(str(path), error) from None


def _unusable(name: str, error: Exception) -> UsageError:
    unsafe = "Unsupported global" in str(error)
    cause = "holds code, which is never run" if unsafe else "is cut short or no checkpoint"
    return UsageError(f"{name} {cause}; use another checkpoint, or copy it again")


def _safely_loaded(path: Path) -> State:
    """Whatever the version of torch, and whatever the environment asks of it."""
    with path.open("rb") as stream:
        return torch.load(stream, map_location="cpu", weights_only=True)


def _with_config(state: State) -> State:
    if state.get("cfg") is None:
        return state
    # Without Namespaces, which only some versions of omegaconf hold.
    return {**state, "args": None, "cfg": OmegaConf.create(plain(state["cfg"]))}


def _forget_embedding_files(model: Namespace | DictConfig) -> None:
    """fairseq would read --encoder-embed-path again at every load, only to overwrite it."""
    settings: Any = vars(model) if isinstance(model, Namespace) else model
    for name, value in plain(model).items():
        if isinstance(value, dict):
            _forget_embedding_files(settings[name])
        elif name.endswith("embed_path"):
            settings[name] = None
