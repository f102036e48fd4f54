"""The defaults that a release may change, and a folder's memory of those that it began with."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from fairseq_advaug.common.versioned import Format, from_later_release
from fairseq_advaug.experiments import presets
from fairseq_advaug.experiments.experiment import NONE, Experiment
from fairseq_advaug.experiments.flags import parse_flags
from fairseq_advaug.experiments.origin import origin_of
from fairseq_advaug.experiments.stages.training import RUN_RECORD_NAME, has_model

FILE_NAME = "recommended.json"
_FORMAT = Format(2)  # Version 1 has the preset alone, and only folders that ran it have the file.
_ABOUT_KEPT_EPOCHS = {"keep-last-epochs", "no-epoch-checkpoints", "save-interval"}


@dataclass(frozen=True)
class Recommendation:
    preset: str  # What `recommended` stands for.
    shared_settings: tuple[str, ...] = (NONE,)
    # Such a folder's models were trained on the split as it was given, and on a CPU in fp32.
    began_with_version_1: bool = True

    def save(self, out: Path) -> None:
        _FORMAT.save(out / FILE_NAME, asdict(self))


def recommend(experiment: Experiment, is_small: bool) -> Recommendation:
    """Once a folder has a model, it goes on as it began. `is_small` is said of the corpus."""
    out, path = experiment.out, experiment.out / FILE_NAME
    is_pretrained = origin_of(experiment).is_pretrained
    stored = _FORMAT.read(path, _from_file) if path.is_file() else None
    if not (has_model(out) and (stored or any(out.glob(f"*/{RUN_RECORD_NAME}")))):
        preset = presets.RECOMMENDED_FROM_SCRATCH
        preset = presets.RECOMMENDED_FOR_PRETRAINED if is_pretrained else preset
        shared = experiment.shared_settings or _shared(experiment, is_small and not is_pretrained)
        return Recommendation(preset, tuple(shared), began_with_version_1=False)
    if stored is None:  # Before there was such a file, the name meant `dense` for any model.
        has_run = any(out.glob(f"*{presets.RECOMMENDED}*-seed*"))
        return Recommendation("gentle" if is_pretrained and not has_run else "dense")
    if stored.preset not in presets.PRESETS:
        raise from_later_release(path)
    return stored


def _from_file(stored: dict[str, Any], version: int) -> Recommendation:
    if version == 1:
        return Recommendation(stored["preset"])
    shared = tuple(stored["shared_settings"])
    return Recommendation(stored["preset"], shared, stored["began_with_version_1"])


def _shared(experiment: Experiment, overfits: bool) -> list[str]:
    flags = {*experiment.user_flags, *parse_flags(experiment.default_flags)}
    settings = dict(presets.SHARED_ON_SMALL_CORPUS if overfits else presets.ONE_STAGE)
    if experiment.start or "finetune-from-model" in flags:
        settings |= presets.ONE_STAGE
    if flags & _ABOUT_KEPT_EPOCHS:
        settings["average"] = "0"
    return [f"{name}={value}" for name, value in settings.items()]
