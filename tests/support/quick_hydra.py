"""Hydra's `compose`, remembering what it can: it would take most of a small run's time."""

import copy
import functools

from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra.core.override_parser.overrides_parser import OverridesParser
from omegaconf import OmegaConf

import fairseq_advaug  # noqa: F401

# isort: split
from fairseq.dataclass import utils

stock_compose = utils.compose


@functools.cache
def _defaults(name, groups):
    return stock_compose(name, overrides=list(groups), strict=False)


@functools.cache
def _parsed(override):
    return OverridesParser.create().parse_overrides([override])[0]


def compose(name, overrides, strict):
    groups = tuple(each for each in overrides if "." not in each.partition("=")[0])
    cfg = copy.deepcopy(_defaults(name, groups))
    OmegaConf.set_struct(cfg, True)
    values = [_parsed(each) for each in overrides if each not in groups]
    ConfigLoaderImpl._apply_overrides_to_config(values, cfg)
    OmegaConf.set_struct(cfg, strict)
    return cfg


def install():
    utils.compose = compose
