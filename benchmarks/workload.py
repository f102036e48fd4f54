"""What the speed benchmarks train: model sizes, methods, and a synthetic corpus of any shape."""

import shlex
from pathlib import Path

import numpy as np
import torch
from fairseq.data import Dictionary, indexed_dataset
from forked import fairseq_train, in_fresh_process

import fairseq_advaug
from fairseq_advaug import task
from fairseq_advaug.corpus.binary import BinaryFolder
from fairseq_advaug.lm.data import LanguageData
from fairseq_advaug.lm.training import fairseq_arguments

# Tokens a batch, as each size is usually trained.
BATCH_TOKENS = {"tiny": 2048, "iwslt": 4096, "base": 4096}
STOCK = "--criterion label_smoothed_cross_entropy"
_ADVAUG = "--criterion advaug --advaug-curriculum-half-life 0"
_TASK = "--task augmented_translation --augment"
_LMS = "--augment-source-lm {source_lm} --augment-target-lm {target_lm}"

METHODS = {
    "advaug": _ADVAUG,
    "advaug-mixed": f"{_ADVAUG} --advaug-attack mixed",
    "advaug-clean": f"{_ADVAUG} --advaug-attack clean",
    "advaug-half": f"{_ADVAUG} --advaug-terms clean,aut:share=0.5,adv:share=0.5",
    "advaug-plain": f"{_ADVAUG} --advaug-path plain",
    "advaug-bf16": f"{_ADVAUG} --advaug-bf16",
    "advaug-clean-bf16": f"{_ADVAUG} --advaug-attack clean --advaug-bf16",
    "clean-bf16": f"{_ADVAUG} --advaug-terms clean --advaug-bf16",
    **{name: f"{_ADVAUG} --advaug-terms {name}" for name in ("clean", "mixup")},
    **{
        name: f"{_ADVAUG} --advaug-terms clean,{name}"
        for name in ("aut", "adv", "advgen", "miyato", "sato", "simcut", "rdrop", "soft")
    },
    "aut-simcut": f"{_ADVAUG} --advaug-terms clean,aut,simcut",
    "sato-virtual": f"{_ADVAUG} --advaug-terms clean,sato:virtual=true",
    "agree": f"{_ADVAUG} --advaug-terms clean,agree {_TASK} blank",
    **{
        name: f"{_ADVAUG} --advaug-terms clean {_TASK} {name} {_LMS}"
        for name in ("sca", "lm-sample")
    },
    "sca-stock-criterion": f"{STOCK} {_TASK} sca {_LMS}",
    **{name: f"{STOCK} {_TASK} {name}" for name in ("smooth", "blank", "drop", "swap")},
    "bpe-dropout": f"{STOCK} {_TASK} bpe-dropout",
    "varied": f"{_ADVAUG} --advaug-terms clean {_TASK} phrases:prob=0.4",
}
ON_REAL_WORDS = {"bpe-dropout", "varied"}


def model_flags(corpus: BinaryFolder, size: str) -> list[str]:
    return [
        *(str(corpus.path), "--user-dir", str(Path(fairseq_advaug.__file__).parent)),
        *("--arch", f"advaug_transformer_{size}", "--share-all-embeddings", "--dropout", "0.3"),
        *("--label-smoothing", "0.1", "--optimizer", "adam", "--lr", "1e-4"),
    ]


def untrained_lms(
    corpus: BinaryFolder, size: str, methods: list[str], folder: Path
) -> dict[str, str]:
    """LMs of the decoder's size, if a method needs them. What they know costs nothing."""
    paths: dict[str, str] = {}
    if not any("{source_lm}" in METHODS[name] for name in methods):
        return paths
    task.check_language = lambda *_: None  # It would refuse them, here and in any forked process.
    for side, lang in zip(("source", "target"), corpus.langs, strict=True):
        LanguageData(corpus, [lang]).write(folder / lang / "data")
        flags = ["--max-update=1", "--max-tokens=1024", "--disable-validation", "--cpu"]
        in_fresh_process(fairseq_train, fairseq_arguments(folder / lang, size, flags))
        paths[f"{side}_lm"] = shlex.quote(str(folder / lang / "checkpoint_last.pt"))
    return paths


def write_synthetic(folder: Path, words: int, length: int, pairs: int) -> BinaryFolder:
    """Random words with Zipf's frequencies, in sentences of about `length` tokens."""
    folder.mkdir(parents=True)
    corpus, dictionary = BinaryFolder(folder, "src", "tgt"), Dictionary()
    for word in range(words - dictionary.nspecial):
        dictionary.add_symbol(f"w{word}")
    rng = np.random.default_rng(0)
    frequencies = np.cumsum(1 / np.arange(1, words - dictionary.nspecial + 1))
    for split, count in (("train", pairs), ("valid", 8)):
        typical = rng.gamma(8, length / 8, count)
        for lang in corpus.langs:
            dictionary.save(str(corpus.dictionary(lang)))
            prefix = corpus.prefix(split, lang)
            builder = indexed_dataset.make_builder(f"{prefix}.bin", "mmap", words)
            for size in (typical * rng.uniform(0.8, 1.2, count)).clip(1, 1000).astype(int):
                ranks = frequencies.searchsorted(rng.uniform(0, frequencies[-1], size))
                tokens = np.append(ranks + dictionary.nspecial, dictionary.eos())
                builder.add_item(torch.from_numpy(tokens))
            builder.finalize(f"{prefix}.idx")
    return corpus
