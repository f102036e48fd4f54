"""Writes a trained model for use elsewhere: as a checkpoint, a bundle or for another library."""

import io
import logging
import shlex
import shutil
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from fairseq import utils
from fairseq.data import data_utils

from fairseq_advaug.checkpoints import State, average, fingerprints, stock_checkpoint
from fairseq_advaug.checkpoints.loading import TrainedModel, is_translation_model
from fairseq_advaug.checkpoints.stock import has_pointers, without_paths
from fairseq_advaug.common.files import new_folder, require_unused
from fairseq_advaug.common.outputs import OutputFile
from fairseq_advaug.common.untyped import FairseqModule
from fairseq_advaug.corpus.binary import BinaryFolder
from fairseq_advaug.corpus.codec import Codec
from fairseq_advaug.corpus.record import TRAINED_ON_NAME
from fairseq_advaug.errors import UsageError
from fairseq_advaug.inference import bundle, inheritance, training_text
from fairseq_advaug.inference.ctranslate2_engine import import_ctranslate2
from fairseq_advaug.inference.pretrained import WholeModel, is_pretrained_model
from fairseq_advaug.inference.script import write_script
from fairseq_advaug.inference.training_text import recorded_langs
from fairseq_advaug.text.tags import Tags

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class ExportOptions:
    """Each field is the flag of `export` with that name."""

    format: str = "fairseq"
    data: Path | None = None
    ema: bool = False
    langs: tuple[str | None, str | None] = (None, None)  # What -s and -t say.
    lenpen: float | None = None
    quantization: str | None = None


def export(models: Sequence[Path], output: Path, options: ExportOptions) -> None:
    """`models` are checkpoints or bundles, whose weights are averaged."""
    checkpoints = list(map(_checkpoint_of, models))
    if options.format == "fairseq":
        file = OutputFile(output, "export", checkpoints)
        _write_checkpoint(_Model.of(checkpoints, options), file)
        return
    require_unused(output, "--output")
    model = _Model.of(checkpoints, options)
    with new_folder(output, "--output") as (folder, scratch):
        _FOLDER_WRITERS[options.format](model, folder, scratch)


def _checkpoint_of(path: Path) -> Path:
    if not path.is_dir():
        return path
    if bundle.open_bundle(path).engine != "fairseq":
        raise UsageError(f"{path} is CTranslate2's; name the bundle or checkpoint it was made from")
    return path / bundle.MODEL_NAMES["fairseq"]


def _write_checkpoint(model: "_Model", file: OutputFile) -> None:
    """Given --data, it checks the dictionaries there, and the file gets their fingerprint."""
    if model.options.data and is_translation_model(model.state):
        model.checked()
    file.write(_serialised(without_paths(model.state)))
    if has_pointers(model.state):
        logger.info(
            "the model has pointers, which `translate` and `evaluate` use; "
            "with fairseq's own commands it copies no unknown word"
        )
    if is_translation_model(model.state) and not is_pretrained_model(model.state):
        # Without the plugin and this flag, fairseq-fixed drops the last batch in silence.
        command = ["fairseq-generate", str(model.data), "--path", str(file.path)]
        logger.info(f"score it with: {shlex.join(command)} --required-batch-size-multiple 1")


def _write_bundle(model: "_Model", folder: Path, scratch: Path) -> None:
    trained, built = model.checked()
    state, data = model.state, model.data
    for lang in trained.corpus.langs:
        Codec(data, lang)  # Fails here if it would fail for the one who gets the bundle.
    manifest = model.manifest(trained, built, "fairseq")
    if is_pretrained_model(state):
        state, data = WholeModel(built, data).as_checkpoint(state, scratch), scratch
    (folder / bundle.MODEL_NAMES["fairseq"]).write_bytes(_serialised(without_paths(state)))
    if languages := trained.language_list:
        shutil.copyfile(languages, folder / languages.name)
    if (model.data / TRAINED_ON_NAME).is_file():
        shutil.copyfile(model.data / TRAINED_ON_NAME, folder / TRAINED_ON_NAME)
    bundle.complete_bundle(folder, data, manifest)
    pointers = inheritance.POINTER_FLAGS if manifest.pointers else []
    flags = trained.training_flags()
    bundle.write_instructions(folder, manifest, flags and [*flags, *pointers])
    logger.info(f"the bundle translates {manifest.source_lang} to {manifest.target_lang}")


def _write_transformers(model: "_Model", folder: Path, _scratch: Path) -> None:
    """A folder for `from_pretrained`, of a model that came from one."""
    if not is_pretrained_model(model.state):
        raise UsageError(
            f"{model.name} is not of --arch advaug_pretrained, so transformers has no class "
            "for it; give --format bundle or ctranslate2"
        )
    trained, built = model.checked()
    WholeModel(built, model.data).save_for_transformers(folder, model.lenpen)
    logger.info(
        "the export translates {} to {}; its README.md shows how".format(*trained.corpus.langs)
    )


def _write_ctranslate2(model: "_Model", folder: Path, scratch: Path) -> None:
    """It is a bundle too, if the data folder says how its text was tokenised."""
    import_ctranslate2()
    if is_pretrained_model(model.state):
        raise UsageError(
            f"{model.name} came from transformers; export it with --format transformers, "
            "and give that folder to `ct2-transformers-converter --model`"
        )
    if not is_translation_model(model.state):
        task = model.state["cfg"]["task"]["_name"]
        raise UsageError(f"{model.name} is of --task {task}; export it with --format fairseq")
    trained, built = model.checked()
    manifest = model.manifest(trained, built, "ctranslate2")
    _convert(model, trained, folder, scratch)
    if set(manifest.langs) != set(recorded_langs(model.data) or ()):
        logger.warning(
            f"warning: {model.data} has no tokeniser for {'-'.join(manifest.langs)}, so the export "
            "takes and returns pieces; for `translate`, first run `fairseq-advaug adopt` on it"
        )
        return
    bundle.complete_bundle(folder, model.data, manifest)
    bundle.write_instructions(folder, manifest)
    write_script(folder)
    logger.info(f"the export translates {manifest.source_lang} to {manifest.target_lang}")


