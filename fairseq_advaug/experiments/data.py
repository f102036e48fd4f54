"""The stages from a user's files to a prepared folder, and what later stages know of one."""

import itertools
import os
import shutil
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, NamedTuple

from fairseq_advaug.common.lines import write_lines
from fairseq_advaug.corpus.binary import BinaryFolder, part_name
from fairseq_advaug.corpus.record import RECORD_NAME, Record, text_files
from fairseq_advaug.errors import UsageError
from fairseq_advaug.experiments.experiment import DEFAULT_PIECES, Experiment
from fairseq_advaug.experiments.held_out import hold_out
from fairseq_advaug.readers import find_text, refuse_idle_flags
from fairseq_advaug.readers.base import FileOptions, Pair, ParallelText
from fairseq_advaug.readers.plain import TwoFiles
from fairseq_advaug.runner.commands import Command
from fairseq_advaug.runner.stage import KeptStage, Stage
from fairseq_advaug.text.languages import is_unspaced, lacks_spaces

_LAYOUT = [entry.name for entry in fields(FileOptions)]
_SUBWORDS = ("bpe_merges", "sentencepiece", "like", "pretrained")
_PAIRS_TO_TELL_SPACING = 2000


class Variant(NamedTuple):
    """How a method's vocabulary differs from the experiment's."""

    pieces: int = 0
    inline_casing: bool | None = None

    @property
    def suffix(self) -> str:
        casing = {None: "", True: "-inline-casing", False: "-plain-casing"}[self.inline_casing]
        return f"-pieces{self.pieces}" * bool(self.pieces) + casing


@dataclass(frozen=True)
class Data:
    """A prepared folder, in the direction of the experiment."""

    corpus: BinaryFolder
    suffix: str = ""  # Of the folders that belong to this vocabulary alone.

    @property
    def path(self) -> Path:
        return self.corpus.path

    @property
    def is_joined(self) -> bool:
        first, second = (self.corpus.dictionary(lang).read_bytes() for lang in self.corpus.langs)
        return first == second

    def binary_files(self, split: str, lang: str) -> list[Path]:
        parts = self.corpus.parts(split, lang)
        return [Path(f"{part}.{kind}") for part in parts for kind in ("bin", "idx")]

    def files(self, *splits: str) -> dict[str, Path]:
        """The tokeniser's and the dictionaries, and those of these splits. For a stage's inputs."""
        paths = [path for path in text_files(self.path) if path.name != RECORD_NAME]
        for split, lang in itertools.product(splits, self.corpus.langs):
            paths += self.binary_files(split, lang)
        return {path.name: path for path in paths}

    def raw(self, split: str) -> list[Path]:
        return [self.path / f"{split}.raw.{lang}" for lang in self.corpus.langs]


@dataclass(kw_only=True, eq=False)
class DataStage(KeptStage):
    """Until a model has been trained, a change of mind costs nothing, and is carried out."""

    def has_work(self) -> bool:
        is_needed = self.record() is None or any(self.out.glob("*/**/checkpoint*.pt"))
        return is_needed and super().has_work()


@dataclass(kw_only=True, eq=False)
class NewFolder(DataStage):
    """For a command that writes its folder whole or not at all."""

    def perform(self) -> None:
        self.check()
        record = self.record()
        if record and record.identity != self.identity() and self.outputs[0].exists():
            shutil.rmtree(self.folder)
        super().perform()

    def run(self) -> None:
        if not self.outputs[0].exists():
            super().run()


@dataclass(kw_only=True, eq=False)
class Preparation(NewFolder):
    def notes(self) -> list[str]:
        """A further vocabulary would only repeat what was said of the text."""
        return [] if "-pieces" in self.name or "-casing" in self.name else super().notes()


