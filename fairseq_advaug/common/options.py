"""The one syntax of terms and augmentations: `name:option=value:option=value,name`."""

from collections.abc import Mapping
from dataclasses import Field, fields
from typing import Any, get_type_hints

from fairseq_advaug.common.flags import check_range
from fairseq_advaug.errors import UsageError

Entries = dict[str, dict[str, str]]  # Each name with its options, as they are written.
Schema = dict[str, tuple[type, Field[Any]]]  # By the option's name, with dashes.


def split_entries(text: str, flag: str, remedy: str = "") -> Entries:
    entries: Entries = {}
    for entry in text.split(","):
        name, *options = (part.strip() for part in entry.split(":"))
        if name in entries:
            raise UsageError(f"{flag} names '{name}' twice; name it once{remedy}")
        entries[name] = dict(each.partition("=")[::2] for each in options)
    return entries


def join_entries(entries: Entries) -> str:
    return ",".join(
        ":".join([name, *(f"{key}={value}" for key, value in options.items())])
        for name, options in entries.items()
    )


def schema_of(kind: type) -> Schema:
    hints = get_type_hints(kind)
    return {entry.name.replace("_", "-"): (hints[entry.name], entry) for entry in fields(kind)}


def read_options(flag: str, name: str, given: Mapping[str, str], schema: Schema) -> dict[str, Any]:
    """The checked values, by their names with underscores."""
    values = {}
    for key, text in given.items():
        if key not in schema:
            choices = f"choose from {', '.join(schema)}" if schema else "it has none"
            raise UsageError(f"{flag}: {name} has no option '{key}'; {choices}")
        kind, entry = schema[key]
        parse = {"true": True, "false": False}.__getitem__ if kind is bool else kind
        try:
            values[key.replace("-", "_")] = value = parse(text)
        except (KeyError, ValueError):
            wanted = {bool: "true or false", int: "a whole number"}.get(kind, "a number")
            raise UsageError(f"{flag}: {name}:{key}= takes {wanted}, not '{text}'") from None
        check_range(value, entry, f"{flag}: {name}:{key}")
    return values
