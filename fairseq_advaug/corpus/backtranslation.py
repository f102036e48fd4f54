"""Adds back-translated pairs to a prepared folder, as the second part of its training split."""

import logging
import shutil
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import torch
from fairseq.data import Dictionary, data_utils
from fairseq.data.noising import UnsupervisedMTNoising

from fairseq_advaug.corpus.binary import BinaryFolder, binarise
from fairseq_advaug.corpus.folders import new_folder
from fairseq_advaug.corpus.generated import best_translations
from fairseq_advaug.corpus.lines import progress, read_lines
from fairseq_advaug.corpus.record import Record
from fairseq_advaug.errors import UsageError

logger = logging.getLogger(__name__)

SYNTHETIC_SPLIT = "train1"


class BeamNoise:
    """Edunov et al. (2018): shuffle words within 3 places, drop 10%, and blank 10% by <unk>."""

    def __init__(self, dictionary: Dictionary) -> None:
        self._dictionary = dictionary
        self._noising = UnsupervisedMTNoising(
            dictionary, max_word_shuffle_distance=3, word_dropout_prob=0.1, word_blanking_prob=0.1
        )

    def __call__(self, pieces: str) -> str:
        tokens = self._dictionary.encode_line(pieces, add_if_not_exist=False).long()
        noisy = self._noising.noising(tokens[:, None], torch.tensor([len(tokens)]))
        # When fairseq drops every word, it may put back only the end-of-sentence symbol.
        return self._dictionary.string(noisy[:, 0]) or pieces


def add_synthetic(
    data: Path,
    generated: Sequence[Path],
    destdir: Path,
    noise: bool = False,
    tag: str | None = None,
    seed: int = 1,
) -> None:
    """Copy `data` to `destdir`, with the pairs from a reverse model's `generated` output."""
    record = Record.load(data)
    source_lang, target_lang = langs = record.settings.langs
    real = BinaryFolder(data, *langs)
    if len(real.parts("train", source_lang)) > 1:
        raise UsageError(f"{data} already has a {SYNTHETIC_SPLIT}; name the folder of real pairs")
    if not 0 <= seed < 2**32:
        raise UsageError("--seed must be from 0 to 4294967295")
    dictionaries = {lang: real.load_dictionary(lang) for lang in langs}
    if tag is not None:
        # Joined dictionaries must stay equal for --share-all-embeddings.
        for lang in langs if record.settings.joined_dictionary else [source_lang]:
            _add_tag(dictionaries[lang], tag)
    add_noise = BeamNoise(dictionaries[source_lang]) if noise else None

    counts: Counter[str] = Counter()
    with new_folder(destdir) as (folder, scratch), data_utils.numpy_seed(seed):
        with (
            (scratch / f"pieces.{source_lang}").open("w", encoding="utf-8") as sources,
            (scratch / f"pieces.{target_lang}").open("w", encoding="utf-8") as targets,
        ):
            for source, target in progress(_pairs(generated, counts), "synthetic pairs"):
                noisy = add_noise(source) if add_noise else source
                print(f"{tag} {noisy}" if tag else noisy, file=sources)
                print(target, file=targets)
        if counts["kept"] == 0:
            raise UsageError("every back-translation is empty; train the reverse model for longer")
        for file in data.iterdir():
            if file.is_file():
                shutil.copyfile(file, folder / file.name)
        mixed = BinaryFolder(folder, *langs)
        for lang, dictionary in dictionaries.items():
            dictionary.save(str(mixed.dictionary(lang)))
            binarise(scratch / f"pieces.{lang}", dictionary, mixed.prefix(SYNTHETIC_SPLIT, lang))
        record.splits[SYNTHETIC_SPLIT] = {
            "files": [str(file) for file in generated],
            "pairs": counts["kept"],
            "dropped": {"empty": counts["empty"]},
            "synthetic": {"noise": noise, "tag": tag, "seed": seed},
        }
        record.save(folder)
    logger.info(
        f"{SYNTHETIC_SPLIT}: kept {counts['kept']:,} pairs, dropped {counts['empty']:,} empty"
    )
    logger.info(f"Wrote {destdir}")


def _pairs(generated: Sequence[Path], counts: Counter[str]) -> Iterator[tuple[str, str]]:
    """The reverse model's output is our source, and its input our target."""
    for file in generated:
        for _, target, source in best_translations(read_lines(file), str(file)):
            counts["kept" if source and target else "empty"] += 1
            if source and target:
                yield source, target


def _add_tag(dictionary: Dictionary, tag: str) -> None:
    if tag.split() != [tag] or tag.endswith("@@") or tag in dictionary:
        raise UsageError(f"--tag '{tag}' must be one word that the corpus lacks, such as '<BT>'")
    # Appended, so that every id in the binarised real pairs keeps its meaning.
    dictionary.add_symbol(tag)
    dictionary.pad_to_multiple_(8)
