"""The stages that write text and prepared folders."""

import itertools
import os
import random
import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from fairseq_advaug.common.lines import write_lines
from fairseq_advaug.common.outputs import OutputFolder
from fairseq_advaug.corpus.checks import inspect
from fairseq_advaug.corpus.findings import Screening
from fairseq_advaug.corpus.leaks import copy_without_held_out
from fairseq_advaug.corpus.record import RECORD_NAME
from fairseq_advaug.corpus.trained_on import TrainedOn
from fairseq_advaug.errors import UsageError
from fairseq_advaug.experiments.data import Data
from fairseq_advaug.experiments.stages.training import has_model
from fairseq_advaug.readers.base import Pair, ParallelText
from fairseq_advaug.runner.stage import KeptStage, Stage
from fairseq_advaug.text.same import SentenceSet, sentence_key

FINDINGS_NAME = "findings.json"
REPEATS_NAME = "repeats.tsv"  # The pairs that share a sentence with a held-out one.
_ONE_IN, _MOST_HELD_OUT = 20, 1000


@dataclass(kw_only=True, eq=False)
class DataStage(KeptStage):
    """Until a model has been trained, a change of mind costs nothing, and is carried out."""

    def has_work(self) -> bool:
        return (self.record() is None or has_model(self.out)) and super().has_work()


@dataclass(kw_only=True, eq=False)
class PreparedFolder(DataStage):
    """Its command writes the folder whole or not at all, and needs it to be empty."""

    is_quiet: bool = False  # A further vocabulary would only repeat what was said of the text.

    def notes(self) -> list[str]:
        return [] if self.is_quiet else super().notes()

    def perform(self) -> None:
        self.check()
        files, record = OutputFolder(self.folder, "compare", ["*"], "--out"), self.record()
        if record and record.identity != self.identity():
            files.check(self.inputs.values())
            files.remove()
        is_new = not self.outputs[0].exists()
        super().perform()
        if is_new:
            files.claim()

    def run(self) -> None:
        if not self.outputs[0].exists():
            super().run()


@dataclass(kw_only=True, eq=False)
class WithoutHeldOut(PreparedFolder):
    original: Path
    further: Sequence[Path]  # The files of --test.

    summary = "copy the data, without the pairs that share a sentence with validation or a test set"

    @classmethod
    def of(cls, data: Data, further: Sequence[Path], name: str, out: Path) -> "WithoutHeldOut":
        held_out = [*sorted(data.corpus.path.glob("*.raw.*")), *further]
        return cls(
            out=out,
            name=name,
            outputs=[out / name / RECORD_NAME],
            inputs=data.readable().files("train", "valid", "test")
            | {f"held-out text {number}": path for number, path in enumerate(held_out, 1)},
            original=data.corpus.path,
            further=further,
        )

    def is_of_the_same_data(self) -> bool:
        """Whether the copy is there, though perhaps for other test sets."""
        if not (record := self.record()) or not self.outputs[0].is_file():
            return False
        stored, now = record.identity["inputs"], self.identity()["inputs"]
        return all(stored.get(role) == now[role] for role in now if "held-out" not in role)

    def run(self) -> None:
        if not self.outputs[0].exists():
            copy_without_held_out(self.original, self.folder, self.further)


