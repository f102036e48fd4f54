"""Raw lines in, one translation out for each, by fairseq's own search."""

import logging
from collections.abc import Sequence
from pathlib import Path

import torch
from fairseq.hub_utils import GeneratorHubInterface
from torch import Tensor

from fairseq_advaug.checkpoints import load_translator, read_checkpoint
from fairseq_advaug.corpus.binary import BinaryFolder
from fairseq_advaug.corpus.codec import Codec

logger = logging.getLogger(__name__)

# A translation has at most twice its source's tokens, plus 50.
_LENGTH_LIMIT = {"max_len_a": 2, "max_len_b": 50}


def best_device(cpu: bool = False) -> torch.device:
    return torch.device("cuda" if not cpu and torch.cuda.is_available() else "cpu")


class System:
    """A checkpoint, with the text processing of its prepared folder."""

    def __init__(self, checkpoint: Path, corpus: BinaryFolder, device: torch.device) -> None:
        cfg, task, model = load_translator(read_checkpoint(checkpoint), str(checkpoint), corpus)
        self.seed: int = cfg.common.seed
        self.source, self.target = (Codec(corpus.path, lang) for lang in corpus.langs)
        cfg.bpe = cfg.tokenizer = cfg.dataset.batch_size = None
        self.hub = GeneratorHubInterface(cfg, task, [model]).to(device)
        self.longest: int = self.hub.max_positions[0]
        cfg.dataset.max_tokens = max(self.longest, 16_384 if device.type == "cuda" else 2048)

    def search(self, sources: Sequence[Tensor], beam: int, lenpen: float = 1) -> list[str]:
        """The pieces of the best translation of each."""
        found = self.hub.generate(list(sources), beam, lenpen=lenpen, **_LENGTH_LIMIT)
        return [self.hub.string(hypotheses[0]["tokens"]) for hypotheses in found]

    def translate(self, lines: Sequence[str], name: str, beam: int, lenpen: float = 1) -> list[str]:
        """Pieces for each line. An empty line stays empty, and one that is too long is cut."""
        sources = {}
        for index, line in enumerate(lines):
            pieces = self.source.encode(line).split()
            if len(pieces) >= self.longest:
                logger.warning(
                    f"warning: {name}, line {index + 1}: only the first {self.longest - 1:,} of "
                    f"{len(pieces):,} pieces are translated; split it into sentences"
                )
            if pieces:
                sources[index] = self.hub.binarize(" ".join(pieces[: self.longest - 1]))
        found = self.search(list(sources.values()), beam, lenpen) if sources else []
        translations = dict(zip(sources, found, strict=True))
        return [translations.get(index, "") for index in range(len(lines))]
