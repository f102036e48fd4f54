"""Plain back-translation: a reverse model, its output, and a folder with both kinds of pairs."""

import itertools
import string
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from fairseq_advaug.common.files import write_whole
from fairseq_advaug.common.lines import read_lines
from fairseq_advaug.corpus.binary import BinaryFolder, part_name
from fairseq_advaug.corpus.codec import Codec
from fairseq_advaug.corpus.record import RECORD_NAME
from fairseq_advaug.experiments.data import Data
from fairseq_advaug.experiments.runs import Planner
from fairseq_advaug.experiments.stage_maker import search_flags
from fairseq_advaug.experiments.stages.monolingual import FOLDER_NAME
from fairseq_advaug.experiments.stages.text import DataStage, PreparedFolder
from fairseq_advaug.experiments.stages.training import BEST, Model
from fairseq_advaug.runner.commands import Command

_NAME_LETTERS = 5


@dataclass(kw_only=True, eq=False)
class Shards(DataStage):
    """The monolingual text as pieces, in files that are translated one by one."""

    corpus: BinaryFolder
    texts: Iterable[Path]

    summary = "encode the monolingual text, and cut it into shards"

    def run(self) -> None:
        codec = Codec(self.corpus.path, self.corpus.target_lang)
        lines = map(codec.encode, _lines(self.texts))
        for shard in self.outputs:
            chosen = itertools.islice(lines, self.settings["--shard-lines"])
            write_whole(shard, "".join(f"{line}\n" for line in chosen).encode())


@dataclass(kw_only=True, eq=False)
class Generation(Model, DataStage):
    """One shard's translation by the reverse model."""

    trains = False

    @property
    def folder(self) -> Path:
        return self.outputs[0].parent

    @property
    def record_path(self) -> Path:
        return self._own_file("json")

    def run(self) -> None:
        if not self.outputs[0].exists():  # It appears whole.
            super().run()


def _lines(texts: Iterable[Path]) -> Iterator[str]:
    return (line for text in texts for line in read_lines(text) if line)


def _shards(planner: Planner, real: Data) -> Shards:
    experiment, out = planner.experiment, planner.experiment.out
    texts, lang = experiment.monolingual, real.corpus.target_lang
    readable = texts
    if real.path.name == FOLDER_NAME:
        texts, readable = [real.text(lang)], [real.readable().text(lang)]
    count = -(-sum(1 for _ in _lines(readable)) // experiment.shard_lines)
    names = itertools.product(string.ascii_lowercase, repeat=_NAME_LETTERS)
    return Shards(
        out=out,
        name="shards",
        outputs=[out / "shards" / "".join(name) for name in itertools.islice(names, count)],
        settings={"--shard-lines": experiment.shard_lines},
        inputs={part_name("text", index): text for index, text in enumerate(texts)} | real.files(),
        corpus=real.corpus,
        texts=texts,
    )


def with_synthetic_pairs(planner: Planner, real: Data) -> PreparedFolder:
    """The stage that writes `OUT/data`."""
    experiment, out = planner.experiment, planner.experiment.out
    source, target = real.corpus.langs
    shards, reverse = _shards(planner, real), planner.reverse_model(real)
    model = reverse.folder / BEST
    generations = [
        Generation(
            out=out,
            name=f"shards/{shard.name}",
            outputs=[output],
            settings={"the search": search_flags(experiment)},
            inputs={"shard": shard},
            needs=[shards, reverse],
            commands=[planner.generation(real, (target, source), model, shard, output, number)],
        )
        for number, shard in enumerate(shards.outputs, 1)
        for output in [shard.with_suffix(".generated")]
    ]
    marks = ["--noise"] * (experiment.generation == "beam+noise")
    marks += [f"--tag={experiment.tag}"] if experiment.tag else []
    generated = [each.outputs[0] for each in generations]
    words = [real.path, "--destdir", out / "data", *marks, "--generated", *generated]
    return PreparedFolder(
        out=out,
        name="data",
        outputs=[out / "data" / RECORD_NAME],
        settings={"--generation": experiment.generation, "--tag": experiment.tag},
        inputs={path.name: path for path in generated} | real.files("train", "valid", "test"),
        needs=generations,
        commands=[Command.of("fairseq-advaug", "add-synthetic", *words)],
    )
