"""The flags that follow from a run's length, and from its number of GPUs."""

import math

from fairseq_advaug.errors import UsageError
from fairseq_advaug.experiments.experiment import Experiment
from fairseq_advaug.experiments.flags import Flags
from fairseq_advaug.experiments.origin import origin_of
from fairseq_advaug.experiments.resolve import Resolved
from fairseq_advaug.experiments.stages.training import Length

_WITH_WARM_UP = {
    *("inverse_sqrt", "fixed", "cosine", "polynomial_decay", "reduce_lr_on_plateau", "step"),
}
_SHORT_WARM_UP = 20  # Updates, for Adam's averages to settle.


def schedule_of(resolved: Resolved, experiment: Experiment, tokens: int, length: Length) -> Flags:
    """For one device, and `tokens` an epoch. It has none of the flags that are given or idle."""
    size, given = origin_of(experiment).size, resolved.flags
    values = {"distributed-world-size": 1, "update-freq": size.batches_an_update}
    total = length.updates
    if length.epochs:
        estimate = length.epochs * (tokens * 5 // 4 // _batch(_as_flags(values) | given) + 1)
        total = min(estimate, total or estimate)
    if resolved.value("lr-scheduler") in {"", *_WITH_WARM_UP}:
        most = total // (10 if resolved.is_on("anneal") else 2)
        values["warmup-updates"] = min(size.warmup_updates, most + 1)
    values["advaug-curriculum-half-life"] = int(total * experiment.half_life_runs)
    return _as_flags({k: v for k, v in values.items() if k not in {*given, *resolved.idle}})


def annealed(resolved: Resolved, length: Length, peak: float) -> Flags:
    """The rate falls in even steps from that share of --lr to nearly 0.

    Nobody knows yet how many updates an epoch will have, so each epoch gets a rate of its own.
    """
    if len(given := _rates(resolved)) > 1:
        raise UsageError("--lr takes one number, unless you give an --lr-scheduler")
    rate, epochs = peak * given[0], length.epochs
    rates = (f"{rate * (epochs - done - 0.5) / (epochs - 0.5):.3g}" for done in range(epochs))
    flags: Flags = {"lr-scheduler": ("fixed",), "lr": (",".join(rates) or f"{rate:g}",)}
    if not epochs:
        flags |= {"lr-scheduler": ("polynomial_decay",), "total-num-update": (str(length.updates),)}
    return flags | (_as_flags({"warmup-updates": _SHORT_WARM_UP}) if peak < 1 else {})


def lowered(resolved: Resolved, share: float) -> Flags:
    return {"lr": (",".join(f"{share * rate:g}" for rate in _rates(resolved)),)}


def _rates(resolved: Resolved) -> list[float]:
    try:
        return [float(each) for each in resolved.value("lr").strip("[]").split(",")]
    except ValueError:
        raise UsageError(f"--lr takes a number, not '{resolved.value('lr')}'") from None


def tokens_within(length: Length, tokens: int, flags: Flags) -> int:
    """The target tokens that a run reads, at `tokens` an epoch."""
    return min(filter(None, [length.epochs * tokens, length.updates * _batch(flags) * 4 // 5]))


def _batch(flags: Flags) -> int:
    """The positions of an update. About a fifth of them is padding."""
    factors = ("max-tokens", "update-freq", "distributed-world-size")
    return math.prod(whole_number(flags, flag) for flag in factors)


def spread_over(flags: Flags, devices: int) -> Flags:
    """Each device takes its share of an update's batches, or else of a batch.

    fairseq would multiply the batch by the devices, and so train another model on each machine.
    """
    if devices == 1:
        return {}
    if "," in "".join(flags["update-freq"]):
        raise UsageError(
            "--update-freq changes by epoch, so several GPUs cannot share it; give one"
        )
    sharing = math.gcd(whole_number(flags, "update-freq"), devices)
    values = {"distributed-world-size": devices}
    values["update-freq"] = whole_number(flags, "update-freq") // sharing
    for flag in {"max-tokens", "batch-size"} & flags.keys():
        values[flag] = max(whole_number(flags, flag) * sharing // devices, 1)
        values[f"{flag}-valid"] = whole_number(flags, f"{flag}-valid", whole_number(flags, flag))
    return _as_flags(values)


def _as_flags(values: dict[str, int]) -> Flags:
    return {flag: (str(value),) for flag, value in values.items()}


def whole_number(flags: Flags, flag: str, default: int = 1) -> int:
    value = "".join(flags.get(flag, [str(default)])[:1]).partition(",")[0]
    if not value.isdecimal() or int(value) == 0:
        raise UsageError(f"--{flag} takes a whole number above 0, not '{value}'")
    return int(value)
