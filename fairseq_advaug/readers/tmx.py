"""Translation memories in TMX, read by expat, which opens no other file and no address."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NoReturn
from xml.parsers import expat

import regex

from fairseq_advaug.common.lines import (
    MAX_LINE_BYTES,
    MAX_RECORD_BYTES,
    UNPACKING_ERRORS,
    too_long,
    unpacked,
    unreadable,
)
from fairseq_advaug.errors import UsageError
from fairseq_advaug.readers.base import PairFile
from fairseq_advaug.readers.labels import fitting_labels, listed
from fairseq_advaug.text.languages import lacks_spaces

# These hold the markup of the original document. The other inline element, <hi>, holds text.
_CODES = {"bpt", "ept", "it", "ph", "ut"}
# A code that stands alone, or ends a line or a cell, may be all that parts two words.
_BREAKING_CODE = regex.compile(r"</?(br|p|li|div|td)\b|\\(par|line|tab|cell)\b", regex.IGNORECASE)
_BREAK = "\0"  # XML cannot hold it.
_BETWEEN_WORDS = regex.compile(r"(?<=[^\s\0\p{Ps}\p{Pd}¿¡'’])\0+(?=[\w\p{Ps}\p{Pi}¿¡])")
_BLOCK_BYTES = 1 << 16
_MOST_DEPTH = 100
_MOST_VARIANTS = 10_000


@dataclass
class _Unit:
    line: int
    labels: list[str] = field(default_factory=list)
    texts: list[list[str]] = field(default_factory=list)  # For each label, its text in parts.
    size: int = 0


class _Parser:
    """Collects the units that the bytes so far have completed."""

    def __init__(self, name: str) -> None:
        self._name, self._fed, self._segment_size = name, 0, 0
        self._open: list[str] = []
        self._unit = _Unit(0)
        self._finished: list[_Unit] = []
        self._expat = parser = expat.ParserCreate()
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.CharacterDataHandler, parser.buffer_text = self._text, True
        # Without these two, expat would leave such an entity out in silence.
        parser.SkippedEntityHandler = lambda entity, _: self._refuse_entity(f"&{entity};")
        parser.ExternalEntityRefHandler = lambda *_: self._refuse_entity("an entity")

    @property
    def where(self) -> str:
        return f"{self._name}, line {self._expat.CurrentLineNumber}"

    def feed(self, block: bytes) -> list[_Unit]:
        """An empty block ends the file."""
        try:
            self._expat.Parse(block, not block)
        except expat.ExpatError as error:
            raise UsageError(
                f"{self.where}: not well-formed XML ({expat.ErrorString(error.code)}); "
                "mend it, or export the file again as UTF-8"
            ) from None
        except UsageError:
            raise
        except (ValueError, LookupError) as error:
            raise UsageError(f"{self.where}: {error}; export the file as UTF-8") from None
        self._fed += len(block)
        if self._fed - self._expat.CurrentByteIndex > MAX_RECORD_BYTES:  # One endless tag.
            raise too_long(self.where, MAX_RECORD_BYTES)
        finished, self._finished = self._finished, []
        return finished

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        if not self._open and name != "tmx":
            raise UsageError(f"{self.where}: starts with <{name}>, not <tmx>; export it as TMX")
        if len(self._open) > _MOST_DEPTH or len(self._unit.labels) > _MOST_VARIANTS:
            raise UsageError(f"{self.where}: far too many elements in one <tu>; mend the file")
        if name == "tu":
            self._unit = _Unit(self._expat.CurrentLineNumber)
        elif name == "tuv":
            label = attributes.get("xml:lang") or attributes.get("lang")  # TMX 1.1 has the second.
            if not label or self._open[-1] != "tu":
                raise UsageError(f"{self.where}: a <tuv> needs xml:lang, and a <tu> around it")
            self._unit.labels.append(label[:100].casefold())
            self._unit.texts.append([])
            self._segment_size = 0
        elif name == "seg" and (self._open[-1] != "tuv" or self._unit.texts[-1]):
            raise UsageError(f"{self.where}: each <seg> needs a <tuv> of its own; mend the file")
        elif name == "ph" and "seg" in self._open and _CODES.isdisjoint(self._open):
            self._keep(_BREAK)
        self._open.append(name)

    def _end(self, name: str) -> None:
        self._open.pop()
        if name == "tu":
            self._finished.append(self._unit)

    def _text(self, text: str) -> None:
        if "seg" in self._open and _CODES.isdisjoint(self._open):
            self._keep(text)
        elif "seg" in self._open and _BREAKING_CODE.search(text):
            self._keep(_BREAK)

    def _keep(self, text: str) -> None:
        self._segment_size += len(text)
        self._unit.size += len(text)
        if self._segment_size > MAX_LINE_BYTES:
            raise too_long(self.where)
        if self._unit.size > MAX_RECORD_BYTES:
            raise too_long(self.where, MAX_RECORD_BYTES)
        self._unit.texts[-1].append(text)

    def _refuse_entity(self, entity: str) -> NoReturn:
        raise UsageError(
            f"{self.where}: {entity} is defined outside the file, which is never read; "
            "write the text itself in its place"
        )


def _segment(parts: list[str]) -> str:
    text = "".join(parts)
    if _BREAK in text and not lacks_spaces([text]):
        text = _BETWEEN_WORDS.sub(" ", text)
    return text.replace(_BREAK, "")


class Tmx(PairFile):
    suffixes = (".tmx",)
    flags = ("format", "columns")

    def _units(self) -> Iterator[_Unit]:
        parser = _Parser(str(self.path))
        with self.path.open("rb") as file:
            stream = unpacked(file)
            try:
                while block := stream.read(_BLOCK_BYTES):
                    yield from parser.feed(block)
            except UNPACKING_ERRORS as error:
                raise unreadable(parser.where, error) from None
        yield from parser.feed(b"")

    def _records(self) -> Iterator[tuple[int, str, str]]:
        columns = tuple(self.options.columns or ())
        wanted, found_any = columns or self.langs, False
        seen: set[str] = set()
        for unit in self._units():
            labels = tuple(dict.fromkeys(unit.labels))
            fitting = fitting_labels(labels, self.langs, columns)
            if not all(fitting):
                seen.update(labels if len(seen) < 100 else ())
                self.skipped[f"units without both {' and '.join(wanted)}"] += 1
                continue
            for lang, found in zip(wanted, fitting, strict=True):
                if len(found) > 1:
                    raise UsageError(
                        f"{self._at(unit.line)}: '{lang}' fits {listed([labels[i] for i in found])}"
                        "; name the source's and the target's tags with --columns"
                    )
            chosen = [labels[found[0]] for found in fitting]
            if further := sum(map(unit.labels.count, chosen)) - 2:
                self.skipped["further translations of a unit's language"] += further
            source, target = (_segment(unit.texts[unit.labels.index(label)]) for label in chosen)
            found_any = True
            yield unit.line, source, target
        if seen and not found_any:
            raise UsageError(
                f"{self.path} has no unit with both {' and '.join(wanted)}, but has "
                f"{listed(sorted(seen))}; name two of these with -s and -t, or with --columns"
            )
