"""An experiment: all that `compare` and `tune` are told, by options or by a file.

Each field declares the option of that name, which is also a key of an experiment file. None leaves
the choice to `checking.check`.
"""

import math
import shlex
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from fairseq_advaug.errors import UsageError
from fairseq_advaug.experiments import presets
from fairseq_advaug.experiments.flags import Flags, parse_flags
from fairseq_advaug.readers import prefixes
from fairseq_advaug.runner.resources import EXECUTORS, Resources

NONE = "none"  # As the whole of --noise or --shared-settings.
_OF_ROUNDS = ("source_monolingual", "rounds", "round_epochs")
_PREFIXES = {"type": prefixes, "action": "extend"}


def _option(default: Any, help: str = "", metavar: Any = None, **parsing: Any) -> Any:
    """`parsing` is for argparse, where the field's type does not say it all."""
    return field(default=default, metadata={"help": help, "metavar": metavar, **parsing})


def _listed(text: str) -> list[str]:
    return [each.strip() for each in text.split(",") if each.strip()]


def _numbers(text: str) -> list[float]:
    return [float(each) for each in text.split(",")]


@dataclass(frozen=True, kw_only=True)
class DataOptions:
    source_lang: str | None = _option(None, "such as en, yor or pt_BR", "LANG")
    target_lang: str | None = _option(None, "", "LANG")
    trainpref: str | None = _option(None, "PREFIX.LANG, or a table, JSON Lines or TMX", "PREFIX")
    validpref: Sequence[str] = _option((), "default: held out", "PREFIX", **_PREFIXES)
    testpref: Sequence[str] = _option((), "likewise; several take commas", "PREFIX", **_PREFIXES)
    source_file: Path | None = _option(None, "in place of --trainpref", "FILE")
    target_file: Path | None = _option(None, "its translation", "FILE")
    data: Path | None = _option(None, "a prepared folder, in place of raw text", "FOLDER")
    test: Sequence[Sequence[str]] = _option(
        (), "a test set: its source, then references", ("NAME", "FILE"), nargs="+", action="append"
    )
    pieces: int | None = _option(
        None,
        f"joint BPE merges, or SentencePiece's pieces (default: {presets.FOR_FEW_PAIRS.pieces} for "
        f"the tiny model on a small corpus, and else {presets.Defaults.pieces})",
    )
    keep_split: bool = False  # `prepare` declares this option.
    prepare: dict[str, Any] = field(default_factory=dict)  # The others shared with `prepare`.

    @property
    def langs(self) -> tuple[str, str]:
        if not self.source_lang or not self.target_lang or self.source_lang == self.target_lang:
            raise UsageError("name the two languages with -s and -t, such as -s en -t yor")
        return self.source_lang, self.target_lang

    @property
    def has_further_parts(self) -> bool:
        """Whether --data has synthetic pairs, which a stage on both directions would not read."""
        return self.data is not None and any(self.data.glob("train1.*"))

    @property
    def test_files(self) -> dict[str, list[Path]]:
        """Of each --test, the source and the references."""
        return {name: list(map(Path, files)) for name, *files in self.test}


@dataclass(frozen=True, kw_only=True)
class TrainingOptions:
    method: Sequence[str] = _option(
        ("baseline", "recommended"),
        f"the baseline first, of {', '.join([presets.RECOMMENDED, *presets.PRESETS])}, and any "
        "term or augmentation; + joins them (default: baseline,recommended)",
        "NAME[@SETTING=VALUE],...",
        type=_listed,
    )
    shared_settings: Sequence[str] | None = _option(
        None,
        "what every method starts from, or none (default: by the sizes of the corpus and the "
        "model; OUT/experiment.yaml lists them)",
        "SETTING=VALUE,...",
        type=_listed,
    )
    start: Path | None = _option(None, "train this model further", "BUNDLE")  # --from
    seeds: int = _option(1, "runs of each method")
    size: str = _option("tiny", "of the model", choices=presets.SIZES)
    epochs: int | None = _option(
        None, f"default: {presets.Size.epochs}, or {presets.FINE_TUNING.epochs} for a trained model"
    )
    updates: int | None = _option(None, "in place of --epochs")
    lm_epochs: int = _option(20, "at most")
    half_life_runs: float = _option(2.5, "the curriculum's half-life, in run lengths", "X")
    user_dir: Path | None = _option(None, "a package with methods of your own", "FOLDER")
    flags: Sequence[str] = ()  # Those after --.
    default_flags: Sequence[str] = _option(
        (), "as after --, but presets win", "FLAGS", type=shlex.split
    )
    idle_flags: str = _option("refuse", "if they change no method", choices=["refuse", "warn"])

    @property
    def user_flags(self) -> Flags:
        return parse_flags(self.flags)


