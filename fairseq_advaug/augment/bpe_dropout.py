"""BPE-dropout (Provilkov et al. 2020): segment the source afresh, skipping some merges."""

import random
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from fairseq import utils
from fairseq.data import data_utils
from subword_nmt.apply_bpe import BPE

from fairseq_advaug.augment.base import Augmentation, Augmented, Sentences, register_augmentation
from fairseq_advaug.corpus.subwords import BYTE_PIECE, MARKER
from fairseq_advaug.errors import UsageError


@register_augmentation("bpe-dropout")
class BPEDropout(Augmentation):
    """It works on strings, so a GPU waits for the host once a step."""

    sides = ("source",)
    options = ("prob", "side", "bpe-codes")

    def __init__(self, task: Any, side: str) -> None:
        super().__init__(task, side)
        prepared = Path(utils.split_paths(task.cfg.data)[0], f"bpe.{task.cfg.source_lang}.codes")
        path = Path(task.cfg.augment_bpe_codes or prepared)
        try:
            with path.open(encoding="utf-8-sig") as codes:
                self.bpe = BPE(codes)
        except (OSError, ValueError, SystemExit):  # subword-nmt exits on a malformed line.
            raise UsageError(
                f"--augment bpe-dropout: {path} is missing or holds no subword-nmt merges; "
                "name the source's codes with --augment-bpe-codes"
            ) from None
        self.dictionary = task.source_dictionary
        candidates = task.vocabularies[side].candidate.tolist()
        self.is_text = [
            candidate and piece != MARKER and not BYTE_PIECE.fullmatch(piece)
            for candidate, piece in zip(candidates, self.dictionary.symbols, strict=True)
        ]
        self.longest = task.max_positions()[0]

    def __call__(self, sentences: Sentences) -> Augmented:
        pad, device = sentences.vocabulary.pad, sentences.tokens.device
        rows, changed = [], []
        state = random.getstate()  # subword-nmt draws from Python's global generator.
        try:
            seeds = sentences.draws.host_uniform(len(sentences.tokens)).tolist()
            for padded, seed in zip(sentences.tokens.tolist(), seeds, strict=True):
                random.seed(seed)
                words = list(self._words([token for token in padded if token != pad]))
                fresh = [self._segment(word) for word in words]
                if sum(map(len, fresh)) > self.longest:
                    fresh = words
                rows.append(torch.tensor([token for word in fresh for token in word]))
                changed += [old != new for old, new in zip(words, fresh, strict=True) for _ in old]
        finally:
            random.setstate(state)
        return Augmented(data_utils.collate_tokens(rows, pad).to(device), torch.tensor(changed))

    def _words(self, tokens: list[int]) -> Iterator[list[int]]:
        start = 0
        for end, token in enumerate(tokens, 1):
            piece = self.dictionary[token]
            if end == len(tokens) or piece == MARKER or not piece.endswith(MARKER):
                yield tokens[start:end]
                start = end

    def _segment(self, word: list[int]) -> list[int]:
        """Keeps the word if an old or a new piece is unknown, special, protected or a byte."""
        if not all(self.is_text[token] for token in word):
            return word
        text = "".join(self.dictionary[token].removesuffix(MARKER) for token in word)
        pieces = [self.dictionary.index(p) for p in self.bpe.segment_tokens([text], self.prob)]
        return pieces if pieces and all(self.is_text[token] for token in pieces) else word
