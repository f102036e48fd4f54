"""Raw text in, raw text out, one line for each line."""

import contextlib
import math
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import regex

from fairseq_advaug.common.lines import MAX_WORD_CHARACTERS
from fairseq_advaug.corpus.codec import Codec
from fairseq_advaug.errors import UsageError
from fairseq_advaug.inference.carrying import Carrier
from fairseq_advaug.inference.dividing import Divider
from fairseq_advaug.inference.engine import Engine, Hypothesis
from fairseq_advaug.inference.messages import Messages
from fairseq_advaug.inference.rounds import Answer, Translation, result_of, together
from fairseq_advaug.inference.search import Search
from fairseq_advaug.readers import find_text
from fairseq_advaug.readers.base import FileOptions
from fairseq_advaug.text.glossary import Glossary
from fairseq_advaug.text.habits import Habits
from fairseq_advaug.text.languages import language_code

CUT = "the translation was stopped at the length limit, and may be incomplete"
LINES_AT_ONCE = 2000  # Enough to fill batches with sentences of one length.
_CHARACTERS_AT_ONCE = 500_000
_NO_TEXT = regex.compile(r"[\0\p{Cs}]")


@dataclass
class Translator:
    """A model with its tokeniser, as `fairseq_advaug.load` returns it."""

    engine: Engine
    folder: Path  # With the files for text.
    langs: tuple[str, str]
    source: Codec
    target: Codec
    seed: int
    usual_length: int  # In pieces. Hardly any source of training had more.
    habits: Habits
    lenpen: float = 1.0

    def translate(
        self,
        lines: Iterable[str],
        beam: int = Search.beam,
        lenpen: float | None = None,
        progress: bool = False,
        whole_lines: bool = False,
        *,
        glossary: Mapping[str, str] | str | os.PathLike[str] | None = None,
    ) -> list[str]:
        """One line out for each line in. `lenpen` defaults to the bundle's."""
        found = self.nbest(lines, 1, beam, lenpen, progress, whole_lines, glossary=glossary)
        return [own[0][0] for own in found]

    def nbest(
        self,
        lines: Iterable[str],
        n: int,
        beam: int | None = None,
        lenpen: float | None = None,
        progress: bool = False,
        whole_lines: bool = False,
        *,
        glossary: Mapping[str, str] | str | os.PathLike[str] | None = None,
    ) -> list[list[tuple[str, float]]]:
        """For each line, up to `n` translations with their scores, the best first."""
        if isinstance(lines, str):
            raise TypeError("translate takes a list of lines; for one line, write [line]")
        search = Search.for_nbest(n, beam, lenpen, whole_lines)
        if isinstance(glossary, str | os.PathLike):
            terms = read_glossary(Path(glossary).expanduser(), self.langs)
        else:
            terms = Glossary((glossary or {}).items())
        found = self.stream(lines, search, glossary=terms, shows_bar=progress)
        return [[(each.text, each.score) for each in own] for own in found]

    def best(
        self, lines: Sequence[str], search: Search, name: str = "the input"
    ) -> list[Translation]:
        found = self.stream(lines, search, name, shows_bar=True, total_lines=len(lines))
        return [own[0] for own in found]

    def best_by_lenpen(
        self,
        lines: Sequence[str],
        search: Search,
        lenpens: Iterable[float],
        name: str = "the input",
    ) -> dict[float, list[Translation]]:
        """With fairseq, one search serves them all."""
        with self.engine.remembering():
            return {each: self.best(lines, replace(search, lenpen=each), name) for each in lenpens}

    def scored_words(self, translation: Translation) -> str:
        """For tokenised BLEU. Tokenising a detokenised output may give other words."""
        if translation.pieces is None:
            return " ".join(self.target.tokenizer.split(translation.text))
        return self.target.decode(" ".join(translation.pieces), detokenize=False)

    def stream(
        self,
        lines: Iterable[str],
        search: Search,
        name: str = "the input",
        *,
        glossary: Glossary | None = None,
        shows_bar: bool = False,
        total_lines: int | None = None,
        lines_at_once: int = LINES_AT_ONCE,
    ) -> Iterator[list[Translation]]:
        """The candidates for each line, with only a part of the lines in memory."""
        if search.lenpen is None:
            search = replace(search, lenpen=self.lenpen)
        with contextlib.closing(Messages(name, shows_bar, total_lines)) as messages:
            for chunk in _chunks(lines, name, lines_at_once):
                model = _Answerer(self, search, len(chunk), messages.bar.update)
                divider = self._divider(search, glossary or Glossary(), model.length)
                found = result_of(together(map(divider.translate, chunk.values())), model.answer)
                model.report(1)
                messages.make_room()
                for number, candidates in zip(chunk, found, strict=True):
                    for warning in sorted(candidates[0].warnings):
                        messages.warn(number, warning)
                    yield candidates

    def _divider(self, search: Search, glossary: Glossary, length: Callable[[str], int]) -> Divider:
        carrier = Carrier(self.langs, self.habits, self.source.dictionary, glossary, search.nbest)
        lang, most = (
            language_code(self.langs[0]),
            self.engine.longest_source(self.habits.length_ratio),
        )
        if search.whole_lines:
            return Divider(carrier, lang, length, most, most, math.inf)
        usual = min(self.usual_length, most)
        # Cutting inside a sentence does harm too, so one sentence may be half as long again.
        longest = min(usual * 3 // 2, most)
        return Divider(carrier, lang, length, usual, longest, self.habits.sentences)


class _Answerer:
    """Answers the rounds of one chunk of lines."""

    def __init__(
        self, translator: Translator, search: Search, lines: int, advance: Callable[[int], object]
    ) -> None:
        self._translator, self._search = translator, search
        self._lines, self._reported, self._advance = lines, 0, advance
        self._encoded: dict[str, list[str]] = {}

    def length(self, text: str) -> int:
        """Encoding takes long for a long word, and no model has positions for so long a text."""
        if len(text) > 50_000 or max(map(len, text.split()), default=0) > MAX_WORD_CHARACTERS:
            return 10**9
        if text not in self._encoded:
            self._encoded[text] = self._translator.source.encode(text).split()
        return len(self._encoded[text])

    def answer(self, texts: list[str]) -> list[Answer]:
        engine, ratio = self._translator.engine, self._translator.habits.length_ratio
        longest = engine.longest_source()
        fitting = [text for text in dict.fromkeys(texts) if 0 < self.length(text) <= longest]
        found: dict[str, list[Hypothesis]] = {}
        for position, own in engine.search(
            [*map(self._encoded.__getitem__, fitting)], self._search, ratio
        ):
            found[fitting[position]] = own
            self.report(len(found) / len(fitting))
        return [map(self._decoded, found.get(text, ())) for text in texts]

    def _decoded(self, found: Hypothesis) -> Translation:
        text = self._translator.target.decode(" ".join(found.pieces))
        return Translation(text, found.score, found.pieces, frozenset([CUT] * found.is_cut))

    def report(self, share: float) -> None:
        """The bar follows the first round, which has nearly all the work of most texts."""
        if (done := int(share * self._lines)) > self._reported:
            self._advance(done - self._reported)
            self._reported = done


def _chunks(lines: Iterable[str], name: str, most_lines: int) -> Iterator[dict[int, str]]:
    """The lines by their numbers."""
    chunk, size = dict[int, str](), 0
    for number, line in enumerate(lines, start=1):
        if _NO_TEXT.search(line):
            raise UsageError(
                f"{name}, line {number}: has a zero character or half of a surrogate pair; "
                "delete it"
            )
        chunk[number], size = line, size + len(line)
        if len(chunk) == most_lines or size >= _CHARACTERS_AT_ONCE:
            yield chunk
            chunk, size = {}, 0
    if chunk:
        yield chunk


def read_glossary(path: Path, langs: tuple[str, str]) -> Glossary:
    try:
        pairs = list(find_text(str(path), "--glossary", langs, FileOptions()).pairs())
    except UsageError as error:
        if not path.is_file():
            raise
        raise UsageError(
            f"{error}. A glossary takes none of prepare's flags; a .tsv file in UTF-8 needs none, "
            f"if its first line is {langs[0]}, a tab, and {langs[1]}"
        ) from None
    if not pairs:
        raise UsageError(f"{path} has no terms; add some, or leave out --glossary")
    return Glossary(pairs, str(path))
