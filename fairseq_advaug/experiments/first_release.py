"""Takes over the folders of the first release's shell recipes, which have no stage records.

Their marker files could be wrong, so each is judged by what its checkpoint and its log say.
"""

import json
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from fairseq import options

from fairseq_advaug.checkpoints import read_checkpoint
from fairseq_advaug.checkpoints.reading import plain
from fairseq_advaug.corpus.binary import BinaryFolder, part_name
from fairseq_advaug.corpus.record import RECORD_NAME
from fairseq_advaug.evaluation.training_log import LOG_NAME
from fairseq_advaug.experiments.flags import NEUTRAL, Flags, parse_flags
from fairseq_advaug.terms.base import parse_terms
from fairseq_advaug.terms.effects import idle_for_augmentation, idle_for_terms

_FINISH_MARKER = "trained"  # It holds the flags of the last fairseq-train that ended well.
_MAY_DIFFER = {
    *NEUTRAL,
    *("data", "save-dir", "user-dir", "augment-source-lm", "augment-target-lm"),
    *("max-epoch", "max-update", "advaug-max-update", "warmup-updates"),
    *("advaug-curriculum-half-life", "fp16", "advaug-fp16", "update-freq"),
    *("distributed-world-size", "distributed-num-procs", "nprocs-per-node"),
}


def is_recipe_folder(out: Path) -> bool:
    """Whether a recipe is the caller, and has found the folder's text to be the one asked for."""
    marker, checked = out / "settings", os.environb.get(b"ADVAUG_RECIPE_SETTINGS")
    return marker.is_file() and marker.read_bytes().removesuffix(b"\n") == checked


def other_training(folder: Path, arguments: Sequence[str]) -> str | None:
    """Why the run in this folder is not one of these arguments of fairseq-train, if it is not."""
    if not (folder / "checkpoint_last.pt").is_file() or not (folder / LOG_NAME).is_file():
        return f"holds checkpoints of unknown settings, without a {LOG_NAME} or a last one"
    stored = plain(read_checkpoint(folder / "checkpoint_last.pt")["cfg"]["model"])
    wanted = options.parse_args_and_arch(options.get_training_parser(), list(arguments))
    wanted.share_decoder_input_output_embed |= wanted.share_all_embeddings  # As the model does.
    terms = parse_terms(wanted.advaug_terms)
    idle = idle_for_terms(terms, str(wanted.advaug_proposal), bool(wanted.advaug_synthetic_part))
    ignored = {*_MAY_DIFFER, *idle, *idle_for_augmentation(wanted.augment)}
    for key, value in plain(wanted).items():
        name, before = key.replace("_", "-"), stored.get(key, value)
        if name not in ignored and _meaning(name, before) != _meaning(name, value):
            return f"was made with --{name} {before}, where you ask for {value}"
    corpus = BinaryFolder(Path(wanted.data), wanted.source_lang, wanted.target_lang)
    return _other_data((folder / LOG_NAME).read_text("utf-8", "replace"), corpus)


def _meaning(name: str, value: Any) -> Any:
    if name == "finetune-from-model" and value:
        return Path(value).parts[-2:]  # The folder may have moved.
    return parse_terms(value) if name == "advaug-terms" else value


def _other_data(log: str, corpus: BinaryFolder) -> str | None:
    """Those checkpoints have no fingerprints. But the log has the sizes, and the data its age."""
    if not (dictionary := corpus.dictionary(corpus.source_lang)).exists():
        return f"has lost its data, {corpus.path}"
    record = dictionary.resolve().with_name(RECORD_NAME)  # It is a link, for both directions.
    if json.loads(record.read_bytes())["format_version"] != 1:
        return f"was trained on other data than {record.parent}, which was prepared later"
    sizes = {
        rf"\[{re.escape(lang)}\] dictionary: (\d+) types": len(corpus.load_dictionary(lang))
        for lang in corpus.langs
    }
    for index in range(len(corpus.parts("train", corpus.source_lang))):
        part = part_name("train", index)
        sizes[rf" {part} \S+ (\d+) examples"] = len(corpus.dataset(part, corpus.source_lang))
    if any(set(re.findall(pattern, log)) - {str(size)} for pattern, size in sizes.items()):
        return f"was trained on other data than {corpus.path} now holds"
    return None


def has_finished(folder: Path, length: Flags) -> bool:
    """Whether the recipe saw this run end, as --patience may end one before its length."""
    marker = folder / _FINISH_MARKER
    if not marker.is_file():
        return False
    limits = re.findall(r"--max-(?:epoch|update)[ =]\d+", marker.read_text("utf-8", "replace"))
    given: Flags = {}
    for limit in limits:  # The last one counted.
        given |= parse_flags(limit.split())
    return given == length


def forget_finish(folder: Path) -> None:
    (folder / _FINISH_MARKER).unlink(missing_ok=True)


def other_lms(folder: Path, epochs: int) -> str | None:
    for state in folder.glob("*/train-lm.json"):
        (before,) = parse_flags(json.loads(state.read_bytes())["flags"]).get("max-epoch", ["?"])
        if before != str(epochs):
            return f"was made with --lm-epochs {before}, where you ask for {epochs}"
    return None