@dataclass(frozen=True, kw_only=True)
class BackTranslationOptions:
    monolingual: Sequence[Path] = _option(
        (), "raw text in the target language", "FILE", nargs="+", action="extend"
    )
    source_monolingual: Sequence[Path] = _option(
        (), "raw text in the source language", "FILE", nargs="+", action="extend"
    )
    monolingual_sentences: int | None = _option(
        None,
        f"the most to train on, of each language (default: {presets.SENTENCES_A_PAIR} for each "
        f"pair, and at least {presets.LEAST_SENTENCES:,})",
    )
    rounds: int = _option(3, "at most; with 0, only the subwords and the LMs read the text")
    round_epochs: int = _option(8, "of each round")
    generation: str | None = _option(
        None,
        f"the search (default: {presets.GENERATION_OF_BOTH_LANGUAGES} with text of both languages, "
        f"{presets.GENERATION_OF_ONE_LANGUAGE} with that of one, and {presets.PLAIN_GENERATION} "
        "with a reverse model)",
        choices=presets.GENERATIONS,
    )
    upsample: int | None = _option(
        None,
        f"how often an epoch has a real pair (default: {presets.UPSAMPLING_IN_ROUNDS}, or 1 with a "
        "reverse model)",
    )
    tag: str | None = _option(None, "starts each synthetic source, such as '<BT>'", "SYMBOL")
    shard_lines: int = _option(10_000, "lines that are translated in one go")
    reverse_epochs: int | None = _option(
        None, "in place of the rounds, translate once with a reverse model of so many epochs"
    )

    @property
    def has_text(self) -> bool:
        return bool(self.monolingual or self.source_monolingual)

    @property
    def has_rounds(self) -> bool:
        return self.has_text and not self.reverse_epochs

    @property
    def has_reverse_model(self) -> bool:
        return self.has_text and not self.has_rounds


@dataclass(frozen=True, kw_only=True)
class ScoringOptions:
    metric: str = _option("chrf++", "picks the winner", "NAME")
    beam: int = _option(5, "of the search")
    lenpen: Sequence[float] = _option(
        (0.6, 1.0, 1.5, 2.0, 3.0), "each run takes its best on validation", "X,...", type=_numbers
    )
    noise: Sequence[str] = _option(
        (),
        f"noisy test sets, or none (default: {','.join(presets.STANDARD_NOISE)})",
        "KIND:RATE,...",
        type=_listed,
    )
    keyboard: str | None = _option(None, "of the typos (default: the source's)", "NAME_OR_FILE")
    misspellings: Path | None = _option(None, "for --noise misspell:RATE", "FILE")
    min_letters: int | None = _option(None, "--noise puts no typo in a shorter word")
    stock_bleu: bool = _option(False, "also print fairseq-generate's tokenised BLEU, at penalty 1")
    validate_only: bool = _option(False, "score on validation, and leave the test set unseen")


@dataclass(frozen=True, kw_only=True)
class MachineOptions:
    executor: str = _option("local", "where the stages run", choices=EXECUTORS)
    jobs: int | None = _option(None, "stages at once (default: one for each GPU, or 16 on Slurm)")
    threads: int | None = _option(None, "of each (default: its share, or 1 on Slurm)")
    gpus: int | None = _option(None, "of each (default: 1, if there is any)")
    slurm: Sequence[str] = _option((), "sbatch's, as partition=gpu", "NAME=VALUE", nargs="+")
    fp32: bool = _option(False, "in place of fp16 on a GPU, and of bf16 on a CPU that has it")


@dataclass(frozen=True, kw_only=True)
class TuningOptions:
    space: Sequence[str] = _option(
        (),
        f"choices as A,B,C, or a range (default: {' '.join(presets.DEFAULT_SPACE)}, "
        "with lower dropout and rates for a pretrained model)",
        "SETTING=VALUES",
        nargs="+",
    )
    trials: int = _option(10, "for each method")
    trials_at_once: int = _option(1, "of each method, for --jobs")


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
        for name, value in vars(self).items():
            may_be_less = name in ("gpus", "half_life_runs") or (name, value) == ("rounds", 0)
            if type(value) is int and value < 1 and not may_be_less:
                raise UsageError(f"{dashed(name)} takes a whole number above 0, not {value}")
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
        self._refuse_idle_back_translation()

    def _refuse_idle_back_translation(self) -> None:
        # Stored experiment files have the plain kind's usual values, even without any text.
        usual = {"generation": presets.PLAIN_GENERATION, "reverse_epochs": presets.REVERSE_EPOCHS}
        usual["upsample"] = 1
        given = [
            each.name
            for each in fields(BackTranslationOptions)
            if each.name in self.typed
            or getattr(self, each.name) not in (each.default, usual.get(each.name, each.default))
        ]
        if given and not self.has_text:
            raise UsageError(f"{dashed(given[0])} has no effect without --monolingual")
        of_rounds = [name for name in given if name in _OF_ROUNDS]
        if of_rounds and self.reverse_epochs:
            raise UsageError(
                f"{dashed(of_rounds[0])} needs one model for both directions, and here a reverse "
                "model translates once; that takes --joined-dictionary, no --reverse-epochs, and "
                "an --out without such a model"
            )

    @property
    def texts(self) -> dict[str, Sequence[Path]]:
        """The files of text without translations, by their language."""
        files = zip(self.langs, (self.source_monolingual, self.monolingual), strict=True)
        return {lang: each for lang, each in files if each}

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


def dashed(name: str) -> str:
    return f"--{name.replace('_', '-')}"
