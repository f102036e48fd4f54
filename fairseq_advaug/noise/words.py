"""AdvAug's noisy inputs (its section 4.4): the likeliest of many versions with similar words."""

import functools
import random
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

import torch
from fairseq.data import data_utils
from torch import Tensor
from torch.nn import functional

from fairseq_advaug.corpus.binary import BinaryFolder
from fairseq_advaug.corpus.codec import Codec
from fairseq_advaug.errors import UsageError
from fairseq_advaug.lm.loading import load_language_model
from fairseq_advaug.lm.standalone import StandaloneLM
from fairseq_advaug.noise.edits import WORD, with_case_of
from fairseq_advaug.noise.typos import Tally
from fairseq_advaug.noise.verbatim import protected_spans, touches

NEIGHBOURS = 10
_COUNTED_SENTENCES = 200_000
_MOST_WORDS = 30_000
_TOKENS_A_BATCH = 4096


class WordNoise:
    def __init__(self, corpus: BinaryFolder, lm_path: Path, device: torch.device) -> None:
        self.codec = Codec(corpus.path, corpus.source_lang)
        self.dictionary = corpus.load_dictionary(corpus.source_lang)
        self.lm, _ = load_language_model(lm_path, f"--lm {lm_path}", self.dictionary, "source")
        if not isinstance(self.lm, StandaloneLM):
            raise UsageError(
                f"--lm {lm_path} reads in one direction; train one with `train-lm --bidirectional`"
            )
        self.words = self._training_words(corpus)
        self.directions = torch.stack([self._direction(word) for word in self.words])
        self.device = device
        self.neighbours = functools.cache(self._neighbours)

    def _training_words(self, corpus: BinaryFolder) -> list[str]:
        """Only whole words may replace one, and the dictionary cannot tell those from pieces."""
        counts: Counter[str] = Counter()
        for pieces in corpus.sample("train", corpus.source_lang, _COUNTED_SENTENCES):
            known = " ".join(piece for piece in pieces if piece != self.dictionary.unk_word)
            counts.update(WORD.findall(" ".join(self.codec.words(known))))
        if len(counts) < 2:
            raise UsageError(f"{corpus.path} has no words to choose from; name the training data")
        return [word for word, _ in counts.most_common(_MOST_WORDS)]

    def _tokens(self, text: str) -> Tensor:
        return self.dictionary.encode_line(self.codec.encode(text), add_if_not_exist=False).long()

    def _direction(self, word: str) -> Tensor:
        """A word's embedding is the mean of its pieces'."""
        table = self.lm.lm.table.weight.detach()
        return functional.normalize(table[self._tokens(word)[:-1]].sum(0), dim=0).cpu()

    def _neighbours(self, word: str) -> list[str]:
        cosines = self.directions @ self._direction(word)
        count = min(NEIGHBOURS + 4, len(cosines))  # Some differ from the word in case only.
        nearest = cosines.topk(count).indices
        others = [self.words[i] for i in nearest if self.words[i].lower() != word.lower()]
        return [with_case_of(word, other) for other in others[:NEIGHBOURS]]

    @torch.no_grad()
    def log_probabilities(self, sentences: list[str]) -> Tensor:
        """The sum over each sentence's tokens, each given all the others."""
        start, pad = torch.tensor([self.dictionary.eos()]), self.dictionary.pad()
        rows = [torch.cat([start, self._tokens(sentence)]) for sentence in sentences]
        tokens = data_utils.collate_tokens(rows, pad).to(self.device)
        scores = []
        for batch in tokens.split(max(_TOKENS_A_BATCH // tokens.size(1), 1)):
            logits = self.lm.to(self.device)(batch)[0].flatten(0, 1)
            nll = functional.cross_entropy(
                logits, batch.flatten(), ignore_index=pad, reduction="none"
            )
            scores.append(-nll.view_as(batch).sum(1))
        return torch.cat(scores)

    def versions(self, line: str, changes: int, count: int, rng: random.Random) -> list[str]:
        words, versions = list(WORD.finditer(line)), []
        protected = protected_spans(line)
        for _ in range(count):
            version = line
            for word in sorted(rng.sample(words, changes), key=lambda w: -w.start()):
                neighbour = rng.choice(self.neighbours(word[0]) or [word[0]])
                if not touches(word, protected):
                    version = version[: word.start()] + neighbour + version[word.end() :]
            versions.append(version)
        return list(dict.fromkeys(versions))

    def alter(
        self, lines: Iterable[str], rate: float, seed: int, tally: Tally, versions: int = 100
    ) -> Iterator[str]:
        for number, line in enumerate(lines):
            rng, words = random.Random(f"{seed} {number}"), len(WORD.findall(line))
            # Fixed before the versions are made, or the LM would pick the one that changed least.
            changes = int(rate * words + rng.random())
            tally.units += words
            if len(self._tokens(line)) > self.lm.max_positions() // 2:
                yield line  # Too long to score; the tally shows it.
                continue
            tally.eligible += words
            if changes:
                tally.changed += changes
                candidates = self.versions(line, changes, versions, rng)
                line = candidates[int(self.log_probabilities(candidates).argmax())]
            yield line
