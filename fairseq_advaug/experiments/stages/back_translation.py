"""The stages that add back-translated pairs: a reverse model, its output, and a new folder."""

import itertools
import string
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from fairseq_advaug.common.files import write_whole
from fairseq_advaug.common.lines import read_lines
from fairseq_advaug.corpus.binary import BinaryFolder, part_name
from fairseq_advaug.corpus.codec import Codec
from fairseq_advaug.corpus.record import RECORD_NAME, Record
from fairseq_advaug.errors import UsageError
from fairseq_advaug.experiments.data import Data
from fairseq_advaug.experiments.presets import GENERATIONS
from fairseq_advaug.experiments.runs import Planner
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
    texts = experiment.monolingual
    for text in texts:
        if not text.is_file() or not any(_lines([text])):
            language = real.corpus.target_lang
            raise UsageError(f"--monolingual {text} has no text; name a file in {language}")
    count = -(-sum(1 for _ in _lines(texts)) // experiment.shard_lines)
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
    if (out / "data" / RECORD_NAME).is_file() and "train1" not in Record.load(out / "data").splits:
        raise UsageError(f"{out / 'data'} has real pairs alone; give --monolingual another --out")
    shards, reverse = _shards(planner, real), planner.reverse_model(real)
    search = f"{GENERATIONS[experiment.generation]} --max-len-a 2 --max-len-b 10 --max-tokens 4096"
    model = ["--user-dir", planner.user_dir, "-s", target, "-t", source]
    model += ["--path", reverse.folder / BEST]
    generations = [
        Generation(
            out=out,
            name=f"shards/{shard.name}",
            outputs=[shard.with_suffix(".generated")],
            settings={"the search": search},
            inputs={"shard": shard},
            needs=[shards, reverse],
            commands=[
                Command.of(
                    *("fairseq-interactive", real.path, *model, "--input", shard, *search.split()),
                    *("--seed", number, "--buffer-size", experiment.shard_lines),
                    *("--skip-invalid-size-inputs-valid-test", *planner.cpu_flag),
                    stdout=shard.with_suffix(".generated"),
                )
            ],
        )
        for number, shard in enumerate(shards.outputs, 1)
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
