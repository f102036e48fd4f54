"""One run of the Multi30k grid: its inputs, its stages of training, and its scores."""

import hashlib
import itertools
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import systems
import torch
from filelock import FileLock
from forked import fairseq_train, in_fresh_process
from significance import block_counts

from fairseq_advaug import cli
from fairseq_advaug.checkpoints import read_checkpoint
from fairseq_advaug.common.stock_training import PLUGIN
from fairseq_advaug.corpus.folders import write_whole
from fairseq_advaug.corpus.lines import read_lines, write_lines
from fairseq_advaug.evaluation.evaluate import Options, evaluate
from fairseq_advaug.evaluation.results import CLEAN
from fairseq_advaug.evaluation.training_log import LOG_NAME, read_curves
from fairseq_advaug.inference.export import export_fairseq
from fairseq_advaug.model.execution import has_bf16

PAIRS = 10_000
MERGES = 4000
NOISE = {"word:0.05": 0.05, "word:0.1": 0.1, "word:0.15": 0.15, "typos:0.15": 0.15}
_MERGES_FLAG = re.compile(r"--bpe-merges (\d+)")
Row = dict[str, Any]


def run_name(setting: str, seed: int) -> str:
    text = f"{systems.RECIPE} {systems.PLUGIN_FLAGS} {setting}"
    return f"{hashlib.sha256(text.encode()).hexdigest()[:10]}-seed{seed}"


def command(*arguments: object) -> None:
    if in_fresh_process(cli.main, list(map(str, arguments))) != 0:
        raise SystemExit(1)


@contextmanager
def unfinished(folder: Path) -> Iterator[bool]:
    """Whether `folder` is still to be made. Runs that share it take turns."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        marker = folder / "finished"
        yield not marker.exists()
        marker.touch()


def seconds(folder: Path) -> float:
    """Includes the stages before it, since fairseq's clock runs on when it fine-tunes."""
    return read_checkpoint(folder / "checkpoint_last.pt")["extra_state"]["previous_training_time"]


@dataclass(frozen=True)
class Machine:
    name: str
    flags: str
    stock_flags: str

    @classmethod
    def find(cls, jobs: int) -> "Machine":
        beside = f", {jobs} runs at once" if jobs > 1 else ""
        if torch.cuda.is_available():
            flags = "--fp16 --fp16-init-scale 8"
            return cls(f"{torch.cuda.get_device_name()}, fp16{beside}", flags, flags)
        bf16 = has_bf16(torch.device("cpu"))
        name = (
            f"{torch.cpu.get_capabilities()['cpu_name']} with "
            f"{torch.backends.cpu.get_cpu_capability()}, {'bf16' if bf16 else 'fp32'}, "
            f"threads: {torch.get_num_threads()}{beside}"
        )
        return cls(name, "--cpu --advaug-bf16" if bf16 else "--cpu", "--cpu")