def _convert(model: "_Model", trained: TrainedModel, folder: Path, scratch: Path) -> None:
    from ctranslate2.converters import FairseqConverter

    # With the tags in its dictionaries, a model of any task converts as one of the plain task.
    for side in fingerprints.SIDES:
        dictionary = getattr(trained.task, f"{side}_dictionary")
        symbols = dictionary.symbols[dictionary.nspecial :]
        text = "".join(f"{symbol} 1 #fairseq:overwrite\n" for symbol in symbols)
        (scratch / f"dict.{side}.txt").write_text(text, encoding="utf-8")
    # The converter wants all settings in one flat Namespace.
    cfg, path = model.state["cfg"], scratch / "model.pt"
    settings = cfg["model"] | cfg["task"] | dict.fromkeys(("_name", "arch"), cfg["model"]["_name"])
    settings |= {"task": "translation", "source_lang": "source", "target_lang": "target"}
    settings |= {"lang_tok_replacing_bos_eos": False, "lang_dict": None}
    path.write_bytes(_serialised({**model.state, "args": Namespace(**settings)}))
    has_tags = trained.tags != Tags()
    converter = FairseqConverter(str(path), str(scratch), no_default_special_tokens=has_tags)
    try:
        converter.convert(str(folder), quantization=model.options.quantization, force=True)
    except (ValueError, RuntimeError, AttributeError, FileNotFoundError) as error:
        cause = " ".join(str(error).split())[:300]
        raise UsageError(
            f"CTranslate2 cannot convert {model.name} with --data {model.data}: {cause}"
        ) from None


_FOLDER_WRITERS = {
    "bundle": _write_bundle,
    "ctranslate2": _write_ctranslate2,
    "transformers": _write_transformers,
}


@dataclass
class _Model:
    """The stock checkpoint that all formats start from, and the folder of its dictionaries."""

    state: State
    name: str
    data: Path
    lenpen: float | None
    options: ExportOptions

    @classmethod
    def of(cls, checkpoints: Sequence[Path], options: ExportOptions) -> "_Model":
        (last_state, weights), last = average(checkpoints, options.ema), checkpoints[-1]
        state = stock_checkpoint(last_state, weights)
        # The model of a bundle, or a published one, has its dictionaries beside it.
        own = last.parent if recorded_langs(last.parent) else fingerprints.training_folder(state)
        if (lenpen := options.lenpen) is None:
            lenpen = inheritance.lenpen_of(last_state["extra_state"], last)
        return cls(state, str(last), options.data or own, lenpen, options)

    def checked(self) -> tuple[TrainedModel, FairseqModule]:
        """Refuse dictionaries that are not the model's, and take the fingerprint of its own."""
        if not any(self.data.glob("dict*.txt")):
            raise UsageError(
                f"{self.data} has no dictionaries; name the model's data folder with --data"
            )
        trained = TrainedModel(self.state, self.name, BinaryFolder(self.data, *self._pair()))
        built = trained.build()
        self.state["extra_state"][fingerprints.KEY] = fingerprints.of_task(trained.own_task)
        return trained, built

    def manifest(self, trained: TrainedModel, built: FairseqModule, engine: str) -> bundle.Manifest:
        limits = trained.task.max_positions(), built.max_positions()
        return bundle.Manifest(
            engine,
            *trained.corpus.langs,
            seed=trained.cfg.common.seed,
            max_positions=utils.resolve_max_positions(*limits),
            usual_length=training_text.usual_length(trained.corpus),
            tags=trained.tags,
            lenpen=1.0 if self.lenpen is None else self.lenpen,
            pointers=trained.pointers,
            habits=training_text.habits(trained.corpus),
        )

    def _pair(self) -> tuple[str, str]:
        """The direction that -s and -t name, or else the model's, or else the folder's."""
        langs = self.options.langs
        if langs[0] and langs[1]:
            return langs[0], langs[1]
        own = recorded_langs(self.data) or data_utils.infer_language_pair(self.data)
        pairs = fingerprints.trained_pairs(self.state)
        if all(own) and (not pairs or (len(pairs) == 1 and not self._has_dictionaries(pairs[0]))):
            pairs = [(own[0], own[1])]  # The folder may have other names for the languages.
        fitting = [p for p in pairs if langs[0] in (None, p[0]) and langs[1] in (None, p[1])]
        if len(fitting) == 1:
            return fitting[0]
        if (recorded := recorded_langs(self.data)) and recorded in fitting:
            return recorded
        known = ", ".join("-".join(pair) for pair in pairs) or "an unknown pair"
        raise UsageError(f"{self.name} translates {known}; name one pair with -s and -t")

    def _has_dictionaries(self, langs: tuple[str, str]) -> bool:
        return all(BinaryFolder(self.data, *langs).dictionary(lang).is_file() for lang in langs)


def _serialised(state: State) -> bytes:
    """In memory, since torch reports a full disk as an internal error."""
    buffer = io.BytesIO()
    torch.save(state, buffer)
    return buffer.getvalue()
