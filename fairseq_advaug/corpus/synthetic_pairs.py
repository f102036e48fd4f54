"""Adds back-translated pairs to a prepared folder, as the second part of its training split."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any

import numpy as np
import torch
from fairseq.data import Dictionary, data_utils
from fairseq.data.noising import UnsupervisedMTNoising

from fairseq_advaug.common.files import new_folder
from fairseq_advaug.common.lines import progress, read_pieces
from fairseq_advaug.corpus.binary import BinaryFolder, binarise, part_name
from fairseq_advaug.corpus.leaks import held_out_sentences
from fairseq_advaug.corpus.record import HELD_OUT, Record, causes, split_entry
from fairseq_advaug.corpus.reverse_output import ReverseOutput
from fairseq_advaug.corpus.trained_on import TrainedOn, TrainingText
from fairseq_advaug.errors import UsageError
from fairseq_advaug.readers.generated import best_translations
from fairseq_advaug.text.subwords import MARKER, WORD_START

logger = logging.getLogger(__name__)

SYNTHETIC_SPLIT = "train1"
FIRST_SYNTHETIC_PART = 2  # Where the real pairs are there in both directions.
_MOST_COPIED = 0.8  # Of the pieces. A model of both directions may not translate.
_MOST_STRETCHED, _SPARE_PIECES = 2, 3  # Against the real pairs' ratio of lengths.


class BeamNoise:
    """Edunov et al. (2018): shuffle words within 3 places, drop 10%, and blank 10% by <unk>."""

    def __init__(self, dictionary: Dictionary, sentencepiece: bool) -> None:
        self._dictionary = dictionary
        self._noising = UnsupervisedMTNoising(
            dictionary, max_word_shuffle_distance=3, word_dropout_prob=0.1, word_blanking_prob=0.1
        )
        if sentencepiece:  # fairseq knows only markers at the end of a piece.
            self._starts = np.array([piece.startswith(WORD_START) for piece in dictionary.symbols])
            self._starts[dictionary.eos()] = True
            self._noising.word_shuffle.get_word_idx = self._word_numbers
            self._noising.word_dropout.get_word_idx = self._word_numbers

    def _word_numbers(self, tokens: torch.Tensor) -> np.ndarray:
        """For tokens [L, 1], the number [L, 1] of the word that each is part of."""
        numbers = self._starts[tokens.numpy()].cumsum(0)
        return numbers - numbers[0]

    def __call__(self, pieces: str) -> str:
        tokens = self._dictionary.encode_line(pieces, add_if_not_exist=False).long()
        noisy = self._noising.noising(tokens[:, None], torch.tensor([len(tokens)]))
        # When fairseq drops every word, it may put back only the end-of-sentence symbol.
        return self._dictionary.string(noisy[:, 0]) or pieces


class _Sieve:
    """Holds synthetic pairs to what `prepare` asked of the real ones."""

    def __init__(self, data: Path) -> None:
        self._text, self._held_out = TrainingText(data), held_out_sentences(data)
        self.trained_on = TrainedOn.load(data) or TrainedOn()
        self.langs = self._text.binary.langs
        self.kept, self.dropped = 0, Counter[str]()

    def admit(self, *pieces: str) -> bool:
        words = self._text.words(pieces)
        keys = self._text.keys(words)
        cause = self._text.record.settings.rejecting_flag(words) if all(pieces) else "empty"
        if cause or not self._held_out.keys.isdisjoint(keys):
            self.dropped[cause or HELD_OUT] += 1
            return False
        self.kept += 1
        self.trained_on.add_keys(keys)
        return True

    def entry(
        self, files: Sequence[Path], noise: bool, tag: str | None, seed: int
    ) -> dict[str, Any]:
        made = {"noise": noise, "tag": tag, "seed": seed}
        return split_entry(files, self.kept, self.dropped) | {"synthetic": made}


def add_synthetic(
    data: Path, generated: Sequence[Path], destdir: Path, noise: bool, tag: str | None, seed: int
) -> None:
    """Copy `data` to `destdir`, with the pairs from a reverse model's `generated` output."""
    record = Record.load(data)
    source_lang, target_lang = langs = record.settings.langs
    real = BinaryFolder(data, *langs)
    if len(real.parts("train", source_lang)) > 1:
        raise UsageError(f"{data} already has a {SYNTHETIC_SPLIT}; name the folder of real pairs")
    if not 0 <= seed < 2**32:
        raise UsageError("--seed must be from 0 to 4294967295")
    dictionaries = tagged_dictionaries(real, tag)
    sentencepiece = bool(record.settings.sentencepiece or record.settings.pretrained)
    add_noise = BeamNoise(dictionaries[source_lang], sentencepiece) if noise else None
    output = ReverseOutput(real)

    sieve = _Sieve(data)
    with new_folder(destdir) as (folder, scratch), data_utils.numpy_seed(seed):
        with (
            (scratch / f"pieces.{source_lang}").open("w", encoding="utf-8") as sources,
            (scratch / f"pieces.{target_lang}").open("w", encoding="utf-8") as targets,
        ):
            translations = (each for file in generated for each in output.checked(file))
            # The reverse model's output is our source, and its input our target.
            for _, target, source in progress(translations, "synthetic pairs"):
                if sieve.admit(source, target):
                    noisy = add_noise(source) if add_noise else source
                    print(f"{tag} {noisy}" if tag else noisy, file=sources)
                    print(target, file=targets)
        if sieve.kept == 0:
            raise UsageError(
                f"every synthetic pair was dropped ({causes(sieve.dropped)}); translate other "
                "text, or train the reverse model for longer"
            )
        real.copy_to(folder)
        sieve.trained_on.save(folder)
        mixed = BinaryFolder(folder, *langs)
        for lang, dictionary in dictionaries.items():
            dictionary.save(str(mixed.dictionary(lang)))
            binarise(scratch / f"pieces.{lang}", dictionary, mixed.prefix(SYNTHETIC_SPLIT, lang))
        record.splits[SYNTHETIC_SPLIT] = sieve.entry(generated, noise, tag, seed)
        record.save(folder)
    logger.info(f"{SYNTHETIC_SPLIT}: kept {sieve.kept:,} pairs, dropped {causes(sieve.dropped)}")
    if left_out := sieve.dropped[HELD_OUT]:
        logger.warning(
            f"warning: {left_out:,} synthetic pairs share a sentence with validation or test "
            "text, and are left out"
        )
    logger.info(f"Wrote {destdir}")


