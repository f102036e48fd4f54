"""The defaults that a release may change, and a folder's memory of those that it began with."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from fairseq_advaug.common.versioned import Format, from_later_release
from fairseq_advaug.experiments import presets
from fairseq_advaug.experiments.experiment import NONE, Experiment
from fairseq_advaug.experiments.flags import parse_flags
from fairseq_advaug.experiments.origin import origin_of
from fairseq_advaug.experiments.stages.training import RUN_RECORD_NAME, has_model
from fairseq_advaug.text.languages import hides_words

FILE_NAME = "recommended.json"
_FORMAT = Format(2)  # Version 1 has the preset alone, and only folders that ran it have the file.
_ABOUT_KEPT_EPOCHS = {"keep-last-epochs", "no-epoch-checkpoints", "save-interval"}


@dataclass(frozen=True)
class Recommendation:
    preset: str  # What `recommended` stands for.
    shared_settings: tuple[str, ...] = (NONE,)
    # Such a folder's models were trained on the split as it was given, and on a CPU in fp32.
    began_with_version_1: bool = True
    pieces: int = presets.Defaults.pieces

    def save(self, out: Path) -> None:
        _FORMAT.save(out / FILE_NAME, asdict(self))


def recommend(experiment: Experiment, pairs: int) -> Recommendation:
    """Once a folder has a model, it goes on as it began."""
    out, path = experiment.out, experiment.out / FILE_NAME
    is_pretrained = origin_of(experiment).is_pretrained
    stored = _FORMAT.read(path, _from_file) if path.is_file() else None
    if not (has_model(out) and (stored or any(out.glob(f"*/{RUN_RECORD_NAME}")))):
        flags = {*experiment.user_flags, *parse_flags(experiment.default_flags)}
        defaults = _defaults(experiment, pairs, flags)
        shared = experiment.shared_settings or defaults.shared.split(",")
        if flags & _ABOUT_KEPT_EPOCHS and not experiment.shared_settings:
            shared = ["average=0" if each.startswith("average=") else each for each in shared]
        return Recommendation(defaults.preset, tuple(shared), False, defaults.pieces)
    if stored is None:  # Before there was such a file, the name meant `dense` for any model.
        has_run = any(out.glob(f"*{presets.RECOMMENDED}*-seed*"))
        return Recommendation("gentle" if is_pretrained and not has_run else "dense")
    if stored.preset not in presets.PRESETS:
        raise from_later_release(path)
    return stored


def _from_file(stored: dict[str, Any], version: int) -> Recommendation:
    if version == 1:
        return Recommendation(stored["preset"])
    stored["shared_settings"] = tuple(stored["shared_settings"])
    return Recommendation(**stored)


def _defaults(experiment: Experiment, pairs: int, flags: set[str]) -> presets.Defaults:
    if origin_of(experiment).is_pretrained:
        return presets.FOR_PRETRAINED
    if pairs > presets.MOST_PAIRS_OF_SMALL_CORPUS:
        return presets.FOR_MANY_PAIRS
    if experiment.start or "finetune-from-model" in flags:
        return presets.FOR_TRAINING_FURTHER
    is_tiny = experiment.size == "tiny" and "arch" not in flags
    if not is_tiny or experiment.has_reverse_model or experiment.has_further_parts:
        return presets.FOR_FEW_PAIRS_OTHERWISE
    defaults = presets.FOR_FEW_PAIRS
    if pairs > presets.MOST_PAIRS_FOR_SWAPS_TO_THE_END:
        defaults = presets.FOR_STILL_MORE_PAIRS
    elif pairs > presets.MOST_PAIRS_FOR_STRONG_DECAY:
        defaults = presets.FOR_MORE_PAIRS
    if any(hides_words(lang or "") for lang in (experiment.source_lang, experiment.target_lang)):
        return replace(defaults, preset=presets.FOR_FEW_PAIRS_OTHERWISE.preset)
    return defaults
