"""Tells a reverse model's pieces from other output, by the real pairs' counts of pieces."""

import itertools
import logging
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from fairseq_advaug.common.lines import read_pieces
from fairseq_advaug.corpus.binary import BinaryFolder
from fairseq_advaug.errors import UsageError
from fairseq_advaug.readers.generated import Generated, best_translations
from fairseq_advaug.text.subwords import MARKER, WORD_START

logger = logging.getLogger(__name__)

_COUNTED_SENTENCES = 5000
# A model writes no piece outside its dictionary. So few, from a script, get a warning only.
_STRAY_PIECES, _STRAY_SHARE = 2, 0.01
# In nats a piece. The two sides of a corpus that corrects typos, say, differ by less than this.
_CLEARLY_LIKELIER = 0.3


class ReverseOutput:
    def __init__(self, real: BinaryFolder) -> None:
        self._real = real
        self._known = [real.load_dictionary(lang).indices for lang in real.langs]
        self._frequencies = [
            Counter(itertools.chain(*real.sample("train", lang, _COUNTED_SENTENCES)))
            for lang in real.langs
        ]

    def checked(self, file: Path) -> Iterator[Generated]:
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
