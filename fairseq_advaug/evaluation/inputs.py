"""Test sets and systems, read and checked before any slow work."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from fairseq_advaug.common.lines import count_aligned, read_lines
from fairseq_advaug.corpus.record import Settings
from fairseq_advaug.errors import UsageError

# What is not yet plain text, and would be scored as words: its sign, its name and the remedy.
_NOT_PLAIN = (
    (
        re.compile(r"<seg[ >]|^<(\w+)[^<>]* (\w*id|n)=[^<>]*>.*</\1>$", re.IGNORECASE),
        "is SGML or XML, whose tags would be scored as words",
        "write the text of each segment on a line, as `wmt-unwrap` or `sacrebleu --echo` does",
    ),
    (
        re.compile(r"[^\s@]@@( |$)|(^| )▁"),
        "is in subword pieces",
        "join them with `fairseq-advaug decode`",
    ),
    (
        re.compile(r"^[STHDP]-\d+ "),
        "is the output of fairseq-generate",
        "take its translations out with `fairseq-advaug decode --generated`",
    ),
)
_STRAY_SHARE = 0.05  # Of the lines. So many may show such a sign because they speak of it.


@dataclass(frozen=True)
class Texts:
    """A test set's lines."""

    name: str
    sources: dict[str, list[str]]  # The clean one, under the set's name, and then the noisy ones.
    references: list[list[str]]  # For each file.


@dataclass(frozen=True)
class EvaluationSet:
    """A test set's files."""

    name: str
    source: Path | None  # Finished translations can be scored without one.
    references: Sequence[Path]
    noisy: Mapping[str, Path] = field(default_factory=dict)  # Further sources, by their names.

    @property
    def sources(self) -> dict[str, Path | None]:
        return {self.name: self.source, **self.noisy}

    @property
    def paths(self) -> list[Path]:
        return [*filter(None, self.sources.values()), *self.references]

    def read(self, lines: Mapping[Path, list[str]] | None = None) -> Texts:
        """`lines` are from `read_aligned`, if further files had to be aligned with these."""
        lines = lines or read_aligned(self.paths)
        references = [lines[path] for path in self.references]
        if not any(map(any, references)):
            raise UsageError(f"{self.references[0]} has no text; name the source's translation")
        blank = [""] * len(references[0])
        sources = {name: lines[path] if path else blank for name, path in self.sources.items()}
        return Texts(self.name, sources, references)


@dataclass(frozen=True)
class Entry:
    """One run of a system: a checkpoint or a bundle, or else a file for each source."""

    system: str
    model: Path | None = None
    hypotheses: Sequence[Path] = ()

    @property
    def paths(self) -> Sequence[Path]:
        return [self.model] if self.model else self.hypotheses

    def check(self, data: Path | None, sources: Mapping[str, Path | None]) -> None:
        if self.model is None:
            if len(self.hypotheses) != len(sources):
                raise UsageError(
                    f"--hypotheses {self.system} needs one file for each of {', '.join(sources)}, "
                    f"and has {len(self.hypotheses)}; for a further run, repeat the flag and name"
                )
        elif not self.model.exists():
            raise UsageError(
                f"{self.model} is not a file; --system takes a name, then checkpoints or bundles"
            )
        elif not all(sources.values()):
            raise UsageError(f"--system {self.system} has nothing to translate; give --source")
        elif data is None and not self.model.is_dir():
            raise UsageError(
                f"{self.model} has no tokeniser; name its data folder as DATA, or export a bundle"
            )


def short_names(paths: Sequence[Path]) -> dict[Path, str]:
    """The ends of the paths, just long enough to differ. Results are handed on, so hold no more."""
    parts = {path: path.absolute().parts[1:] for path in paths}
    length = 1
    while len({each[-length:] for each in parts.values()}) < len(set(parts.values())):
        length += 1
    return {path: "/".join(each[-length:]) for path, each in parts.items()}


def in_direction(settings: Settings, source: str | None, target: str | None) -> Settings:
    """A folder's settings for the direction that -s and -t name. By default, its own."""
    for langs in (settings.langs, settings.langs[::-1]):
        if source in (None, langs[0]) and target in (None, langs[1]):
            return replace(settings, source_lang=langs[0], target_lang=langs[1])
    raise UsageError(
        f"the data is in {' and '.join(settings.langs)}; give those as -s and -t, "
        "or name a folder that `prepare` or `adopt` has set up for your pair"
    )


def read_aligned(paths: Sequence[Path]) -> dict[Path, list[str]]:
    lines = {path: list(read_lines(path)) for path in dict.fromkeys(paths)}  # It may be a pipe.
    for path, own in lines.items():
        _require_plain_text(path, own)
    count = count_aligned(paths, lines.__getitem__)
    if not any(lines[paths[0]]):
        raise UsageError(f"{paths[0]} has no text; name a file with one sentence a line")
    return {path: own[:count] for path, own in lines.items()}


def _require_plain_text(path: Path, lines: Sequence[str]) -> None:
    for sign, problem, remedy in _NOT_PLAIN:
        numbers = [number for number, line in enumerate(lines, 1) if sign.search(line)]
        if len(numbers) > _STRAY_SHARE * len(lines):
            raise UsageError(f"{path}, line {numbers[0]}: the file {problem}; {remedy}")