@dataclass(frozen=True)
class Workshop:
    """Makes whatever a run needs below `work`, once."""

    corpus: Path
    work: Path
    machine: Machine
    commit: str

    def run(self, setting: str, seed: int) -> Row:
        merges = _MERGES_FLAG.search(setting)
        data = self.data(int(merges[1]) if merges else MERGES)
        lms = self.lms(data) if "_lm}" in setting else {}
        stages = self.stages(data, setting, seed, lms)
        curves = [read_curves(stage / LOG_NAME) for stage in stages]
        return {
            "setting": setting,
            "seed": seed,
            "commit": self.commit,
            "hardware": self.machine.name,
            "train_seconds": round(sum(map(seconds, [stages[-1], *lms.values()]))),
            "stock_epoch_seconds": self.stock_epoch_seconds(),
            "valid_nll": [[row["nll_loss"] for row in each["valid"]] for each in curves],
            **in_fresh_process(_score, data, stages[-1], self.noisy_sets()),
        }

    def data(self, merges: int) -> Path:
        folder = self.work / f"merges{merges}"
        data = folder / "data"
        with unfinished(folder) as to_do:
            if to_do and not data.exists():
                folder.mkdir(exist_ok=True)
                for name in ("train.de", "train.en"):
                    write_lines(folder / name, list(read_lines(self.corpus / name))[:PAIRS])
                command(
                    *("prepare", "-s", "de", "-t", "en", "--destdir", data),
                    *("--trainpref", folder / "train", "--validpref", self.corpus / "val"),
                    *("--testpref", self.corpus / "test_2016_flickr"),
                    *("--lowercase", "--joined-dictionary", "--bpe-merges", merges),
                    *("--tokenizer", "moses", "--fallback", "none"),
                )
            _link_both_directions(data)
        return data

    def lms(self, data: Path) -> dict[str, Path]:
        folder = data.with_name("lm")
        with unfinished(folder) as to_do:
            if to_do:
                command("train-lm", data, "--save-dir", folder, "--max-epoch", 10)
        return {"source_lm": folder / "de", "target_lm": folder / "en"}

    def noisy_sets(self) -> dict[str, Path]:
        """Their LM is one that no system has trained with."""
        data, folder = self.data(MERGES), self.work / "noise"
        files = {name: folder / f"test.{name.replace(':', '-')}.de" for name in NOISE}
        with unfinished(folder) as to_do:
            if to_do:
                command(
                    "train-lm", data, "--save-dir", folder, "--bidirectional", "--max-epoch", 10
                )
            for name, file in files.items():
                if not file.exists():
                    command(
                        *("noise", name.partition(":")[0], "--rate", NOISE[name]),
                        *("--input", data / "test.raw.de", "--output", file, "--data", data),
                        *("--lm", folder / "de" / "checkpoint_best.pt"),
                        *("--keyboard", "qwertz", "--min-letters", 4),
                    )
        return files

    def stages(self, data: Path, setting: str, seed: int, lms: dict[str, Path]) -> list[Path]:
        """Settings that begin alike share their first stages."""
        checkpoints = {name: folder / "checkpoint_best.pt" for name, folder in lms.items()}
        parts, stages = setting.split(" then "), list[Path]()
        for count, part in enumerate(parts, 1):
            flags = f"{systems.PLUGIN_FLAGS} {self.machine.flags} {_MERGES_FLAG.sub('', part)}"
            arguments = [flag.format(**checkpoints) for flag in flags.split()]
            if stages:
                arguments += ["--finetune-from-model", str(stages[-1] / "checkpoint_last.pt")]
            stages.append(self.work / "runs" / run_name(" then ".join(parts[:count]), seed))
            _train(data, stages[-1], [*arguments, "--seed", str(seed)])
        return stages

    def stock_epoch_seconds(self) -> float:
        """The unit of cost, which carries times from one machine to another."""
        folder = self.work / "stock" / re.sub(r"\W+", "-", self.machine.name)
        _train(self.data(MERGES), folder, f"{systems.STOCK} {self.machine.stock_flags}".split())
        first, *others = (row["wall"] for row in read_curves(folder / LOG_NAME)["train"])
        return round((others[-1] - first) / len(others), 1)


def _link_both_directions(data: Path) -> None:
    """The split `both`: the pairs, and then the pairs turned round."""
    for kind, (lang, other) in itertools.product(("bin", "idx"), (("de", "en"), ("en", "de"))):
        for split, text in (("both", lang), ("both1", other)):
            if not (link := data / f"{split}.de-en.{lang}.{kind}").exists():
                link.symlink_to(f"train.de-en.{text}.{kind}")


def _train(data: Path, folder: Path, flags: list[str]) -> None:
    arguments = [
        *(data, "--user-dir", PLUGIN, "--save-dir", folder, *systems.RECIPE.split(), *flags),
        *("--keep-last-epochs", systems.AVERAGED_EPOCHS, "--log-format", "json"),
        *("--num-workers", 0),
    ]
    with unfinished(folder) as to_do:
        if to_do:
            folder.mkdir(exist_ok=True)
            in_fresh_process(fairseq_train, list(map(str, arguments)), str(folder / LOG_NAME))


def _score(data: Path, stage: Path, noisy: dict[str, Path]) -> Row:
    model = stage / "average.pt"
    export_fairseq(sorted(stage.glob("checkpoint[0-9]*.pt")), model)
    valid, test = (
        evaluate(data, [("system", model)], sources, [data / f"{split}.raw.en"], Options(beam=5))
        for split, sources in (
            ("valid", {CLEAN: data / "valid.raw.de"}),
            ("test", {CLEAN: data / "test.raw.de", **noisy}),
        )
    )
    return {
        "valid_bleu": round(valid.runs[0].scores[CLEAN]["tokenized_bleu"], 2),
        "test": {
            name: {
                "bleu": round(scores["tokenized_bleu"], 2),
                "sacrebleu": round(scores["bleu"], 2),
                "chrf": round(scores["chrf"], 2),
                "blocks": block_counts(test.runs[0].hypotheses[name], test.references[0]),
            }
            for name, scores in test.runs[0].scores.items()
        },
    }


def save(run: Row, results: Path) -> None:
    path = results / "runs" / f"{run_name(run['setting'], run['seed'])}.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    write_whole(path, f"{json.dumps(run, separators=(',', ':'))}\n".encode())


def load(results: Path, setting: str, seed: int) -> Row | None:
    path = results / "runs" / f"{run_name(setting, seed)}.json"
    return json.loads(path.read_bytes()) if path.exists() else None