def add_both_directions(
    real: BinaryFolder,
    generated: Mapping[str, Sequence[Path]],
    mixed: BinaryFolder,
    scratch: Path,
    noise: bool,
    tag: str | None,
    seed: int,
) -> None:
    """Adds a part for each direction to `mixed`, or none for a direction without a sound pair.

    `generated` is one model's output, by the language that it read. A direction learns to write
    real text. If its target language has none, it learns from the translations of its source.
    """
    dictionary, part = real.load_dictionary(real.source_lang), FIRST_SYNTHETIC_PART
    record = Record.load(real.path)
    add_noise = BeamNoise(dictionary, bool(record.settings.sentencepiece)) if noise else str
    for source_lang, target_lang in (real.langs, real.langs[::-1]):
        read = target_lang if target_lang in generated else source_lang
        sieve, paths = _Sieve(real.path), [scratch / lang for lang in real.langs]
        with (
            paths[0].open("w", encoding="utf-8") as sources,
            paths[1].open("w", encoding="utf-8") as targets,
            data_utils.numpy_seed(seed),
        ):
            for pair in _sound_pairs(real, read, generated[read], sieve):
                source = add_noise(pair[source_lang])
                print(f"{tag} {source}" if tag else source, file=sources)
                print(pair[target_lang], file=targets)
        logger.info(
            f"{source_lang} to {target_lang}: kept {sieve.kept:,} synthetic pairs, "
            f"dropped {causes(sieve.dropped)}"
        )
        if sieve.kept:
            name, part = part_name("train", part), part + 1
            for path, lang in zip(paths, real.langs, strict=True):
                binarise(path, dictionary, mixed.prefix(name, lang))
            record.splits[name] = sieve.entry(generated[read], noise, tag, seed)
    record.save(mixed.path)


def _sound_pairs(
    real: BinaryFolder, read: str, files: Iterable[Path], sieve: _Sieve
) -> Iterator[dict[str, str]]:
    """Each side's pieces, by its language."""
    (written,) = set(real.langs) - {read}
    ratio = real.tokens(written) / real.tokens(read)
    for file in files:
        for _, text, translation in best_translations(read_pieces(file), str(file)):
            pair = {read: text, written: translation}
            if cause := fault_of(text.split(), translation.split(), ratio):
                sieve.dropped[cause] += 1
            elif sieve.admit(*(pair[lang] for lang in sieve.langs)):
                yield pair


def fault_of(text: Sequence[str], translation: Sequence[str], ratio: float) -> str | None:
    """Why these pieces are no translation, where a real one has `ratio` times as many."""
    shorter, longer = sorted([len(text) * ratio, len(translation)])
    if longer > _MOST_STRETCHED * shorter + _SPARE_PIECES:
        return "too long or short"
    likeness = SequenceMatcher(None, text, translation, autojunk=False).ratio()
    return "copied" if likeness > _MOST_COPIED else None


def tagged_dictionaries(real: BinaryFolder, tag: str | None) -> dict[str, Dictionary]:
    settings = Record.load(real.path).settings
    dictionaries = {lang: real.load_dictionary(lang) for lang in real.langs}
    if tag is not None and settings.pretrained:
        raise UsageError(f"the model of {real.path} has no row for --tag; leave it out")
    if tag is not None:
        # Joined dictionaries must stay equal for --share-all-embeddings.
        for lang in real.langs if real.is_joined else [real.source_lang]:
            _add_tag(dictionaries[lang], tag)
    return dictionaries


def _add_tag(dictionary: Dictionary, tag: str) -> None:
    if tag.split() != [tag] or tag.endswith(MARKER) or tag in dictionary:
        raise UsageError(f"--tag '{tag}' must be one word that the corpus lacks, such as '<BT>'")
    # Appended, so that every id in the binarised real pairs keeps its meaning.
    dictionary.add_symbol(tag)
    dictionary.pad_to_multiple_(8)
