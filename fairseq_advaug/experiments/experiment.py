"""An experiment: all that `compare` and `tune` are told, by options or by a file."""

import math
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from fairseq_advaug.errors import UsageError
from fairseq_advaug.experiments.flags import Flags, as_words, parse_flags, same_values
from fairseq_advaug.pretrained.description import is_pretrained

GENERATIONS = {  # The flags of fairseq-interactive for each kind of back-translation.
    "beam": "--beam 5",
    "beam+noise": "--beam 5",
    "sampling": "--beam 1 --sampling",
    "top10": "--beam 1 --sampling --sampling-topk 10",
}
_BACK_TRANSLATION = {
    "generation": "beam+noise",
    "upsample": 1,
    "tag": None,
    "shard_lines": 10_000,
    "reverse_epochs": 30,
}
_COUNTS = (
    *("seeds", "epochs", "updates", "lm_epochs", "pieces", "beam", "jobs", "threads"),
    *("upsample", "shard_lines", "reverse_epochs", "trials", "trials_at_once", "min_letters"),
)
DEFAULT_EPOCHS = 40
FINE_TUNING_EPOCHS = 10
DEFAULT_PIECES = 4000


@dataclass
class Experiment:
    """Each field is the option of that name. None leaves the choice to the engine."""

    out: Path = Path("runs/compare")

    data: Path | None = None
    trainpref: str | None = None
    source_file: Path | None = None
    target_file: Path | None = None
    validpref: list[str] = field(default_factory=list)
    testpref: list[str] = field(default_factory=list)
    test: list[list[str]] = field(default_factory=list)  # Each: name, source, references.
    source_lang: str | None = None
    target_lang: str | None = None
    pieces: int | None = None
    prepare: dict[str, Any] = field(default_factory=dict)  # The options shared with `prepare`.

    method: list[str] = field(default_factory=lambda: ["baseline", "recommended"])
    seeds: int = 1
    size: str = "tiny"
    epochs: int | None = None
    updates: int | None = None
    lm_epochs: int = 20
    half_life_runs: float = 2.5
    user_dir: Path | None = None
    flags: list[str] = field(default_factory=list)
    default_flags: list[str] = field(default_factory=list)
    idle_flags: str = "refuse"

    monolingual: Path | None = None
    generation: str | None = None
    upsample: int | None = None
    tag: str | None = None
    shard_lines: int | None = None
    reverse_epochs: int | None = None

    metric: str = "chrf++"
    beam: int = 5
    lenpen: list[float] = field(default_factory=lambda: [1.0])
    noise: list[str] = field(default_factory=list)
    keyboard: str | None = None
    misspellings: Path | None = None
    min_letters: int | None = None
    stock_bleu: bool = False
    validate_only: bool = False

    executor: str = "local"
    jobs: int | None = None
    threads: int | None = None
    gpus: int | None = None
    slurm: list[str] = field(default_factory=list)

    space: list[str] = field(default_factory=list)  # These three are for `tune` alone.
    trials: int | None = None
    trials_at_once: int | None = None

    def __post_init__(self) -> None:
        for name in _COUNTS:
            if (value := getattr(self, name)) is not None and value < 1:
                raise UsageError(f"{_option(name)} takes a whole number above 0, not {value}")
        if not self.method:
            raise UsageError("--method names none; give one or more, with commas")
        if not all(map(math.isfinite, self.lenpen)) or not 0 <= self.half_life_runs < math.inf:
            raise UsageError("--lenpen takes numbers, and --half-life-runs one of 0 or more")
        if ":" in str(self.out):
            raise UsageError(f"--out '{self.out}' has a colon, at which fairseq splits a path")
        if self.validate_only and self.stock_bleu:
            raise UsageError("--stock-bleu scores the test set; leave out it or --validate-only")
        if self.slurm and self.executor != "slurm":
            raise UsageError("--slurm has no effect without --executor slurm")
        for name, default in _BACK_TRANSLATION.items():
            if self.monolingual is None and getattr(self, name) is not None:
                raise UsageError(f"{_option(name)} has no effect without --monolingual")
            if self.monolingual is not None and getattr(self, name) is None:
                setattr(self, name, default)
        flags = parse_flags(self.flags)
        self.flags = as_words({name: flags[name] for name in flags if name not in _FOLDED})
        if "max-update" in flags and not self.epochs:
            self.updates = int(flags["max-update"][0])
        if not (self.epochs or self.updates):
            self.epochs = FINE_TUNING_EPOCHS if self.fine_tunes else DEFAULT_EPOCHS
        self.jobs = self.jobs or (16 if self.executor == "slurm" else 1)

    @property
    def fine_tunes(self) -> bool:
        """Whether its runs start from a model of transformers."""
        folder = self.data or self.prepare.get("like")
        return is_pretrained(folder) if folder else "pretrained" in self.prepare

    @property
    def user_flags(self) -> Flags:
        return parse_flags(self.flags)

    @property
    def weak_flags(self) -> Flags:
        """Those that any method may override, or have no use for."""
        flags = parse_flags(self.default_flags, "in --default-flags")
        if self.monolingual:
            flags |= {"upsample-primary": (str(self.upsample),), "advaug-synthetic-part": ("1",)}
            flags |= {"advaug-protect": (self.tag,)} if self.tag else {}
        return flags

    def without_back_translation(self) -> "Experiment":
        unset: dict[str, Any] = dict.fromkeys(_BACK_TRANSLATION)
        return replace(self, monolingual=None, **unset)


_FOLDED = {"max-epoch": ("epochs", int), "user-dir": ("user_dir", Path)}


def fold_flags(given: dict[str, Any]) -> dict[str, Any]:
    """Some flags of fairseq-train say what an option says. The two must then agree."""
    flags = parse_flags(given.get("flags", []))
    for flag, (name, kind) in {**_FOLDED, "max-update": ("updates", int)}.items():
        if flag not in flags:
            continue
        if name in given and not same_values([str(given[name])], flags[flag]):
            raise UsageError(f"{_option(name)} and --{flag} have different values; give one")
        try:
            (value,) = map(kind, flags[flag])
        except ValueError:
            raise UsageError(f"--{flag} takes one value, not '{' '.join(flags[flag])}'") from None
        if flag in _FOLDED:
            given = given | {name: value}
    return given


def _option(name: str) -> str:
    return f"--{name.replace('_', '-')}"
