"""The flags of fairseq-train that build a checkpoint's model again, which fine-tuning needs."""

import argparse
from typing import Any

from fairseq.models import ARCH_CONFIG_REGISTRY, ARCH_MODEL_REGISTRY

# Parts of the names of settings that each run of training may choose anew.
_OF_ONE_RUN = ("dropout", "layerdrop", "quant_noise", "activations", "_to_wrap")
_TASK_DEFAULTS = {"max_source_positions": 1024, "max_target_positions": 1024}


def architecture_flags(model: dict[str, Any]) -> list[str]:
    """`--arch`, and each setting in which `model` differs from that architecture's defaults."""
    arch, stored = model["_name"], _flat(model)
    parser = argparse.ArgumentParser(argument_default=argparse.SUPPRESS)
    ARCH_MODEL_REGISTRY[arch].add_args(parser)
    flags, given = ["--arch", arch], dict[str, Any](_TASK_DEFAULTS)
    for action in parser._actions:
        name, value, is_switch = action.dest, stored.get(action.dest), action.nargs == 0
        if value is None or any(part in name for part in _OF_ONE_RUN):
            continue
        # A default may follow an earlier flag, as the decoder's width follows the encoder's.
        defaults = argparse.Namespace(**given)
        ARCH_CONFIG_REGISTRY[arch](defaults)
        if value != getattr(defaults, name, False if is_switch else value):
            given[name] = value
            flags += [action.option_strings[0], *([] if is_switch else [str(value)])]
    return flags


def _flat(settings: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Hydra's `encoder.layers` is the command line's `encoder_layers`."""
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        if isinstance(value, dict):
            flat |= _flat(value, f"{prefix}{key}_")
        elif not str(value).startswith("${"):  # Hydra's way to follow another setting.
            flat[prefix + key] = value
    return flat
