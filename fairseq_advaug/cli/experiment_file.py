"""An experiment as YAML. Each key is an option, so the command's own parser reads the values."""

import argparse
import json
import logging
import shlex
from dataclasses import asdict
from pathlib import Path
from typing import Any, NoReturn

import yaml

from fairseq_advaug.common.lines import text_lines
from fairseq_advaug.common.outputs import LEDGER_NAME, OutputFile, enter_in_ledger, is_written_by
from fairseq_advaug.errors import UsageError
from fairseq_advaug.experiments.experiment import Experiment

logger = logging.getLogger(__name__)

FILE_NAME = "experiment.yaml"
_OTHER_NAME = "experiment.filled.yaml"  # If a file of the user's, or an edited one, has that name.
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


def _actions(parser: argparse.ArgumentParser) -> dict[str, argparse.Action]:
    """By their keys in a file."""
    actions = {
        next(x[2:] for x in each.option_strings if x[1] == "-"): each for each in parser._actions
    }
    return {key: action for key, action in actions.items() if key not in _NOT_IN_A_FILE}


def options_in_file(path: Path, parser: argparse.ArgumentParser) -> argparse.Namespace:
    def refuse(message: str) -> NoReturn:
        raise UsageError(f"{path}: {message}")

    actions, words, flags = _actions(parser), [], {}
    for key, value in _load(path).items():
        if key not in (*actions, *_FLAG_LISTS):
            refuse(f"`{key}` is no option of an experiment; see --help")
        if value in ("", "null", "~", []):
            continue
        items = [value] if isinstance(value, str) else value
        rows = items if key == "test" else [items]
        if not all(isinstance(row, list) and all(isinstance(x, str) for x in row) for row in rows):
            rows_shape = "a list of lists [NAME, SOURCE, REFERENCE]"
            refuse(f"`{key}` takes {rows_shape if key == 'test' else 'a value or a list'}")
        if key in _FLAG_LISTS:
            try:
                flags[key.replace("-", "_")] = shlex.split(value) if value != items else items
            except ValueError as error:
                refuse(f"`{key}`: {error}; end each quotation that you begin")
        elif actions[key].nargs == 0:
            if str(value).lower() not in ("true", "false"):
                refuse(f"`{key}` takes true or false")
            if value.lower() == "true" or key == "header":
                words.append(f"--{key}" if value.lower() == "true" else "--no-header")
        elif actions[key].nargs is None:
            is_repeatable = key in ("validpref", "testpref")  # A path may hold a comma.
            words += [f"--{key}={each}" for each in (items if is_repeatable else [",".join(items)])]
        else:
            words += [word for row in rows for word in (f"--{key}", *row)]
    parser.error = refuse  # type: ignore[method-assign]
    return argparse.Namespace(**vars(parser.parse_args(words)) | flags)


def _has_our_header(path: Path) -> bool:
    return path.is_file() and path.read_bytes().startswith(_HEADER.encode())


def own_folder(path: Path, named: Path | None) -> dict[str, Path]:
    """The file that a run wrote belongs to its folder, also once that has been copied or moved."""
    folder = path.parent
    is_in_its_folder = path.name in (FILE_NAME, _OTHER_NAME) and (folder / "stages").is_dir()
    is_moved = named is not None and folder.resolve() != named.resolve()
    if not (is_moved and is_in_its_folder and _has_our_header(path)):
        return {}
    logger.warning(f"note: working in {folder}, where {path.name} lies; --out names another folder")
    return {"out": folder}


def write_down(parser: argparse.ArgumentParser, experiment: Experiment) -> None:
    """With every option of the command. Those that are unset, or left to the machine, are null."""
    # No option turns --validate-only off, so it is not handed on.
    values: dict[str, Any] = asdict(experiment) | experiment.prepare | {"validate_only": False}
    content = {key: values.get(action.dest) for key, action in _actions(parser).items()}
    content |= {key: shlex.join(values[key.replace("-", "_")]) for key in _FLAG_LISTS}
    plain = json.loads(json.dumps(content, default=str))  # Without paths and tuples.
    text = yaml.safe_dump(plain, sort_keys=False, allow_unicode=True, width=1000)
    path = experiment.out / FILE_NAME
    if not (experiment.out / LEDGER_NAME).exists():  # The folder is older than the ledgers.
        for each in filter(_has_our_header, (path, path.with_name(_OTHER_NAME))):
            enter_in_ledger(each, "compare")
    if path.exists() and not is_written_by(path, "compare"):
        path = path.with_name(_OTHER_NAME)
    OutputFile(path, "compare", flag="--out").write((_HEADER + text).encode())
