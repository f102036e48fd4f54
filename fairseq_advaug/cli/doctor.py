"""Describe this installation, check data and LMs against each other, and train two updates."""

import argparse
import platform
import shlex
import tempfile
from pathlib import Path

from fairseq_advaug.common.gpus import usable_gpus
from fairseq_advaug.common.stock_training import PLUGIN, fairseq_train

_TRIAL = (
    "--arch advaug_transformer_tiny --criterion advaug --task augmented_translation "
    "--optimizer adam --lr 1e-4 --max-tokens 1024 --max-update 2 --num-workers 0 "
    "--distributed-world-size 1 --no-save "
    "--disable-validation --valid-subset train"  # Older builds load that split all the same.
)


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("data", type=Path, nargs="?", metavar="DATA", help="default: a few synthetic pairs")
    add("--source-lm", type=Path, metavar="CHECKPOINT")
    add("--target-lm", type=Path, metavar="CHECKPOINT")
    add("-s", "--source-lang", metavar="LANG", help="needed only if DATA holds several pairs")
    add("-t", "--target-lang", metavar="LANG")


def run(args: argparse.Namespace) -> None:
    from fairseq_advaug.corpus.binary import BinaryFolder

    _describe_installation()
    with tempfile.TemporaryDirectory() as scratch:
        data = args.data or _synthetic_data(Path(scratch))
        corpus = BinaryFolder.find(data, args.source_lang, args.target_lang)
        flags = [str(data), "-s", corpus.source_lang, "-t", corpus.target_lang, *_TRIAL.split()]
        flags += [
            "--user-dir",
            str(PLUGIN),
            "--save-dir",
            scratch,
            *["--cpu"] * (not usable_gpus()),
        ]
        lms = {side: lm for side in ("source", "target") if (lm := getattr(args, f"{side}_lm"))}
        if lms:
            side = "both" if len(lms) == 2 else next(iter(lms))
            flags += ["--augment", "sca", "--augment-side", side]
            flags += [f"--augment-{side}-lm={lm}" for side, lm in lms.items()]
        fairseq_train(flags, "the trial", quiet=True)
    for side, lm in lms.items():
        print(f"{side} LM: {lm} fits the data")
    print(f"trial: two updates of AdvAug{' and SCA' if lms else ''} ran")


def _describe_installation() -> None:
    from importlib import metadata

    import torch

    from fairseq_advaug import __version__
    from fairseq_advaug.fairseq_patches.repairs import MENDED
    from fairseq_advaug.model.execution import has_bf16

    print(f"fairseq-advaug: {__version__}")
    print(f"python: {platform.python_version()}")
    builds = set(metadata.packages_distributions().get("fairseq", []))
    for name in sorted(builds) + ["torch", "numpy"]:  # noqa: RUF005
        print(f"{name}: {metadata.version(name)}")
    if len(builds) > 1:
        print("warning: these builds of fairseq overwrite each other; reinstall only one")
    devices = {torch.device("cpu"): f"{torch.get_num_threads()} threads"}
    for index in usable_gpus():
        devices[torch.device("cuda", index)] = torch.cuda.get_device_name(index)
    for device, name in devices.items():
        print(f"device {device}: {name}, {'with' if has_bf16(device) else 'without'} bf16")
    for name, fault in MENDED.items():
        print(f"repair {name}: {fault}")
    print(f"give fairseq's commands: --user-dir {shlex.quote(str(PLUGIN))}", flush=True)


def _synthetic_data(scratch: Path) -> Path:
    from fairseq_advaug.corpus.prepare import prepare
    from fairseq_advaug.corpus.record import Settings
    from fairseq_advaug.text import toy_language

    toy_language.write_corpus(scratch, train=200, valid=0, test=0)
    settings = Settings("src", "tgt", tokenizer="none", bpe_merges=0)
    prepare(settings, scratch / "data", str(scratch / "train"))
    return scratch / "data"
