"""What changes in an experiment whose runs start from a pretrained model."""

import functools
import logging
from collections.abc import Sequence

from fairseq_advaug.errors import UsageError
from fairseq_advaug.experiments.experiment import Experiment
from fairseq_advaug.experiments.flags import Flags, same_values
from fairseq_advaug.experiments.methods import Method
from fairseq_advaug.experiments.presets import SIZES, Size
from fairseq_advaug.pretrained import hub
from fairseq_advaug.pretrained.description import Description
from fairseq_advaug.pretrained.families import Family, family_named

logger = logging.getLogger(__name__)

_BATCH_TOKENS, _WARMUP_UPDATES = 1024, 100
_HIGHEST_LORA_RATE = 1e-3  # LoRA needs about ten times the rate of all weights.
_OTHER_PIECES = "its own tokeniser settles the pieces"
_ONE_DIRECTION = "its tags and prefix are those of one direction"
_IMPOSSIBLE = {
    "pretrain": _ONE_DIRECTION,
    "noisy-pretrain": _ONE_DIRECTION,
    "both-ways": _ONE_DIRECTION,
    "pieces": _OTHER_PIECES,
    "inline-casing": _OTHER_PIECES,
}


@functools.cache
def _family_of(name: str) -> type[Family]:
    return family_named(hub.load_config(name).model_type, name)


def learning_rate(experiment: Experiment, flags: Flags) -> float:
    if folder := experiment.data or experiment.prepare.get("like"):
        rate = Description.load(folder).family.learning_rate
    else:
        rate = _family_of(hub.full_name(experiment.prepare["pretrained"])).learning_rate
    if same_values(flags.get("advaug-lora-rank", ["0"]), ["0"]):
        return rate
    return min(10 * rate, _HIGHEST_LORA_RATE)


def size_of(experiment: Experiment) -> Size:
    """A pretrained model keeps its own dropout, and has `learning_rate`."""
    if not experiment.fine_tunes:
        return SIZES[experiment.size]
    return Size(0, 0, _WARMUP_UPDATES, _BATCH_TOKENS, 1, SIZES["tiny"].lm_size)


def fit_to_pretrained(method: Method) -> list[str]:
    """Takes out, and returns, what a preset sets for the sake of training from scratch."""
    left_out = []
    for name in (*_IMPOSSIBLE, "average"):
        if value := getattr(method, attribute := name.replace("-", "_")):
            if name not in method.own_settings:
                setattr(method, attribute, type(value)())
                left_out.append(name)
            elif name in _IMPOSSIBLE:
                raise UsageError(
                    f"--method {method.name}: a pretrained model takes no @{name}, as "
                    f"{_IMPOSSIBLE[name]}; leave it out"
                )
    if method.preset_flags.pop("dropout", None) and "dropout" not in method.own_settings:
        left_out.append("dropout")
    return left_out


def check_fine_tuning(experiment: Experiment, methods: Sequence[Method]) -> None:
    if experiment.size != Experiment.size:
        raise UsageError("a pretrained model has its own size; leave out --size")
    if experiment.monolingual:
        raise UsageError(
            f"--monolingual needs a reverse model, and with a pretrained one {_ONE_DIRECTION}; "
            "compare the other direction first, translate with its bundle, and add those pairs"
        )
    for method in methods:
        if "pointers" in method.augments:
            raise UsageError(
                f"--method {method.name} has pointers, which a pretrained model's pieces have no "
                "labels for; name another, such as gentle"
            )
        if left_out := fit_to_pretrained(method):
            logger.warning(
                f"note: on a pretrained model, {method.name} goes without its preset's "
                f"@{', @'.join(left_out)}, which serve training from scratch"
            )
