"""Subword sampling: the source's words are cut into other pieces than their usual ones."""

import functools
import itertools
import math
import random
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import sentencepiece
from fairseq import utils
from subword_nmt.apply_bpe import BPE

from fairseq_advaug.augment.base import (
    InLoader,
    OptionValues,
    register_augmentation,
)
from fairseq_advaug.augment.batch import Batch
from fairseq_advaug.common.flags import setting
from fairseq_advaug.errors import UsageError
from fairseq_advaug.pretrained.description import is_pretrained
from fairseq_advaug.text.casing import MARKS
from fairseq_advaug.text.subwords import BYTE_PIECE, MARKER, WORD_START, fewest_parts

_END = "</w>"  # subword-nmt's
_CACHED_WORDS = 100_000
_BEST_SEGMENTATIONS = 64  # Kudo's l


class MergeDropout:
    """BPE-dropout (Provilkov et al. 2020): at each step, each possible merge may be skipped.

    subword-nmt's own draws from Python's global generator, which a loader's thread must not.
    """

    def __init__(self, path: Path, prob: float) -> None:
        try:
            with path.open(encoding="utf-8-sig") as codes:
                bpe = BPE(codes)
        except (OSError, ValueError, SystemExit):  # subword-nmt exits on a malformed line.
            raise UsageError(
                f"--augment bpe-dropout: {path} is missing or holds no subword-nmt merges; "
                "name the source's codes with --augment-bpe-codes"
            ) from None
        self._ranks, self._ends_apart, self._prob = bpe.bpe_codes, bpe.version == (0, 1), prob
        self._usual_steps = functools.lru_cache(_CACHED_WORDS)(self._steps)

    def __call__(self, word: str, rng: random.Random) -> list[str] | None:
        """None if no usual merge was skipped."""
        for parts, places in self._usual_steps(word):
            if rng.random() < self._prob:
                return self._finish(parts, places[1:], rng)
        return None

    def _places(self, parts: list[str]) -> list[int]:
        """Of the possible merges, the best first."""
        ranks = map(self._ranks.get, itertools.pairwise(parts))
        return [i for _, i in sorted((r, i) for i, r in enumerate(ranks) if r is not None)]

    def _steps(self, word: str) -> list[tuple[list[str], list[int]]]:
        parts = [*word, _END] if self._ends_apart else [*word[:-1], word[-1] + _END]
        steps = []
        while places := self._places(parts):
            steps.append((parts, places))
            parts = _merged(parts, places[0])
        return steps

    def _finish(self, parts: list[str], places: list[int], rng: random.Random) -> list[str]:
        while (place := next((i for i in places if rng.random() >= self._prob), None)) is not None:
            places = self._places(parts := _merged(parts, place))
        *inner, last = filter(None, [*parts[:-1], parts[-1].removesuffix(_END)])
        return [*(part + MARKER for part in inner), last]


def _merged(parts: list[str], place: int) -> list[str]:
    return [*parts[:place], parts[place] + parts[place + 1], *parts[place + 2 :]]


class UnigramSampling:
    """Subword regularisation (Kudo 2018), for each word with some probability.

    SentencePiece's own sampler cannot be seeded for each batch.
    """

    def __init__(self, path: Path, prob: float, alpha: float) -> None:
        self._model = sentencepiece.SentencePieceProcessor(model_proto=path.read_bytes())
        self._prob, self._alpha = prob, alpha
        self._choices = functools.lru_cache(_CACHED_WORDS)(self._best)

    def __call__(self, word: str, rng: random.Random) -> list[str] | None:
        if rng.random() >= self._prob:
            return None
        segmentations, weights = self._choices(word)
        return self._model.id_to_piece(rng.choices(segmentations, weights)[0])

    def _best(self, word: str) -> tuple[list[list[int]], list[float]]:
        best = self._model.nbest_encode_as_ids(word, _BEST_SEGMENTATIONS)
        scores = [sum(map(self._model.get_score, each)) for each in best]
        return best, [math.exp(self._alpha * (score - scores[0])) for score in scores]