@dataclass(kw_only=True, eq=False)
class HoldOut(DataStage):
    texts: dict[str, ParallelText]  # By split. Those other than `train` are copied.

    summary = "hold out the pairs that were not given"

    def notes(self) -> list[str]:
        return self.log_path.read_text("utf-8", "replace").splitlines()

    def run(self) -> None:
        train = self.texts["train"]
        splits = hold_out(train.pairs(), self.settings["held out"])
        if not all(splits.values()):
            raise UsageError(
                f"{train.files[0]} has too few different sentences to hold some out; add more, "
                "or give --validpref and --testpref"
            )
        splits |= {name: list(text.pairs()) for name, text in self.texts.items() if name != "train"}
        self.folder.mkdir(parents=True, exist_ok=True)
        for (name, pairs), side in itertools.product(splits.items(), (0, 1)):
            write_lines(self.folder / f"{name}.{train.langs[side]}", (pair[side] for pair in pairs))


@dataclass(kw_only=True, eq=False)
class BothWays(Stage):
    """A folder of links, in which the pairs, turned round, follow as the split train1."""

    links: dict[Path, Path]

    summary = "link the pairs in both directions"

    @classmethod
    def of(cls, data: Data, out: Path) -> "BothWays":
        folder, (source, target) = out / f"data-both-ways{data.suffix}", data.corpus.langs
        links = {folder / path.name: path for path in text_files(data.path)}
        sides = {"train": (source, target), "valid": (source, target), "train1": (target, source)}
        for (split, texts), side, kind in itertools.product(sides.items(), (0, 1), ("bin", "idx")):
            link = folder / f"{split}.{source}-{target}.{data.corpus.langs[side]}.{kind}"
            links[link] = Path(f"{data.corpus.prefix(split.rstrip('1'), texts[side])}.{kind}")
        inputs = {link.name: path for link, path in links.items()}
        return cls(out=out, name=folder.name, outputs=list(links), inputs=inputs, links=links)

    def run(self) -> None:
        for link, path in self.links.items():
            link.parent.mkdir(exist_ok=True)
            link.unlink(missing_ok=True)
            link.symlink_to(os.path.relpath(path.resolve(), link.parent.resolve()))


