"""Which of the plugin's flags do nothing for a given choice of terms and augmentation."""

import logging
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from fairseq_advaug.augment.choices import parse_augmentations
from fairseq_advaug.common.flags import AugmentedTranslationConfig, JointLMConfig
from fairseq_advaug.common.registry import is_built_in
from fairseq_advaug.terms.base import Term

logger = logging.getLogger(__name__)

Reasons = dict[str, str]  # By the flag's name, without its leading dashes.

_SYNTHETIC = ["advaug-synthetic-src-ratio", "advaug-synthetic-tgt-ratio"]
_ATTACK = [
    *("advaug-src-ratio", "advaug-tgt-ratio", "advaug-attack", "advaug-candidates"),
    *("advaug-tgt-lm-share", "advaug-synthetic-part", *_SYNTHETIC),
]
_JOINT_LM = [entry.name.replace("_", "-") for entry in fields(JointLMConfig)]
_CURRICULUM = ["advaug-curriculum-half-life", "advaug-curriculum-rank"]
# The LMs are not among these, since an attack may read them too.
_AUGMENT = [
    name
    for entry in fields(AugmentedTranslationConfig)
    if (name := entry.name.replace("_", "-")).startswith("augment-") and not name.endswith("-lm")
]


def idle_for_terms(terms: Mapping[str, Term], proposal: str, has_synthetic: bool) -> Reasons:
    idle: Reasons = {}
    if not has_synthetic:
        idle |= dict.fromkeys(_SYNTHETIC, "no pairs are marked by --advaug-synthetic-part")
    if proposal != "bilm":
        idle |= dict.fromkeys(_JOINT_LM, f"--advaug-proposal {proposal} has no joint LM")
    if not any(term.attacks for term in terms.values()):
        idle |= dict.fromkeys(_ATTACK, "no term attacks")
    if not any(term.needs_proposals for term in terms.values()):
        idle |= dict.fromkeys(["advaug-proposal", *_JOINT_LM], "no term attacks")
    if all(is_built_in(type(term)) for term in terms.values()):
        if "adv" not in terms:
            idle |= dict.fromkeys(_CURRICULUM, "only adv has a curriculum")
        is_virtual = getattr(terms.get("sato"), "virtual", False)
        if not is_virtual and not {"aut", "adv", "simcut", "agree", "soft"} & set(terms):
            idle["advaug-teacher"] = "no term learns from the clean prediction"
    return idle


def idle_for_augmentation(name: str) -> Reasons:
    """`name` is the value of --augment."""
    choices = parse_augmentations(name)
    if not all(is_built_in(each.kind) for each in choices):
        return {}
    read = [
        f"augment-{option}"
        for each in choices
        for option in each.kind.options
        if option.replace("-", "_") not in each.given
    ]
    return {flag: f"--augment {name} does not read it" for flag in _AUGMENT if flag not in read}


def warn_of_idle_flags(cfg: Any, schema: type, idle: Reasons) -> None:
    for entry in fields(schema):
        name = entry.name.replace("_", "-")
        if name in idle and str(getattr(cfg, entry.name)) != str(entry.default):
            logger.warning(f"--{name} has no effect, as {idle[name]}")
