"""A checkpoint's model, for one language pair and with the dictionaries of a given folder."""

import logging
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

from fairseq import tasks
from fairseq.models import ARCH_MODEL_REGISTRY, MODEL_REGISTRY
from fairseq.tasks.translation import TranslationConfig, TranslationTask
from omegaconf import OmegaConf

from fairseq_advaug.checkpoints import fingerprints
from fairseq_advaug.checkpoints.architecture import architecture_flags
from fairseq_advaug.checkpoints.reading import State
from fairseq_advaug.checkpoints.stock import has_pointers, stock_checkpoint
from fairseq_advaug.checkpoints.tags import mbart_tags, multilingual_tags
from fairseq_advaug.common.settings import plain
from fairseq_advaug.common.untyped import FairseqModule
from fairseq_advaug.corpus.binary import BinaryFolder
from fairseq_advaug.errors import UsageError
from fairseq_advaug.pretrained.description import is_pretrained
from fairseq_advaug.text.pointers import labels_in
from fairseq_advaug.text.tags import Tags

logger = logging.getLogger(__name__)

_TAGS_OF_TASK: dict[str, Callable[[Any, str, str], Tags]] = {
    "translation": lambda *_: Tags(),
    "translation_multi_simple_epoch": multilingual_tags,
    "translation_from_pretrained_bart": mbart_tags,
}


def is_translation_model(state: State) -> bool:
    return stock_checkpoint(state, {})["cfg"]["task"]["_name"] in _TAGS_OF_TASK


class TrainedModel:
    """Creating one checks the checkpoint against `corpus`. `name` stands for it in errors."""

    def __init__(self, state: State, name: str, corpus: BinaryFolder) -> None:
        self.state, self.name, self.corpus = state, name, corpus
        stock = stock_checkpoint(state, {})["cfg"]
        # fairseq's hub would open or download whatever files these name. Text is our job.
        self.cfg = OmegaConf.create(stock | {"bpe": None, "tokenizer": None})
        self.cfg.generation.replace_unk = None
        if (settings := stock["task"])["_name"] not in _TAGS_OF_TASK:
            raise UsageError(
                f"{name} is of --task {settings['_name']}; "
                f"name a model of --task {', '.join(_TAGS_OF_TASK)}"
            )
        self._check_direction()
        listed = settings.get("lang_dict")
        self.language_list = self._find_language_list(listed) if listed else None
        self.own_task = self._own_task(settings)
        fingerprints.check(state, name, self.own_task, str(corpus.path))
        self.tags = _TAGS_OF_TASK[settings["_name"]](self.own_task, *corpus.langs)
        symbols = self.own_task.source_dictionary.indices
        self.pointers = labels_in(symbols) if has_pointers(state) else ()

        # With its tags spelled out, a model of any of the tasks runs under the plain one.
        config = TranslationConfig(
            data=str(corpus.path),
            source_lang=corpus.source_lang,
            target_lang=corpus.target_lang,
            left_pad_source=str(settings.get("left_pad_source", True)) == "True",
            max_source_positions=settings.get("max_source_positions") or 1024,
            max_target_positions=settings.get("max_target_positions") or 1024,
        )
        self.task = TranslationTask(
            config, self.own_task.source_dictionary, self.own_task.target_dictionary
        )
        self.task.langs = getattr(self.own_task, "langs", ())  # Those that have a tag.

    def _check_direction(self) -> None:
        pairs, langs = fingerprints.trained_pairs(self.state), self.corpus.langs
        if langs in pairs:
            return
        names = ", ".join("-".join(pair) for pair in pairs)
        if pairs == [langs[::-1]]:
            raise UsageError(
                f"{self.name} translates {names}; name data of that direction, "
                f"or give -s {langs[1]} -t {langs[0]}"
            )
        if len(pairs) > 1:
            logger.warning(f"warning: {self.name} was trained on {names}, not {'-'.join(langs)}")

    def _own_task(self, settings: dict[str, Any]) -> Any:
        """The task of training, which adds its tags to the dictionaries."""
        for lang in self.corpus.langs:
            if not self.corpus.dictionary(lang).is_file():
                raise UsageError(f"{self.corpus.dictionary(lang)} not found; name the model's data")
        langs = dict(zip(("source_lang", "target_lang"), self.corpus.langs, strict=True))
        settings = {**settings, **langs, "data": str(self.corpus.path)}
        try:
            if settings["_name"] == "translation":
                return tasks.setup_task(OmegaConf.create(settings))
            # Training may have read its dictionaries from elsewhere. The folder has copies.
            settings |= dict.fromkeys(("fixed_dictionary", "source_dict", "target_dict"))
            settings["lang_dict"] = self.language_list and str(self.language_list)
            return tasks.get_task(settings["_name"]).setup_task(Namespace(**settings))
        except (ValueError, RuntimeError) as error:
            raise UsageError(f"{self.name} does not fit {self.corpus.path}: {error}") from None

    def _find_language_list(self, path: str) -> Path:
        """The file of --lang-dict: in the data folder, or else where training found it."""
        moved = self.corpus.path / Path(path).name
        if not moved.is_file() and not Path(path).is_file():
            raise UsageError(f"--lang-dict {path} of {self.name} is gone; copy it to {moved}")
        return moved if moved.is_file() else Path(path)

    def training_flags(self) -> list[str]:
        """What builds this model in fairseq-train. Empty if that needs another task's flags too."""
        if self.cfg.task._name != "translation":
            return []
        source, target = self.corpus.langs
        if is_pretrained(self.corpus.path):  # The folder says all else.
            return ["-s", source, "-t", target, "--arch", self.cfg.model._name]
        return ["-s", source, "-t", target, *architecture_flags(plain(self.cfg.model))]

    def build(self) -> FairseqModule:
        """The model with its weights, in evaluation mode."""
        if (architecture := self.cfg.model._name) not in {*ARCH_MODEL_REGISTRY, *MODEL_REGISTRY}:
            raise UsageError(
                f"{self.name} is of --arch {architecture}, which is not installed; "
                "use fairseq's own commands, with the --user-dir that defines it"
            )
        # A model from the command line was built from a Namespace, and BART needs one again.
        settings = (
            Namespace(**plain(self.cfg.model)) if "arch" in self.cfg.model else self.cfg.model
        )
        try:
            model = self.task.build_model(settings, from_checkpoint=True)
            model.load_state_dict(self.state["model"], strict=True, model_cfg=settings)
        except (RuntimeError, ValueError):
            raise UsageError(
                f"{self.name} was not trained with the dictionaries of {self.corpus.path}; "
                "name its own data"
            ) from None
        return model.eval()
