"""What an experiment's runs start from: scratch, a model of transformers, or a bundle."""

import functools
from dataclasses import dataclass, replace
from pathlib import Path

from fairseq_advaug.checkpoints import read_checkpoint
from fairseq_advaug.checkpoints.loading import TrainedModel
from fairseq_advaug.corpus.binary import BinaryFolder
from fairseq_advaug.errors import UsageError
from fairseq_advaug.experiments.experiment import Experiment
from fairseq_advaug.experiments.flags import Flags, parse_flags
from fairseq_advaug.experiments.presets import FINE_TUNING, SIZES, Size
from fairseq_advaug.inference.bundle import MODEL_NAMES, open_bundle
from fairseq_advaug.model.pretrained.architecture import ARCH
from fairseq_advaug.pretrained import hub
from fairseq_advaug.pretrained.description import Description, is_pretrained
from fairseq_advaug.pretrained.families import family_named

# A bundle goes on at this over its width: a sixth of the rate from scratch for the tiny model.
_RATE_TIMES_WIDTH = 0.064


@dataclass(frozen=True)
class Origin:
    flags: Flags  # Those that build the model, and load its weights.
    size: Size
    has_pointers: bool = False

    @property
    def is_pretrained(self) -> bool:
        return self.flags["arch"] == (ARCH,)


def origin_of(experiment: Experiment, is_joined: bool = True) -> Origin:
    folder = experiment.data or experiment.like
    if experiment.start:
        return _of_bundle(experiment.start)
    if folder and is_pretrained(folder):
        return _of_transformers(Description.load(folder).family.learning_rate)
    if name := experiment.prepare.get("pretrained"):
        return _of_transformers(_rate_on_hub(hub.full_name(name)))
    tied = "share-all-embeddings" if is_joined else "share-decoder-input-output-embed"
    flags: Flags = {"arch": (f"advaug_transformer_{experiment.size}",), tied: ()}
    return Origin(flags, SIZES[experiment.size])


def _of_transformers(rate: float) -> Origin:
    return Origin({"arch": (ARCH,)}, replace(FINE_TUNING, lr=rate))


@functools.cache
def _rate_on_hub(name: str) -> float:
    return family_named(hub.load_config(name).model_type, name).learning_rate


@functools.cache
def _of_bundle(folder: Path) -> Origin:
    manifest, path = open_bundle(folder), folder / MODEL_NAMES["fairseq"]
    words = []
    if manifest.engine == "fairseq":
        model = TrainedModel(
            read_checkpoint(path), str(path), BinaryFolder(folder, *manifest.langs)
        )
        words = model.training_flags()
    if not words:
        raise UsageError(
            f"--from {folder} cannot be trained further here; name a bundle of --task translation, "
            "and not an export for CTranslate2"
        )
    flags = parse_flags([*words, "--finetune-from-model", str(path)])
    del flags["source-lang"], flags["target-lang"]
    if is_pretrained(folder):
        return replace(_of_transformers(Description.load(folder).family.learning_rate), flags=flags)
    rate = _RATE_TIMES_WIDTH / model.state["model"]["decoder.embed_tokens.weight"].shape[1]
    size = replace(FINE_TUNING, dropout=SIZES["tiny"].dropout, lr=rate)
    return Origin(flags, size, bool(manifest.pointers))


def check_origin(experiment: Experiment) -> None:
    if start := experiment.start:
        for name in {"like", "pretrained"} & experiment.prepare.keys():
            raise UsageError(f"--from brings its own model and pieces; leave out --{name}")
        if start.resolve() == (experiment.out / "bundle").resolve():
            raise UsageError(f"--from {start} is where the new bundle goes; name another --out")
    if not (start or origin_of(experiment).is_pretrained):
        return
    if experiment.size != Experiment.size:
        raise UsageError("a model that has been trained has its own size; leave out --size")
    if experiment.has_text:
        raise UsageError(
            "--monolingual needs a reverse model, and a trained one knows one direction; compare "
            "the other direction first, translate with its bundle, and add those pairs"
        )
