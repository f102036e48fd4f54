"""Warnings and log lines that no user can act on."""

import inspect
import logging
import os
import sys
import warnings

import hydra

from fairseq_advaug.fairseq_patches.repairs import repair

# Each is about fairseq's own config files or calls, which no user can change.
_HYDRA_WARNINGS = (
    r"hydra\.experimental\.\w+\(\) is no longer experimental",
    r"\s*The version_base parameter is not specified",
    r"\s*The strict flag in the compose API is deprecated",
    r"\s*'config' is validated against ConfigStore schema",
    r"\s*In 'config': Defaults list is missing `_self_`",
    r"\s*In 'config': Usage of deprecated keyword in package header",
)


@repair("hydra-warnings", "Hydra prints a screen of deprecation warnings at every start")
def _silence_hydra_deprecations() -> bool:
    initialize = getattr(hydra, "initialize", None)
    if initialize is None or "version_base" not in inspect.signature(initialize).parameters:
        return False
    for message in _HYDRA_WARNINGS:
        warnings.filterwarnings("ignore", message, UserWarning)
    return True


@repair("log-level", "importing fairseq turns on debug logging before its commands set a level")
def _restore_log_level() -> bool:
    # In any program but fairseq's own commands, debug logging may be the user's choice.
    wanted = os.environ.get("LOGLEVEL", "INFO").upper()
    if "fairseq_cli" not in sys.modules or logging.root.level != logging.DEBUG or wanted == "DEBUG":
        return False
    logging.root.setLevel(wanted)
    return True
