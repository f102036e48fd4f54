"""The grid's stored runs: one JSON file each, known by its method and its seed."""

import json
from pathlib import Path
from typing import Any

import systems

from fairseq_advaug.common.files import write_whole
from fairseq_advaug.runner.store import key_of

Row = dict[str, Any]
Job = tuple[str, int]  # A method and a seed.

# The first release stored neither: its text, and the options that its systems shared.
FIRST_RELEASE = {"corpus": "9d3145b6de4e3c19", "options": "c593585f5a9db229"}


def save(run: Row, results: Path) -> None:
    path = results / "runs" / f"{key_of(run['setting'])[:10]}-seed{run['seed']}.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    write_whole(path, f"{json.dumps(run, separators=(',', ':'))}\n".encode())


def load(results: Path) -> dict[Job, Row]:
    found = {}
    for path in sorted(results.glob("runs/*.json")):
        run = FIRST_RELEASE | json.loads(path.read_bytes())
        found[method_of(run["setting"]), run["seed"]] = run
    return found


def method_of(setting: str) -> str:
    """The first release wrote a setting as the flags of two stages, with ` then ` between them."""
    if not setting.startswith("--"):
        return setting
    words = setting.rpartition(" then ")[2].split()
    flags = dict(zip(words[::2], words[1::2], strict=True))  # The last value of each counts.
    terms, _, option = flags.pop("--advaug-terms", "clean").partition(":")
    names = terms.replace("aut,adv", "advaug").split(",")[1:]
    method = "+".join(names) or flags.pop("--augment", "baseline")
    method += f"@{names[-1]}.{option}" if option else ""
    method += f"{systems.COMMON}@dropout={flags.pop('--dropout', 0.1)}"
    usual = {"--lr": "3e-3", "--warmup-updates": "600", "--max-epoch": "40"}
    for flag, value in flags.items():
        if usual.get(flag) != value and not flag.endswith("-lm"):
            method += f"@{flag[2:].removeprefix('advaug-').replace('max-epoch', 'epochs')}={value}"
    return method
