"""An experiment: all that `compare` and `tune` are told, by options or by a file.

Each field is the option of that name. None leaves the choice to `compare.check`.
"""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from fairseq_advaug.errors import UsageError
from fairseq_advaug.experiments.flags import Flags, parse_flags
from fairseq_advaug.runner.resources import Resources

NONE = "none"  # As the whole of --noise or --shared-settings.
DEFAULT_PIECES = 4000
_COUNTS = (
    *("seeds", "epochs", "updates", "lm_epochs", "pieces", "beam", "upsample", "shard_lines"),
    *("reverse_epochs", "trials", "trials_at_once", "min_letters"),
)


@dataclass(frozen=True, kw_only=True)
class DataOptions:
    data: Path | None = None
    trainpref: str | None = None
    source_file: Path | None = None
    target_file: Path | None = None
    validpref: Sequence[str] = ()
    testpref: Sequence[str] = ()
    test: Sequence[Sequence[str]] = ()  # Each: name, source, references.
    source_lang: str | None = None
    target_lang: str | None = None
    pieces: int | None = None
    keep_split: bool = False
    prepare: dict[str, Any] = field(default_factory=dict)  # The options shared with `prepare`.

    @property
    def langs(self) -> tuple[str, str]:
        if not self.source_lang or not self.target_lang or self.source_lang == self.target_lang:
            raise UsageError("name the two languages with -s and -t, such as -s en -t yor")
        return self.source_lang, self.target_lang

    @property
    def test_files(self) -> dict[str, list[Path]]:
        """Of each --test, the source and the references."""
        return {name: list(map(Path, files)) for name, *files in self.test}


@dataclass(frozen=True, kw_only=True)
class TrainingOptions:
    method: Sequence[str] = ("baseline", "recommended")
    shared_settings: Sequence[str] | None = None
    start: Path | None = None  # --from
    seeds: int = 1
    size: str = "tiny"
    epochs: int | None = None
    updates: int | None = None
    lm_epochs: int = 20
    half_life_runs: float = 2.5
    user_dir: Path | None = None
    flags: Sequence[str] = ()  # Those after --.
    default_flags: Sequence[str] = ()
    idle_flags: str = "refuse"

    @property
    def user_flags(self) -> Flags:
        return parse_flags(self.flags)


@dataclass(frozen=True, kw_only=True)
class BackTranslationOptions:
    monolingual: Sequence[Path] = ()
    generation: str = "beam+noise"
    upsample: int = 1
    tag: str | None = None
    shard_lines: int = 10_000
    reverse_epochs: int = 30


@dataclass(frozen=True, kw_only=True)
class ScoringOptions:
    metric: str = "chrf++"
    beam: int = 5
    lenpen: Sequence[float] = (0.6, 1.0, 1.5, 2.0, 3.0)
    noise: Sequence[str] = ()
    keyboard: str | None = None
    misspellings: Path | None = None
    min_letters: int | None = None
    stock_bleu: bool = False
    validate_only: bool = False


@dataclass(frozen=True, kw_only=True)
class MachineOptions:
    executor: str = "local"
    jobs: int | None = None
    threads: int | None = None
    gpus: int | None = None
    slurm: Sequence[str] = ()
    fp32: bool = False


@dataclass(frozen=True, kw_only=True)
class TuningOptions:
    space: Sequence[str] = ()
    trials: int = 10
    trials_at_once: int = 1


@dataclass(frozen=True, kw_only=True)
class Experiment(
    DataOptions,
    TrainingOptions,
    BackTranslationOptions,
    ScoringOptions,
    MachineOptions,
    TuningOptions,
):
    out: Path = Path("runs/compare")
    # The options of the command line. A file's may be meant for methods that are not run today.
    typed: frozenset[str] = field(default=frozenset(), compare=False)

    def __post_init__(self) -> None:
        for name in _COUNTS:
            if (value := getattr(self, name)) is not None and value < 1:
                raise UsageError(f"{option(name)} takes a whole number above 0, not {value}")
        if not self.method:
            raise UsageError("--method names none; give one or more, with commas")
        if not 0 <= self.half_life_runs < math.inf:
            raise UsageError("--half-life-runs takes a number of 0 or more")
        if ":" in str(self.out):
            raise UsageError(f"--out '{self.out}' has a colon, at which fairseq splits a path")
        if self.validate_only and self.stock_bleu:
            raise UsageError("--stock-bleu scores the test set; leave out it or --validate-only")
        if len(self.validpref) > 1:
            raise UsageError("--validpref takes one set, on which the winner is chosen; join yours")
        for each in () if self.monolingual else fields(BackTranslationOptions):
            if each.name in self.typed or getattr(self, each.name) != each.default:
                raise UsageError(f"{option(each.name)} has no effect without --monolingual")

    @property
    def resources(self) -> Resources:
        machine = self.executor, self.jobs, self.threads, self.gpus, self.slurm
        return Resources(*machine, cpu="cpu" in self.user_flags, user_dir=self.user_dir)

    def without_back_translation(self) -> "Experiment":
        return replace(self, typed=frozenset(), **asdict(BackTranslationOptions()))

    @property
    def like(self) -> Path | None:
        """The folder whose tokeniser and dictionaries raw text is to get."""
        return self.start or self.prepare.get("like")


def option(name: str) -> str:
    return f"--{name.replace('_', '-')}"
