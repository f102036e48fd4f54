"""The stages that add back-translated pairs: a reverse model, its output, and a new folder."""

import itertools
import string
from dataclasses import dataclass, replace
from pathlib import Path

from fairseq_advaug.common.files import write_whole
from fairseq_advaug.common.lines import read_lines
from fairseq_advaug.corpus.binary import BinaryFolder
from fairseq_advaug.corpus.codec import Codec
from fairseq_advaug.corpus.record import RECORD_NAME
from fairseq_advaug.errors import UsageError
from fairseq_advaug.experiments.data import Data, DataStage, NewFolder
from fairseq_advaug.experiments.experiment import GENERATIONS
from fairseq_advaug.experiments.methods import parse_method
from fairseq_advaug.experiments.runs import RunPlanner
from fairseq_advaug.experiments.training import BEST, Length, Model, Training
from fairseq_advaug.runner.commands import Command
from fairseq_advaug.runner.stage import Stage

_NAME_LETTERS = 5


@dataclass(kw_only=True, eq=False)
class Shards(DataStage):
    """The monolingual text as pieces, in files that are translated one by one."""

    corpus: BinaryFolder

    summary = "encode the monolingual text, and cut it into shards"

    def run(self) -> None:
        codec = Codec(self.corpus.path, self.corpus.target_lang)
        lines = (codec.encode(line) for line in read_lines(self.inputs["text"]) if line)
        for shard in self.outputs:
            chosen = itertools.islice(lines, self.settings["--shard-lines"])
            write_whole(shard, "".join(f"{line}\n" for line in chosen).encode())


@dataclass(kw_only=True, eq=False)
class Generation(Model, DataStage):
    """One shard's translation by the reverse model."""

    trains = False

    @property
    def record_path(self) -> Path:
        return self._own_file("json")

    def run(self) -> None:
        if not self.outputs[0].exists():  # It appears whole.
            super().run()


def reverse_model(planner: RunPlanner, real: Data) -> Training:
    experiment, (source, target) = planner.experiment, real.corpus.langs
    turned = Data(BinaryFolder(real.path, target, source))
    plain = replace(planner, experiment=experiment.without_back_translation())
    length = Length(experiment.reverse_epochs or 0)
    return plain.training("reverse", parse_method("baseline"), 1, turned, length)


def with_synthetic_pairs(planner: RunPlanner, real: Data) -> Stage:
    """The stage that writes `OUT/data`."""
    experiment, (source, target) = planner.experiment, real.corpus.langs
    text, size, out = experiment.monolingual, experiment.shard_lines, experiment.out
    assert text and size and experiment.generation
    if not text.is_file() or not (lines := sum(map(bool, read_lines(text)))):
        raise UsageError(f"--monolingual {text} has no text; name a file in {target}")
    names = itertools.product(string.ascii_lowercase, repeat=_NAME_LETTERS)
    files = [out / "shards" / "".join(name) for name in itertools.islice(names, -(-lines // size))]
    shards = Shards(
        out=out,
        name="shards",
        folder=out / "shards",
        outputs=files,
        settings={"--shard-lines": size},
        inputs={"text": text, **real.files()},
        corpus=real.corpus,
    )
    reverse, search = reverse_model(planner, real), GENERATIONS[experiment.generation].split()
    search += ["--max-len-a", "2", "--max-len-b", "10", "--max-tokens", "4096"]
    generations = [
        Generation(
            out=out,
            name=f"shards/{shard.name}",
            folder=shards.folder,
            outputs=[shard.with_suffix(".generated")],
            settings={"the search": " ".join(search)},
            inputs={"shard": shard},
            needs=[shards, reverse],
            commands=[
                Command.of(
                    *("fairseq-interactive", real.path, "--user-dir", planner.user_dir),
                    *(
                        "-s",
                        target,
                        "-t",
                        source,
                        "--path",
                        reverse.folder / BEST,
                        "--input",
                        shard,
                    ),
                    *(*search, "--seed", number, "--buffer-size", size),
                    *("--skip-invalid-size-inputs-valid-test", *["--cpu"] * (not planner.gpus)),
                    stdout=shard.with_suffix(".generated"),
                )
            ],
        )
        for number, shard in enumerate(files, 1)
    ]
    marks = ["--noise"] * (experiment.generation == "beam+noise")
    marks += [f"--tag={experiment.tag}"] if experiment.tag else []
    generated = [each.outputs[0] for each in generations]
    words = [real.path, "--destdir", out / "data", *marks, "--generated", *generated]
    return NewFolder(
        out=out,
        name="data",
        folder=out / "data",
        outputs=[out / "data" / RECORD_NAME],
        settings={"--generation": experiment.generation, "--tag": experiment.tag},
        inputs={path.name: path for path in generated} | real.files("train", "valid", "test"),
        needs=generations,
        commands=[Command.of("fairseq-advaug", "add-synthetic", *words)],
    )
