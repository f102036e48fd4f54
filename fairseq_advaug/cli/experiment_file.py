"""An experiment as YAML. Each key is an option, so the command's own parser reads the values."""

import argparse
import shlex
from dataclasses import asdict
from pathlib import Path
from typing import Any, NoReturn

import yaml

from fairseq_advaug.common.files import write_whole
from fairseq_advaug.common.lines import text_lines
from fairseq_advaug.errors import UsageError
from fairseq_advaug.experiments.experiment import Experiment

FILE_NAME = "experiment.yaml"
_HEADER = (
    "# Each run of fairseq-advaug rewrites this file. Give it, or an edited copy, as --config.\n"
)
_FLAG_LISTS = ("flags", "default-flags")
_NOT_IN_A_FILE = ("config", "dry-run", "check-options", "help")


def _load(path: Path) -> dict[str, Any]:
    with path.open("rb") as stream:
        text = "".join(text_lines(stream, str(path)))
    try:
        # Every value stays text: YAML's own types would make false of Norwegian, `no`.
        node, content = yaml.compose(text, yaml.BaseLoader), yaml.load(text, yaml.BaseLoader)
    except yaml.YAMLError as error:
        raise UsageError(f"{path} is no valid YAML: {' '.join(str(error).split())}") from None
    if node is None or not isinstance(content, dict):
        raise UsageError(f"{path} must have lines such as `epochs: 40`, one for each option")
    keys = [key.value.replace("_", "-") for key, _ in node.value]
    for key in keys:
        if keys.count(key) > 1:
            raise UsageError(f"{path} has `{key}` twice; keep one")
    return dict(zip(keys, content.values(), strict=True))


def read_options(path: Path, parser: argparse.ArgumentParser) -> argparse.Namespace:
    def refuse(message: str) -> NoReturn:
        raise UsageError(f"{path}: {message}")

    actions = {action.option_strings[-1][2:]: action for action in parser._actions}
    actions["header"] = actions.pop("no-header")
    words, flags = [], {}
    for key, value in _load(path).items():
        if key not in (*actions, *_FLAG_LISTS) or key in _NOT_IN_A_FILE:
            refuse(f"`{key}` is no option of an experiment; see --help")
        items = [value] if isinstance(value, str) else value
        rows = items if key == "test" else [items]
        if not all(isinstance(row, list) and all(isinstance(x, str) for x in row) for row in rows):
            shape = (
                "a list of lists [NAME, SOURCE, REFERENCE]"
                if key == "test"
                else "a value or a list"
            )
            refuse(f"`{key}` takes {shape}")
        if value in ("", "null", "~", []):
            continue
        if key in _FLAG_LISTS:
            try:
                flags[key.replace("-", "_")] = shlex.split(value) if value != items else items
            except ValueError as error:
                refuse(f"`{key}`: {error}; end each quotation that you begin")
        elif actions[key].nargs == 0:
            if str(value).lower() not in ("true", "false"):
                refuse(f"`{key}` takes true or false")
            words += (
                [f"--{key}"] if value.lower() == "true" else ["--no-header"] * (key == "header")
            )
        elif actions[key].nargs is None:
            words.append(f"--{key}={','.join(items)}")
        else:
            words += [word for row in rows for word in (f"--{key}", *row)]
    parser.error = refuse  # type: ignore[method-assign]
    return argparse.Namespace(**vars(parser.parse_args(words)) | flags)


def write_back(experiment: Experiment, parser: argparse.ArgumentParser) -> None:
    """With every option of the command. Those that are unset, or left to the machine, are null."""
    values = asdict(experiment) | experiment.prepare
    names = [action.dest for action in parser._actions] + ["flags"]
    content: dict[str, Any] = {name.replace("_", "-"): values.get(name) for name in names}
    content = {
        key: shlex.join(value)
        if key in _FLAG_LISTS
        else str(value)
        if isinstance(value, Path)
        else value
        for key, value in content.items()
        if key not in _NOT_IN_A_FILE
    }
    path = experiment.out / FILE_NAME
    if path.exists() and not path.read_bytes().startswith(_HEADER.encode()):
        path = path.with_suffix(".filled.yaml")  # The user's own file has that name.
    text = yaml.safe_dump(content, sort_keys=False, allow_unicode=True, width=1000)
    write_whole(path, (_HEADER + text).encode())
