"""Keeps the text of a single pair, such as someone's address, out of the subwords.

Learning counts occurrences, so a word that stands on both sides of one pair, or in a pair that the
corpus repeats, would be merged until it is spelt out in a file that every bundle has.
"""

import importlib
from collections.abc import Collection, Iterable

from fairseq_advaug.text.subwords import CODES_HEADER, WORD_START

Origin = tuple[int, int]  # Hashes of a pair's two sentences.
_SHARED = None
_WORD_END = "</w>"
# Codes without any merge would keep words whole. This one never applies, as `@@` is escaped.
_IDLE_MERGE = "@ @"


def _note(origins: dict[str, Origin | None], text: str, origin: Origin | None) -> None:
    """A pair that only gives a known sentence another translation is no second witness."""
    first = origins.setdefault(text, origin)
    if first and (origin is _SHARED or (first[0] != origin[0] and first[1] != origin[1])):
        origins[text] = _SHARED


class SharedText:
    """Knows for each word which pair has it, or else that two different ones do."""

    def __init__(self) -> None:
        self._origins: dict[str, Origin | None] = {}

    def add(self, words: Iterable[str], origin: Origin) -> None:
        for word in words:
            _note(self._origins, word, origin)

    def filter_codes(self, codes: str) -> str:
        """A merge that builds on a removed one has its text too, and goes with it."""
        merges = codes.split("\n")[1:-1]
        texts = [merge.replace(" ", "").replace(_WORD_END, " ").casefold() for merge in merges]
        shared = self._shared(texts)
        kept = [merge for merge, text in zip(merges, texts, strict=True) if text in shared]
        return CODES_HEADER + "".join(f"{merge}\n" for merge in kept or [_IDLE_MERGE])

    def filter_unigrams(self, model: bytes) -> bytes:
        schema = importlib.import_module("sentencepiece.sentencepiece_model_pb2")
        parsed = schema.ModelProto.FromString(model)
        merged = {
            index: each.piece.replace(WORD_START, " ").casefold()
            for index, each in enumerate(parsed.pieces)
            if each.type == each.NORMAL and len(each.piece) > 1
        }
        shared = self._shared(merged.values())
        for index, text in reversed(merged.items()):
            if text not in shared:
                del parsed.pieces[index]
        return parsed.SerializeToString()

    def _shared(self, texts: Collection[str]) -> set[str]:
        """Those that two different pairs have within a word. A space stands for a word's edge."""
        starts = {text[:end] for text in texts for end in range(2, len(text) + 1)}
        origins: dict[str, Origin | None] = {}
        for word, origin in self._origins.items():
            spaced = f" {word.casefold()} "
            for start in range(len(spaced) - 1):
                for end in range(start + 2, len(spaced) + 1):
                    if (part := spaced[start:end]) not in starts:
                        break
                    _note(origins, part, origin)
        return {text for text in texts if text in origins and origins[text] is _SHARED}
