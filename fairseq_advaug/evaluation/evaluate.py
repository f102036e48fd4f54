"""Translate clean and noisy test sets with several checkpoints, and score them."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from fairseq_advaug.corpus.binary import BinaryFolder
from fairseq_advaug.corpus.lines import count_aligned, read_lines
from fairseq_advaug.corpus.record import Record
from fairseq_advaug.errors import UsageError
from fairseq_advaug.evaluation.results import CLEAN, Results, Run
from fairseq_advaug.evaluation.scores import Scorer
from fairseq_advaug.evaluation.training_log import LOG_NAME, read_curves
from fairseq_advaug.evaluation.translation import System, best_device

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Options:
    beam: int = 5
    lenpen: float = 1.0
    tokenize: str | None = None  # sacreBLEU's tokeniser; by default, its choice for the language
    cpu: bool = False


def read_aligned(paths: Sequence[Path]) -> list[list[str]]:
    lines = {path: list(read_lines(path)) for path in paths}  # Once: a path may be a pipe.
    count = count_aligned(paths, lines.__getitem__)
    texts = [lines[path][:count] for path in paths]
    if not any(texts[0]):
        raise UsageError(f"{paths[0]} has no text; name a file with one sentence a line")
    return texts


def evaluate(
    data: Path,
    checkpoints: Sequence[tuple[str, Path]],
    sources: Mapping[str, Path],
    references: Sequence[Path],
    options: Options,
) -> Results:
    """Checkpoints come with system names, the baseline's first. Sources start with CLEAN."""
    assert next(iter(sources)) == CLEAN
    if options.beam < 1:
        raise UsageError("--beam must be 1 or more")
    for _, checkpoint in checkpoints:
        if not checkpoint.is_file():
            raise UsageError(f"{checkpoint} is not a file; --system takes a name, then checkpoints")
    settings = Record.load(data).settings
    texts = read_aligned([*sources.values(), *references])
    sets, reference_texts = dict(zip(sources, texts, strict=False)), texts[len(sources) :]
    scorer = Scorer(settings, reference_texts, options.tokenize)
    search = f"beam {options.beam}, length penalty {options.lenpen:g}"
    results = Results(*settings.langs, search, scorer.signatures(), sets, reference_texts, [])

    for name, checkpoint in checkpoints:
        system = System(checkpoint, BinaryFolder(data, *settings.langs), best_device(options.cpu))
        log = checkpoint.with_name(LOG_NAME)
        run = Run(name, str(checkpoint), system.seed, read_curves(log) if log.is_file() else {})
        for test_set, lines in sets.items():
            logger.info(f"{checkpoint}: translating {sources[test_set]}")
            pieces = system.translate(lines, str(sources[test_set]), options.beam, options.lenpen)
            run.hypotheses[test_set] = [system.target.decode(line) for line in pieces]
            tokenized = [system.target.decode(line, detokenize=False) for line in pieces]
            run.scores[test_set] = scorer.scores(run.hypotheses[test_set], tokenized)
        results.runs.append(run)

    for run in results.runs:
        if run.system != results.runs[0].system:
            for test_set, scores in run.scores.items():
                baseline = results.baseline_of(run).hypotheses[test_set]
                scores["p_value"] = scorer.p_value(baseline, run.hypotheses[test_set])
    return results