class RawText:
    """The experiment's files of text, found and checked."""

    def __init__(self, experiment: Experiment, langs: Pair, both_ways: bool) -> None:
        """Training on both directions needs a joined dictionary."""
        self.experiment, self.langs, self.both_ways = experiment, langs, both_ways
        self.options = dict(experiment.prepare)
        layout = FileOptions(**{name: self.options.get(name) for name in _LAYOUT})
        given = {"valid": experiment.validpref, "test": experiment.testpref}
        self.texts = {"train": self._training_text(layout)} | {
            part_name(split, index): find_text(prefix, f"--{split}pref", langs, layout)
            for split, prefixes in given.items()
            for index, prefix in enumerate(prefixes)
        }
        refuse_idle_flags(list(self.texts.values()), layout)
        self.prefixes = {"train": [experiment.trainpref or ""], **given}
        self.held_out = [split for split in ("test", "valid") if not given[split]]
        if experiment.test and "test" in self.held_out:
            self.held_out.remove("test")

    def _training_text(self, layout: FileOptions) -> ParallelText:
        experiment = self.experiment
        if experiment.trainpref:
            return find_text(experiment.trainpref, "--trainpref", self.langs, layout)
        files = [experiment.source_file or Path(), experiment.target_file or Path()]
        if not all(file.is_file() for file in files):
            raise UsageError("--source-file and --target-file must each name a file")
        return TwoFiles(files, self.langs, layout)

    def _files(self) -> dict[str, Path]:
        return {
            f"{name} text" + f" in {self.langs[side]}" * (len(text.files) > 1): file
            for name, text in self.texts.items()
            for side, file in enumerate(text.files)
        }

    def _hold_out(self, out: Path) -> HoldOut:
        folder, names = out / "text", [*self.texts, *self.held_out]
        outputs = [folder / f"{name}.{lang}" for name in names for lang in self.langs]
        if {path.resolve() for path in outputs} & {p.resolve() for p in self._files().values()}:
            raise UsageError(f"{folder} is where the held-out pairs go; name another --out")
        layout = {f"--{name}": self.options.get(name) for name in _LAYOUT}
        return HoldOut(
            out=out,
            name="text",
            folder=folder,
            outputs=outputs,
            settings={"held out": self.held_out, **layout},
            inputs=self._files(),
            texts=self.texts,
        )

    @property
    def sets_subwords(self) -> bool:
        return any(name in self.options for name in _SUBWORDS)

    @property
    def can_have_pointers(self) -> bool:
        """Whether the subwords are left to us, and will be BPE with pieces for bytes."""
        is_bpe = "bpe_merges" in self._subwords(0, self.experiment.out / "data")
        return is_bpe and self.options.get("fallback", "bytes") == "bytes"

    def _subwords(self, pieces: int, folder: Path) -> dict[str, Any]:
        """SentencePiece if a side has no spaces, as Chinese or Thai, and otherwise joint BPE."""
        chosen = [name for name in _SUBWORDS if name in self.options]
        if chosen and (self.experiment.pieces or (pieces and "like" in chosen)):
            raise UsageError(f"--{chosen[0].replace('_', '-')} sets the subwords; leave out pieces")
        if chosen:
            return {chosen[0]: pieces} if pieces else {}
        pieces = pieces or self.experiment.pieces or DEFAULT_PIECES
        sample = list(itertools.islice(self.texts["train"].pairs(), _PAIRS_TO_TELL_SPACING))
        for side, lang in enumerate(self.langs):
            if is_unspaced(lang) or lacks_spaces(pair[side] for pair in sample):
                exists = (folder / RECORD_NAME).is_file()
                joins = Record.load(folder).settings.joined_dictionary if exists else False
                joined = {"joined_dictionary": True} if joins or self.both_ways else {}
                return {"sentencepiece": pieces, **joined}
        return {"joined_dictionary": True, "bpe_merges": pieces}

    def stages(
        self, out: Path, name: str, pieces: int, inline_casing: bool | None = None
    ) -> list[Stage]:
        """They end in the prepared folder of this name."""
        options, inputs, prefixes = (
            self.options | self._subwords(pieces, out / name),
            self._files(),
            self.prefixes,
        )
        if inline_casing:
            options["inline_casing"] = True
        elif inline_casing is not None:
            del options["inline_casing"]
        before = [self._hold_out(out)] if self.held_out or not self.experiment.trainpref else []
        for held in before:
            options = {key: value for key, value in options.items() if key not in _LAYOUT}
            inputs = {path.name: path for path in held.outputs}
            stems = dict.fromkeys(path.stem for path in held.outputs)
            prefixes = {
                split: [str(held.folder / stem) for stem in stems if stem.startswith(split)]
                for split in prefixes
            }
        folder = out / name
        words = ["-s", self.langs[0], "-t", self.langs[1], "--destdir", str(folder)]
        for split, listed in prefixes.items():
            words += [f"--{split}pref", ",".join(listed)] if listed else []
        settings = {f"--{key.replace('_', '-')}": value for key, value in options.items()}
        for flag, value in settings.items():
            if isinstance(value, bool):
                words.append(flag if value else f"--no-{flag[2:]}")
            else:
                words += [flag, *map(str, value if isinstance(value, list) else [value])]
        settings.pop("--workers", None)
        if like := settings.pop("--like", None):
            inputs |= {f"{path.name} of --like": path for path in text_files(like)}
        if (kept := settings.pop("--trim-keep", None)) and os.path.isfile(kept):
            inputs["file of --trim-keep"] = Path(kept)
        preparation = Preparation(
            out=out,
            name=name,
            folder=folder,
            outputs=[folder / RECORD_NAME],
            settings={"--source-lang": self.langs[0], "--target-lang": self.langs[1], **settings},
            inputs=inputs,
            needs=before,
            commands=[Command.of("fairseq-advaug", "prepare", *words)],
        )
        return [*before, preparation]
