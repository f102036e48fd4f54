"""Writes a trained model for use without the plugin."""

import io
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

import torch
from fairseq import utils

from fairseq_advaug.checkpoints import State, average, stock_checkpoint
from fairseq_advaug.corpus.folders import new_folder, require_unused, write_whole
from fairseq_advaug.errors import UsageError


def export_fairseq(checkpoints: Sequence[Path], output: Path, ema: bool = False) -> None:
    if output.exists() and any(path.exists() and output.samefile(path) for path in checkpoints):
        raise UsageError(f"--output {output} is one of the checkpoints; name a new file")
    write_whole(output, _serialised(stock_checkpoint(*average(checkpoints, ema))))


def export_ctranslate2(
    checkpoints: Sequence[Path], output: Path, data: Path | None = None, ema: bool = False
) -> None:
    try:
        from ctranslate2.converters import FairseqConverter
    except ImportError:
        raise UsageError("--format ctranslate2 needs `pip install ctranslate2`") from None
    require_unused(output, "--output")
    stock = stock_checkpoint(*average(checkpoints, ema))
    # The converter wants all settings in one flat Namespace.
    task, model = stock["cfg"]["task"], stock["cfg"]["model"]
    settings = {**model, **task, "_name": model["_name"], "arch": model["_name"]}
    stock["args"] = Namespace(**{**settings, "task": task["_name"]})
    data = data or Path(utils.split_paths(task["data"])[0])
    if not any(data.glob("dict*.txt")):
        raise UsageError(f"{data} has no dictionaries; name the model's data folder with --data")
    with new_folder(output, "--output") as (folder, scratch):
        (scratch / "model.pt").write_bytes(_serialised(stock))
        try:
            FairseqConverter(str(scratch / "model.pt"), str(data)).convert(str(folder), force=True)
        except (ValueError, RuntimeError) as error:
            cause = " ".join(str(error).split())[:300]
            raise UsageError(f"CTranslate2 cannot convert it with --data {data}: {cause}") from None


def _serialised(state: State) -> bytes:
    """In memory, since torch reports a full disk as an internal error."""
    buffer = io.BytesIO()
    torch.save(state, buffer)
    return buffer.getvalue()
