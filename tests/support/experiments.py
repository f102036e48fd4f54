"""Runs `compare` and `tune` on a very small model, with stages forked from the test's process."""

import argparse
import contextlib
import io
import json
from dataclasses import dataclass
from unittest import mock

from fairseq_advaug.cli import _parse, compare, main, tune
from fairseq_advaug.cli.experiment_options import experiment_of
from fairseq_advaug.evaluation import figures
from fairseq_advaug.experiments.flags import as_words, parse_flags
from fairseq_advaug.experiments.presets import STANDARD_NOISE
from fairseq_advaug.experiments.stages import noise
from fairseq_advaug.runner import executors

TINY = [
    *(
        f"--{side}-{setting}"
        for side in ("encoder", "decoder")
        for setting in ("layers=1", "embed-dim=16", "ffn-embed-dim=16", "attention-heads=1")
    ),
    *("--cpu", "--max-tokens=1024", "--max-target-positions=40"),
]


@dataclass
class Outcome:
    status: int
    stdout: str
    stderr: str

    @property
    def trained(self):
        lines = [line.partition(": started") for line in self.stderr.splitlines()]
        return [name for name, started, _ in lines if started]


def parser_of(name="compare"):
    parser = argparse.ArgumentParser(allow_abbrev=False)
    {"compare": compare, "tune": tune}[name].configure(parser)
    return parser


def experiment(*words, name="compare"):
    return experiment_of(_parse([name, *map(str, words)]), parser_of(name))


def command(name, *options, flags=(), fails=None, standard_noise=False, shared="none"):
    """`fails` is a part of the error that is expected. Flags of None leave a file's in place.

    The standard noise would have each run translate several test sets more, and the default shared
    settings, which None leaves in place, would give it a first stage of 30 epochs.
    """
    options = (*["--shared-settings", shared] * bool(shared), *options)
    with (
        mock.patch.object(executors, "FORKING", "fork"),
        mock.patch.object(noise, "STANDARD_NOISE", STANDARD_NOISE if standard_noise else ()),
        mock.patch.object(figures, "draw", return_value=b"<svg/>"),  # It would take seconds.
        contextlib.redirect_stdout(io.StringIO()) as stdout,
        contextlib.redirect_stderr(io.StringIO()) as stderr,
    ):
        words = as_words(parse_flags(TINY) | parse_flags(list(map(str, flags or ()))))
        status = main([name, *map(str, options), *(() if flags is None else ["--", *words])])
    outcome = Outcome(status, stdout.getvalue(), stderr.getvalue())
    assert (status != 0) == bool(fails) and (fails or "") in outcome.stderr, outcome.stderr
    return outcome


def read_json(path):
    return json.loads(path.read_text(encoding="utf-8"))


def scores_in(out):
    runs = read_json(out / "report-test" / "results.json")["runs"]
    return [(run["system"], run["seed"], run["scores"], run["hypotheses"]) for run in runs]
