"""fairseq's settings, which come as Namespaces, OmegaConf's containers or a mix of them."""

from argparse import Namespace
from enum import Enum
from typing import Any

from omegaconf import OmegaConf


def plain(value: Any) -> Any:
    """The same settings in dicts, lists, strings and numbers."""
    if OmegaConf.is_config(value):
        value = OmegaConf.to_container(value, enum_to_str=True)
    value = vars(value) if isinstance(value, Namespace) else value
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return str(value) if isinstance(value, Enum) else value