@dataclass(kw_only=True, eq=False)
class HoldOut(DataStage):
    texts: dict[str, ParallelText]  # By split. Those other than `train` are copied.
    screening: Screening
    like: Path | None  # The folder of a model that is to be trained further.

    summary = "hold out the pairs that were not given"

    def notes(self) -> list[str]:
        lines = self.log_path.read_text("utf-8", "replace").splitlines()
        return [line.split(" | ", 3)[-1] for line in lines]  # Without a logger's time and name.

    def run(self) -> None:
        train, names = self.texts["train"], self.settings["held out"]
        found = inspect(self.texts, self.screening)
        splits = {name: list(text.pairs()) for name, text in self.texts.items() if name != "train"}
        pairs = list(found.sound_pairs(train))
        splits |= hold_out(pairs, names, self._unseen(pairs)) if names else {"train": pairs}
        repeats = splits.pop("repeats", [])
        if not all(splits.values()):
            raise UsageError(
                f"{train.files[0]} has too few different{' new' * bool(self.like)} sentences to "
                "hold some out; add more, or give --validpref and --testpref"
            )
        counts = ", ".join(f"{name} {len(chosen):,}" for name, chosen in splits.items())
        print(f"Pairs: {counts}; {len(repeats):,} that repeat a held-out sentence are left out")
        with OutputFolder(self.folder, "compare", [FINDINGS_NAME, REPEATS_NAME]).update() as new:
            found.save(new / FINDINGS_NAME)
            write_lines(new / REPEATS_NAME, map("\t".join, repeats))
        for (name, chosen), side in itertools.product(splits.items(), (0, 1)):
            write_lines(self.folder / f"{name}.{train.langs[side]}", (x[side] for x in chosen))

    def _unseen(self, pairs: list[Pair]) -> set[Pair]:
        """Those that the model has not been trained on, and that no given set has."""
        trained_on = TrainedOn.load(self.like) if self.like else None
        if self.like and trained_on is None and not self.screening.keep_split:
            raise UsageError(
                f"{self.like} does not say what it was trained on, so it may know the pairs that "
                "would be held out; give --validpref and --testpref, or --keep-split if all is new"
            )
        given = [text.pairs() for name, text in self.texts.items() if name != "train"]
        taken = SentenceSet(side for pair in itertools.chain(*given) for side in pair)
        new = (pair for pair in pairs if trained_on is None or not trained_on.has_any(pair))
        return {pair for pair in new if all(pair) and not taken.has_any(pair)}


def hold_out(pairs: list[Pair], names: Sequence[str], fit: set[Pair]) -> dict[str, list[Pair]]:
    """`train`, and a set of each name with 5% of the different pairs that are `fit` for it.

    Corpora repeat a sentence with other translations, so a pair that shares either side with a
    held-out one is in none of the sets, but in `repeats`.
    """
    size = min(len({tuple(map(sentence_key, pair)) for pair in fit}) // _ONE_IN, _MOST_HELD_OUT)
    fit = _without_commonplaces(fit, pairs)
    splits: dict[str, list[Pair]] = {name: [] for name in [*names, "train", "repeats"]}
    taken, rest = SentenceSet(), []
    for pair in filter(all, random.Random(1).sample(pairs, len(pairs))):
        name = next((each for each in names if len(splits[each]) < size), None)
        if name and pair in fit and not taken.has_any(pair):
            splits[name].append(pair)
            taken.update(pair)
        else:
            rest.append(pair)
    for pair in rest:
        splits["repeats" if taken.has_any(pair) else "train"].append(pair)
    return splits


def _without_commonplaces(fit: set[Pair], pairs: list[Pair]) -> set[Pair]:
    """To hold out `Yes` would take its many pairs from training, and no model would learn it."""
    counts = Counter(key for pair in pairs for key in set(map(sentence_key, pair)))
    costs = {pair: max(counts[sentence_key(side)] for side in pair) for pair in fit}
    most = 2 * statistics.median(costs.values() or [0]) + 1
    return {pair for pair, cost in costs.items() if cost <= most}


@dataclass(kw_only=True, eq=False)
class BothWays(Stage):
    """A folder of links, in which the pairs, turned round, follow as the split train1."""

    summary = "link the pairs in both directions"

    @classmethod
    def of(cls, data: Data, out: Path) -> "BothWays":
        folder, (source, target) = out / f"data-both-ways{data.suffix}", data.corpus.langs
        links = {RECORD_NAME: data.path / RECORD_NAME} | data.files()
        sides = {"train": (source, target), "valid": (source, target), "train1": (target, source)}
        for (split, texts), side, kind in itertools.product(sides.items(), (0, 1), ("bin", "idx")):
            name = f"{split}.{source}-{target}.{data.corpus.langs[side]}.{kind}"
            stored = data.corpus.prefix(split.rstrip("1"), texts[side])
            links[name] = data.path / f"{stored.name}.{kind}"
        return cls(out=out, name=folder.name, outputs=[folder / x for x in links], inputs=links)

    def run(self) -> None:
        for link in self.outputs:
            link.parent.mkdir(exist_ok=True)
            link.unlink(missing_ok=True)
            target = self.inputs[link.name].resolve()
            link.symlink_to(os.path.relpath(target, link.parent.resolve()))
