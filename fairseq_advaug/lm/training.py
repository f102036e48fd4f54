"""Trains each side's causal LM by running stock fairseq-train."""

import logging
import re
import shlex
import shutil
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from fairseq_advaug.checkpoints import read_checkpoint
from fairseq_advaug.common import gpus
from fairseq_advaug.common.outputs import OutputFolder
from fairseq_advaug.common.stock_training import PLUGIN, fairseq_train
from fairseq_advaug.common.versioned import Format
from fairseq_advaug.errors import UsageError
from fairseq_advaug.lm.data import LanguageData
from fairseq_advaug.lm.sizes import BIDIRECTIONAL, SIZES

logger = logging.getLogger(__name__)

_CAUSAL = "--arch transformer_lm --share-decoder-input-output-embed"
_BIDIRECTIONAL = (
    "--arch advaug_bidirectional_lm --self-target --advaug-lm-layers 2 "
    "--lr 3e-3 --warmup-updates 200 --max-tokens 2048"
)
_SHARED_FLAGS = (
    "--task language_modeling --sample-break-mode eos --tokens-per-sample 1024 "
    "--optimizer adam --adam-betas (0.9,0.98) --weight-decay 0.01 --lr-scheduler inverse_sqrt "
    "--patience 3 --no-epoch-checkpoints --skip-invalid-size-inputs-valid-test --num-workers 0 "
    "--distributed-world-size 1"  # Or the batch would grow with the machine's GPUs.
)
DEFAULT_EPOCHS = 50
_STATE_NAME = "train-lm.json"
_REMEDY = "name another --save-dir, or remove that folder"
_FORMAT = Format(1, _REMEDY)


@dataclass
class _State:
    """What the checkpoints in a folder were trained on, so that a rerun can trust them."""

    data: str
    size: str
    flags: list[str]
    finished: bool = False

    def save(self, folder: Path) -> None:
        _FORMAT.save(folder / _STATE_NAME, asdict(self))


def train_lms(
    languages: Sequence[LanguageData], save_dir: Path, size: str, flags: Sequence[str] = ()
) -> None:
    """Leave `save_dir`/LANG/checkpoint_best.pt, with dict.txt beside it, for each language."""
    for data in languages:
        data.check()
    # Both folders are checked first: the second LM starts hours after the first.
    plans = []
    for data in languages:
        state = _State(data.fingerprint(), size, list(flags))
        if not (finished := _is_finished(save_dir / data.name, state)):
            _own_files(save_dir / data.name).check(data.files)
        plans.append((data, state, finished))
    for data, state, finished in plans:
        folder = save_dir / data.name
        if not finished:
            _train(data, folder, state)
        outcome = "finished earlier" if finished else "finished"
        logger.info(f"{data.name}: {outcome}, {folder / 'checkpoint_best.pt'}")


def fairseq_arguments(folder: Path, size: str, flags: Sequence[str]) -> list[str]:
    """The user's flags come last, where they override ours."""
    has_limit = any(flag.split("=")[0] in ("--max-epoch", "--max-update") for flag in flags)
    model = _BIDIRECTIONAL.split() if size == BIDIRECTIONAL else _causal_model(size, flags)
    return [
        str(folder / "data"),
        *("--user-dir", str(PLUGIN), "--save-dir", str(folder)),
        *_SHARED_FLAGS.split(),
        *model,
        *([] if has_limit else ["--max-epoch", str(DEFAULT_EPOCHS)]),
        *flags,
    ]


def _causal_model(size: str, flags: Sequence[str]) -> list[str]:
    """fairseq would keep an LM's table 512 wide whatever its layers' width, and project."""
    model = f"{_CAUSAL} {SIZES[size]}".split()
    width = re.findall(r"--decoder-embed-dim[ =](\d+)", " ".join([*model, *flags]))[-1]
    return [*model, "--decoder-input-dim", width, "--decoder-output-dim", width]


def _is_finished(folder: Path, wanted: _State) -> bool:
    """Whether `folder` holds the wanted LM. It is an error if it holds another."""
    if not folder.exists() or not any(folder.iterdir()):
        return False
    if not (folder / _STATE_NAME).is_file():
        raise UsageError(f"{folder} has files but no {_STATE_NAME}; {_REMEDY}")
    stored = _FORMAT.read(folder / _STATE_NAME, lambda fields, _: _State(**fields))
    checkpoints = sorted(folder.glob("checkpoint_[bl]*.pt"))
    if not checkpoints:
        return False
    for checkpoint in checkpoints:
        read_checkpoint(checkpoint)
    if stored.data != wanted.data:
        raise UsageError(f"{folder} holds an LM of other text or another dictionary; {_REMEDY}")
    if stored.size != wanted.size:
        raise UsageError(f"{folder} holds an LM of --size {stored.size}; {_REMEDY}")
    if stored.flags != wanted.flags:
        logger.info(f"{folder}: the flags have changed; resuming its checkpoint with the new ones")
        return False
    return stored.finished and (folder / "checkpoint_best.pt").exists()


def _own_files(folder: Path) -> OutputFolder:
    """Beside the checkpoints, which fairseq writes and `_State` answers for."""
    names = ["dict.txt", "data/dict.txt", "data/*.bin", "data/*.idx"]
    return OutputFolder(folder, "train-lm", names, "--save-dir", _STATE_NAME)


def _train(data: LanguageData, folder: Path, state: _State) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    state.save(folder)
    with _own_files(folder).update() as new:
        data.write(new / "data")
        # A checkpoint holds only the path of its dictionary, which a move breaks.
        shutil.copyfile(new / "data" / "dict.txt", new / "dict.txt")
    arguments = fairseq_arguments(folder, state.size, state.flags)
    if "--cpu" not in arguments and not gpus.usable_gpus():
        arguments.append("--cpu")
    logger.info(f"+ {shlex.join(['fairseq-train', *arguments])}")
    fairseq_train(arguments, f"the {data.name} LM, which a rerun resumes")
    if not (folder / "checkpoint_best.pt").exists():
        raise UsageError(
            f"fairseq-train left no {folder / 'checkpoint_best.pt'}; leave out the flags that turn "
            "off validation or saving, or raise --max-epoch"
        )
    state.finished = True
    state.save(folder)
