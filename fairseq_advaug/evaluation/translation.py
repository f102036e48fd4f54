"""A checkpoint or a bundle, as `evaluate` and `preview` use it."""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path

import torch
from torch import Tensor

from fairseq_advaug.corpus.binary import BinaryFolder
from fairseq_advaug.corpus.record import Record
from fairseq_advaug.inference.engines import FairseqEngine, best_device
from fairseq_advaug.inference.translator import Job, TextTranslator

__all__ = ["System", "best_device"]


class System:
    """A checkpoint takes its text processing from `corpus`. A bundle has its own."""

    def __init__(self, checkpoint: Path, corpus: BinaryFolder | None, device: torch.device) -> None:
        if corpus is None or checkpoint.is_dir():
            self._translator = TextTranslator.of_bundle(checkpoint, cpu=device.type == "cpu")
        else:
            self._translator = TextTranslator.of_checkpoint(checkpoint, corpus, device)
        self.engine, self.seed = self._translator.engine, self._translator.seed
        self.source, self.target = self._translator.source, self._translator.target
        lang, folder = self._translator.target_lang, self._translator.folder
        self.target_tokenizer = Record.load(folder).settings.tokenizer_for(lang)
        self.longest = self.engine.max_positions[0]
        if isinstance(self.engine, FairseqEngine):
            self.hub = self.engine.hub

    def search(self, sources: Sequence[Tensor], beam: int, lenpen: float = 1) -> list[str]:
        """The pieces of the best translation of each row of the source dictionary's indices."""
        tags, dictionary = self.engine.tags, self.hub.src_dict
        inner = slice(len(tags.before_source), -len(tags.after_source))
        pieces = [[dictionary[token] for token in row[inner].tolist()] for row in sources]
        return [" ".join(each.pieces) for each in sorted(self.engine.search(pieces, beam, lenpen))]

    def mend(
        self, lines: Sequence[str], translations: Sequence[str], beam: int, lenpen: float
    ) -> list[str]:
        job = Job(beam=beam, lenpen=lenpen, whole_lines=True)
        return self._translator.mend(lines, translations, job)

    def translate(self, lines: Sequence[str], name: str, beam: int, lenpen: float = 1) -> list[str]:
        """Pieces for each line. Lines stay whole where they can, as in fairseq-generate."""
        count = len(lines)
        job = Job(
            name, beam, lenpen, count, whole_lines=True, shows_progress=True, total_lines=count
        )
        return [" ".join(chain(*parts)) for parts in self._translator.stream_pieces(lines, job)]
