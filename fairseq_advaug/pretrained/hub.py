"""Reads a model from the hub or a folder. No code of the model's is ever run."""

import contextlib
import hashlib
import importlib
import os
import pickle
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from packaging.version import Version
from torch import Tensor

from fairseq_advaug.errors import UsageError
from fairseq_advaug.pretrained.families import family_named

_LEAST_TRANSFORMERS = "5.27"  # As in setup.py. Earlier ones train, and then fail to export.


def import_extra(module: str = "transformers") -> Any:
    remedy = f"run `pip install 'transformers>={_LEAST_TRANSFORMERS}' peft`"
    remedy += ", which needs Python 3.11 or later" * (sys.version_info < (3, 11))
    try:
        imported = importlib.import_module(module)
    except ImportError:
        raise UsageError(f"a pretrained model needs {module}; {remedy}") from None
    if module == "transformers" and Version(imported.__version__) < Version(_LEAST_TRANSFORMERS):
        raise UsageError(f"transformers {imported.__version__} is too old; {remedy}")
    return imported


@contextlib.contextmanager
def quietly() -> Iterator[None]:
    """Without the bars and advice that would fill a log. A download still shows its bar."""
    logs, downloads = import_extra().utils.logging, import_extra("huggingface_hub.utils")
    level, had_bars = logs.get_verbosity(), logs.is_progress_bar_enabled()
    shows_downloads = not downloads.are_progress_bars_disabled()
    logs.set_verbosity_error()
    logs.disable_progress_bar()
    if shows_downloads:
        downloads.enable_progress_bars()
    try:
        yield
    finally:
        logs.set_verbosity(level)
        if had_bars:
            logs.enable_progress_bar()


@contextlib.contextmanager
def _reading(name: str, remedy: str) -> Iterator[None]:
    try:
        with quietly():
            yield
    except UsageError:
        raise
    except pickle.UnpicklingError:
        raise UsageError(
            f"the weights of {name} are damaged, or hold code, which is never run; "
            "name a copy with model.safetensors"
        ) from None
    except Exception as error:  # The hub, safetensors and the tokenisers each have their own.
        cause = " ".join(str(error).split())[:300] or repr(error)
        raise UsageError(f"cannot load {name} ({cause}); {remedy}") from None


_CHECK_THE_NAME = "name a model on the Hugging Face hub, or a folder written by save_pretrained"


def full_name(name: str) -> str:
    """One that means the same from any working directory."""
    folder = Path(name).expanduser()
    return str(folder.resolve()) if folder.is_dir() else name


def load_config(name: str) -> Any:
    """Refuses another family before any weights are fetched."""
    transformers = import_extra()
    with _reading(name, _CHECK_THE_NAME):
        settings, _ = transformers.PreTrainedConfig.get_config_dict(name)
        if not settings:
            raise UsageError(f"{name} has no config.json; {_CHECK_THE_NAME}")
        family = family_named(settings.get("model_type"), name)
        config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
    family(config)
    return config


def revision_of(name: str) -> str | None:
    """The hub's commit, which names the model's folder in the cache. None for the user's folder."""
    if Path(name).is_dir():
        return None
    with _reading(name, _CHECK_THE_NAME):
        return Path(import_extra().utils.cached_file(name, "config.json")).parent.name


def load_tokenizer(name: str, revision: str | None = None) -> Any:
    with _reading(f"the tokeniser of {name}", _CHECK_THE_NAME):
        return import_extra().AutoTokenizer.from_pretrained(
            name, revision=revision, trust_remote_code=False
        )


def load_model(name: str, revision: str | None, remedy: str = _CHECK_THE_NAME) -> Any:
    """In fp32, from safetensors, or else through torch's safe loader."""
    # Or transformers would fetch .bin weights a second time, as converted by a service of the hub.
    os.environ.setdefault("DISABLE_SAFETENSORS_CONVERSION", "1")
    with _reading(name, remedy):
        model, report = import_extra().AutoModelForSeq2SeqLM.from_pretrained(
            name,
            revision=revision,
            dtype=torch.float32,
            trust_remote_code=False,
            weights_only=True,
            output_loading_info=True,
        )
    if missing := sorted(report["missing_keys"]):
        raise UsageError(
            f"{name} lacks {len(missing)} weights, such as {missing[0]}, which would start at "
            "random; name a whole encoder-decoder model"
        )
    return model


def tables_of(model: Any) -> list[Tensor]:
    """The source's, the target's and the output layer's, each [V, D]. They may be one tensor."""
    stacks = model.get_encoder(), model.get_decoder()
    return [*(stack.embed_tokens.weight for stack in stacks), model.lm_head.weight]


def bias_of(model: Any) -> Tensor:
    """The output layer's [V]. transformers keeps it fixed, and so do we."""
    bias = getattr(model, "final_logits_bias", None)
    return torch.zeros(len(model.lm_head.weight)) if bias is None else bias[0]


def weights_digest(model: Any) -> str:
    """Of the weights that learn. Sinusoids are computed on loading, and round by the machine."""
    digest = hashlib.sha256()
    for name, weight in sorted(model.named_parameters()):
        if "embed_positions" not in name:
            digest.update(weight.detach().contiguous().numpy().data)
    return digest.hexdigest()
