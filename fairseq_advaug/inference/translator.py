"""Raw text in, raw text out, one line for each line."""

import contextlib
import itertools
import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from tqdm import tqdm

from fairseq_advaug.checkpoints import read_checkpoint
from fairseq_advaug.checkpoints.loading import TrainedModel
from fairseq_advaug.common.lines import clean_sentence
from fairseq_advaug.corpus.binary import BinaryFolder
from fairseq_advaug.corpus.codec import Codec
from fairseq_advaug.inference.bundle import MODEL_NAMES, open_bundle
from fairseq_advaug.inference.engines import (
    CTranslate2Engine,
    Engine,
    FairseqEngine,
    Pieces,
    best_device,
    check_search,
)
from fairseq_advaug.inference.long_lines import join_parts, split_line
from fairseq_advaug.inference.search import Search
from fairseq_advaug.inference.stand_ins import lacks_an_item, mended

logger = logging.getLogger(__name__)

_MOST_NAMED_LINES = 3
_BAR_DELAY = 1  # Seconds.
_SPLIT = "too long for this model, so translated in parts"
_LONG = "longer than the sentences of training, so the model may have left some of it out"
_CUT = "the translation was stopped at the length limit, and may be incomplete"
_LOST = "an address or a long number is missing from the translation"


@dataclass(frozen=True)
class Job:
    """How to translate one text."""

    name: str = "the input"  # Stands for the text in messages.
    beam: int = 5
    lenpen: float = 1.0
    lines_at_once: int = 2000  # Enough to fill batches with sentences of one length.
    whole_lines: bool = False  # Split only a line that the model has too few positions for.
    shows_progress: bool = False
    total_lines: int | None = None
    stand_ins: bool = False  # Try again, if an address or a long number is lost.


def _chunks(lines: Iterable[str], job: Job) -> Iterator[dict[int, str]]:
    """The lines by their numbers."""
    check_search(job.beam, job.lenpen)
    numbered = enumerate(lines, start=1)
    while chunk := dict(itertools.islice(numbered, job.lines_at_once)):
        yield chunk


class _Messages:
    """A bar on standard error, and warnings that name the first few lines and count the rest."""

    def __init__(self, job: Job) -> None:
        self._name, self._counts = job.name, Counter[str]()
        style = {"desc": "translating", "unit": " lines", "delay": _BAR_DELAY, "mininterval": 1}
        self.bar = tqdm(total=job.total_lines, disable=not job.shows_progress, **style)

    def make_room(self) -> None:
        """For warnings and translations, which would otherwise continue the bar's line."""
        if not self.bar.disable and self.bar.format_dict["elapsed"] >= _BAR_DELAY:
            self.bar.clear()

    def warn(self, number: int, message: str) -> None:
        self._counts[message] += 1
        if self._counts[message] <= _MOST_NAMED_LINES:
            logger.warning(f"warning: {self._name}, line {number}: {message}")

    def close(self) -> None:
        self.bar.close()
        for message, count in self._counts.items():
            if count > _MOST_NAMED_LINES:
                logger.warning(f"warning: {self._name}, {count:,} lines in all: {message}")


@dataclass(frozen=True)
class Translation:
    text: str
    score: float
    pieces: Pieces