class PieceCutting:
    """For a pretrained model, whose tokeniser may be of any kind: a word is cut at a random place.

    Each half is then spelt in as few pieces as can be.
    """

    def __init__(self, prob: float) -> None:
        self._prob = prob

    def __call__(self, word: str, rng: random.Random) -> list[str] | None:
        if len(word) < 2 or rng.random() >= self._prob:
            return None
        cut = rng.randrange(1, len(word))
        return [WORD_START + word[:cut], word[cut:]]


@register_augmentation("subwords")
@register_augmentation("bpe-dropout")
class BPEDropout(InLoader):
    options = ("prob", "side", "bpe-codes")

    @dataclass
    class Own:
        alpha: float = setting(0.2, "for SentencePiece: 0 makes all segmentations equally likely")

    def __init__(self, task: Any, side: str, values: OptionValues) -> None:
        super().__init__(task, side, values)
        folder, lang = Path(utils.split_paths(task.cfg.data)[0]), task.cfg.source_lang
        unigrams = folder / f"sentencepiece.{lang}.model"
        self._is_bpe = bool(values["bpe_codes"]) or not unigrams.is_file()
        self._draw: MergeDropout | UnigramSampling | PieceCutting
        if is_pretrained(folder):
            if values["bpe_codes"] or self.own != self.Own():
                raise UsageError("--augment subwords takes no codes or alpha on a pretrained model")
            self._is_bpe, self._draw = False, PieceCutting(self.prob)
        elif not self._is_bpe:
            self._draw = UnigramSampling(unigrams, self.prob, self.own.alpha)
        elif self.own != self.Own():
            raise UsageError("--augment: subwords:alpha= has no effect on BPE; leave it out")
        else:
            codes = values["bpe_codes"] or folder / f"bpe.{lang}.codes"
            self._draw = MergeDropout(Path(codes), self.prob)
        self._symbols: list[str] = task.source_dictionary.symbols
        candidates = task.vocabularies[side].candidate.tolist()
        self._text_pieces = {
            piece: token
            for token, piece in enumerate(self._symbols)
            if candidates[token]
            and piece not in (MARKER, *MARKS)
            and not BYTE_PIECE.fullmatch(piece)
        }
        self._longest = max(map(len, self._text_pieces))
        if self._longest == 1 and isinstance(self._draw, PieceCutting):
            raise UsageError("--augment subwords has nothing to cut in single bytes; leave it out")
        self._spelling = functools.lru_cache(_CACHED_WORDS)(self._spell)

    def rewrite(self, batch: Batch, rng: random.Random) -> None:
        batch.token_noises.append(self.segment)

    def segment(self, tokens: list[int], rng: random.Random) -> list[int]:
        fresh: list[int] = []
        for word in self._words(tokens):
            text = self._spelling(word)
            pieces = self._draw(text, rng) if text else None
            fresh += (pieces and self._tokens(pieces)) or word
        return fresh

    def _words(self, tokens: list[int]) -> Iterator[tuple[int, ...]]:
        pieces, start = [self._symbols[token] for token in tokens], 0
        for end, (piece, following) in enumerate(itertools.pairwise([*pieces, None]), 1):
            if self._is_bpe:
                is_last = piece == MARKER or not str(piece).endswith(MARKER)
            else:
                is_last = following in MARKS or str(following).startswith(WORD_START)
            if is_last or following is None:
                yield tuple(tokens[start:end])
                start = end

    def _spell(self, word: tuple[int, ...]) -> str | None:
        """None if a piece is no text: a byte, a gap or a mark of case."""
        pieces = [self._symbols[token] for token in word]
        if not all(piece in self._text_pieces for piece in pieces):
            return None
        if self._is_bpe:
            is_whole = not pieces[-1].endswith(MARKER)
            return "".join(piece.removesuffix(MARKER) for piece in pieces) if is_whole else None
        return "".join(pieces)[1:] if pieces[0].startswith(WORD_START) else None

    def _tokens(self, pieces: list[str]) -> list[int] | None:
        """A piece that the dictionary lacks is split further. None if it lacks a character too."""
        known, inner, parts = self._text_pieces, MARKER * self._is_bpe, []
        for piece in pieces:
            text = piece.removesuffix(inner)
            parts += (
                [piece]
                if piece in known
                else fewest_parts(text, known, self._longest, inner, piece[len(text) :])
            )
        return [known[part] for part in parts] if all(part in known for part in parts) else None
