"""Adds back-translated pairs to a prepared folder, as the second part of its training split."""

import itertools
import logging
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from fairseq.data import Dictionary, data_utils
from fairseq.data.noising import UnsupervisedMTNoising

from fairseq_advaug.common.files import new_folder
from fairseq_advaug.common.lines import progress, read_pieces
from fairseq_advaug.corpus.binary import BinaryFolder, binarise
from fairseq_advaug.corpus.leaks import held_out_sentences
from fairseq_advaug.corpus.record import HELD_OUT, Record, causes, split_entry
from fairseq_advaug.corpus.trained_on import TrainedOn, TrainingText
from fairseq_advaug.errors import UsageError
from fairseq_advaug.readers.generated import Translation, best_translations
from fairseq_advaug.text.subwords import MARKER, WORD_START

logger = logging.getLogger(__name__)

SYNTHETIC_SPLIT = "train1"
_COUNTED_SENTENCES = 5000
# A model writes no piece outside its dictionary. So few, from a script, get a warning only.
_STRAY_PIECES, _STRAY_SHARE = 2, 0.01
# In nats a piece. The two sides of a corpus that corrects typos, say, differ by less than this.
_CLEARLY_LIKELIER = 0.3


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


class _ReverseOutput:
    """Tells a reverse model's pieces from other output, by the real pairs' counts of pieces."""

    def __init__(self, real: BinaryFolder) -> None:
        self._real = real
        self._known = [real.load_dictionary(lang).indices for lang in real.langs]
        self._frequencies = [
            Counter(itertools.chain(*real.sample("train", lang, _COUNTED_SENTENCES)))
            for lang in real.langs
        ]

    def checked(self, file: Path) -> Iterator[Translation]:
        """The verdict comes at the end, so that a file is read once and may be a pipe."""
        sources: Counter[str] = Counter()
        targets: Counter[str] = Counter()
        for translation in best_translations(read_pieces(file), str(file)):
            sources.update(translation.hypothesis.split())
            targets.update(translation.source.split())
            yield translation
        self._judge(file, [sources, targets])

    def _judge(self, file: Path, sides: list[Counter[str]]) -> None:
        total = max(sides[0].total() + sides[1].total(), 1)
        source_lang, target_lang = self._real.langs
        if (
            self._log_likelihood(sides[::-1]) - self._log_likelihood(sides)
            > _CLEARLY_LIKELIER * total
        ):
            raise UsageError(
                f"{file} translates {source_lang} into {target_lang}; give the output of the "
                f"reverse model, whose S- lines are {target_lang} and H- lines {source_lang}"
            )
        foreign: Counter[str] = Counter()
        for pieces, known in zip(sides, self._known, strict=True):
            foreign.update({piece: n for piece, n in pieces.items() if piece not in known})
        is_marked = any(MARKER in piece or WORD_START in piece for piece in sides[0] + sides[1])
        if foreign.total() > max(_STRAY_PIECES, _STRAY_SHARE * total if is_marked else 0):
            raise UsageError(
                f"{foreign.total() / total:.1%} of the pieces in {file}, such as "
                f"{foreign.most_common(1)[0][0]!r}, are not in the dictionaries of "
                f"{self._real.path}; generate with a model of that folder, and without "
                "--remove-bpe or --post-process"
            )
        if unknown := foreign.total() + sides[0]["<unk>"] + sides[1]["<unk>"]:
            logger.warning(
                f"warning: {file}: {unknown:,} of {total:,} pieces are <unk>; if that is many, "
                "pass the text through `fairseq-advaug encode` before translating it"
            )

    def _log_likelihood(self, sides: Sequence[Counter[str]]) -> float:
        """Of these as the source's and the target's pieces, with one added to every count."""
        total = 0.0
        for pieces, real, known in zip(sides, self._frequencies, self._known, strict=True):
            total += sum(n * math.log(real[piece] + 1) for piece, n in pieces.items())
            total -= pieces.total() * math.log(real.total() + len(known))
        return total


class _Sieve:
    """Holds synthetic pairs to what `prepare` asked of the real ones."""

    def __init__(self, data: Path) -> None:
        self._text, self._held_out = TrainingText(data), held_out_sentences(data)
        self.trained_on = TrainedOn.load(data) or TrainedOn()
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
    dictionaries = {lang: real.load_dictionary(lang) for lang in langs}
    if tag is not None and record.settings.pretrained:
        raise UsageError(f"the model of {data} has no row for --tag; leave it out")
    if tag is not None:
        # Joined dictionaries must stay equal for --share-all-embeddings.
        for lang in langs if record.settings.joined_dictionary else [source_lang]:
            _add_tag(dictionaries[lang], tag)
    sentencepiece = bool(record.settings.sentencepiece or record.settings.pretrained)
    add_noise = BeamNoise(dictionaries[source_lang], sentencepiece) if noise else None
    output = _ReverseOutput(real)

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
        record.splits[SYNTHETIC_SPLIT] = split_entry(generated, sieve.kept, sieve.dropped) | {
            "synthetic": {"noise": noise, "tag": tag, "seed": seed}
        }
        record.save(folder)
    logger.info(f"{SYNTHETIC_SPLIT}: kept {sieve.kept:,} pairs, dropped {causes(sieve.dropped)}")
    if left_out := sieve.dropped[HELD_OUT]:
        logger.warning(
            f"warning: {left_out:,} synthetic pairs share a sentence with validation or test "
            "text, and are left out"
        )
    logger.info(f"Wrote {destdir}")


def _add_tag(dictionary: Dictionary, tag: str) -> None:
    if tag.split() != [tag] or tag.endswith(MARKER) or tag in dictionary:
        raise UsageError(f"--tag '{tag}' must be one word that the corpus lacks, such as '<BT>'")
    # Appended, so that every id in the binarised real pairs keeps its meaning.
    dictionary.add_symbol(tag)
    dictionary.pad_to_multiple_(8)