class TextTranslator:
    """A model with its tokeniser, as `fairseq_advaug.load` returns it."""

    def __init__(
        self, engine: Engine, texts: BinaryFolder, seed: int, usual_length: int | None = None
    ) -> None:
        self.engine, self.seed, self.usual_length = engine, seed, usual_length
        self.lenpen, self.langs = Job.lenpen, texts.langs
        self.folder, (self.source_lang, self.target_lang) = texts.path, texts.langs
        self.source, self.target = (Codec(texts.path, lang) for lang in texts.langs)

    @classmethod
    def of_bundle(cls, folder: Path, cpu: bool = False) -> "TextTranslator":
        manifest = open_bundle(folder)
        texts = BinaryFolder(folder, *manifest.langs)
        engine: Engine
        if manifest.engine == "ctranslate2":
            engine = CTranslate2Engine(folder, manifest, cpu)
        else:
            path = folder / MODEL_NAMES[manifest.engine]
            trained = TrainedModel(read_checkpoint(path), str(path), texts)
            engine = FairseqEngine(trained, best_device(cpu))
        translator = cls(engine, texts, manifest.seed, manifest.usual_length)
        translator.lenpen = manifest.lenpen
        return translator

    @classmethod
    def of_checkpoint(
        cls, path: Path, data: BinaryFolder, device: torch.device
    ) -> "TextTranslator":
        trained = TrainedModel(read_checkpoint(path), str(path), data)
        return cls(FairseqEngine(trained, device), data, trained.cfg.common.seed)

    def translate(
        self,
        lines: Iterable[str],
        beam: int = 5,
        lenpen: float | None = None,
        progress: bool = False,
        whole_lines: bool = False,
        stand_ins: bool = False,
    ) -> list[str]:
        """One line out for each line in, blank for blank. `lenpen` defaults to the bundle's."""
        if isinstance(lines, str):
            raise TypeError("translate takes a list of lines; for one line, write [line]")
        lenpen = self.lenpen if lenpen is None else lenpen
        job = Job(
            beam=beam,
            lenpen=lenpen,
            whole_lines=whole_lines,
            shows_progress=progress,
            stand_ins=stand_ins,
        )
        cleaned = (clean_sentence(line, f"{job.name}, line {n}") for n, line in enumerate(lines, 1))
        return list(self.stream(cleaned, job))

    def best(
        self, lines: Sequence[str], search: Search, name: str = "the input"
    ) -> list[Translation]:
        lenpen = self.lenpen if search.lenpen is None else search.lenpen
        job = Job(name, search.beam, lenpen, shows_progress=True, total_lines=len(lines))
        return [
            Translation(self._text(parts), 0, [*itertools.chain(*parts)])
            for parts in self.stream_pieces(lines, job)
        ]

    def best_by_lenpen(
        self,
        lines: Sequence[str],
        search: Search,
        lenpens: Iterable[float],
        name: str = "the input",
    ) -> dict[float, list[Translation]]:
        self.engine.remember_searches()
        return {each: self.best(lines, replace(search, lenpen=each), name) for each in lenpens}

    def scored_words(self, translation: Translation) -> str:
        return self.target.decode(" ".join(translation.pieces), detokenize=False)

    def stream(self, lines: Iterable[str], job: Job) -> Iterator[str]:
        """Translate clean sentences in their order, with only a part of them in memory."""
        lost = _LOST if job.stand_ins else f"{_LOST}; try --stand-ins"
        with contextlib.closing(_Messages(job)) as messages:
            for chunk in _chunks(lines, job):
                texts = list(map(self._text, self._translate_chunk(chunk, job, messages)))
                if job.stand_ins:
                    texts = self.mend(list(chunk.values()), texts, job)
                for (number, line), text in zip(chunk.items(), texts, strict=True):
                    if lacks_an_item(line, text):
                        messages.warn(number, lost)
                    yield text

    def stream_pieces(self, lines: Iterable[str], job: Job) -> Iterator[list[Pieces]]:
        """For each line, the translation of each of its parts. A blank line has no part."""
        with contextlib.closing(_Messages(job)) as messages:
            for chunk in _chunks(lines, job):
                yield from self._translate_chunk(chunk, job, messages)

    def mend(self, lines: Sequence[str], translations: Sequence[str], job: Job) -> list[str]:
        """Lines whose addresses or long numbers were lost are translated again, with stand-ins."""

        def translate(texts: list[str]) -> list[str]:
            parts = [self._parts(text, job) for text in texts]
            found = self.engine.search([*itertools.chain(*parts)], job.beam, job.lenpen)
            in_order = (each.pieces for each in sorted(found))
            return [self._text(itertools.islice(in_order, len(own))) for own in parts]

        return mended(lines, translations, translate)

    def _text(self, parts: Iterable[Pieces]) -> str:
        return join_parts([self.target.decode(" ".join(pieces)) for pieces in parts])

    def _translate_chunk(
        self, lines: dict[int, str], job: Job, messages: _Messages
    ) -> Iterator[list[Pieces]]:
        parts = {number: self._parts(line, job) for number, line in lines.items()}
        owners = [number for number, own in parts.items() for _ in own]
        sources = [pieces for own in parts.values() for pieces in own]
        unfinished, found = Counter(owners), []
        messages.bar.update(len(lines) - len(unfinished))  # The blank ones.
        for each in self.engine.search(sources, job.beam, job.lenpen):
            found.append(each)
            unfinished[owners[each.position]] -= 1
            if not unfinished[owners[each.position]]:
                messages.bar.update()

        messages.make_room()
        in_order = iter(sorted(found))
        for number, own in parts.items():
            translations = list(itertools.islice(in_order, len(own)))
            if len(own) > 1:
                messages.warn(number, _SPLIT)
            elif own and len(own[0]) > self._usual_length(job):
                messages.warn(number, _LONG)
            if any(each.is_cut for each in translations):
                messages.warn(number, _CUT)
            yield [each.pieces for each in translations]

    def _usual_length(self, job: Job) -> int:
        longest = self.engine.longest_source
        return longest if job.whole_lines else min(longest, self.usual_length or longest)

    def _parts(self, line: str, job: Job) -> list[Pieces]:
        """A model stops near the lengths that it was trained on, and drops the rest of a line."""
        usual = self._usual_length(job)
        # Cutting inside a sentence does harm too, so one sentence may be half as long again.
        longest = min(usual * 3 // 2, self.engine.longest_source)
        parts = [self._encode(line)]
        if len(parts[0]) > usual:
            texts = split_line(line, lambda text: len(self._encode(text)), longest)
            parts = [self._encode(text) for text in texts]
        return [pieces for pieces in parts if pieces]

    def _encode(self, text: str) -> Pieces:
        return self.source.encode(text).split()


Translator = TextTranslator
