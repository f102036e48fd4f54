"""Reads a dictionary of fairseq's, without the seconds that importing fairseq takes."""

import re
from pathlib import Path

from fairseq_advaug.errors import UsageError

SPECIALS = ("<s>", "<pad>", "</s>", "<unk>")  # Every dictionary starts with them, and lists none.
_ENTRY = re.compile(r"(.*) (-?\d+)( #fairseq:overwrite)?")


def read_dictionary(folder: Path, lang: str) -> dict[str, int]:
    """How often the training text has each piece, in the dictionary's order."""
    path, counts = folder / f"dict.{lang}.txt", dict.fromkeys(SPECIALS, 0)
    with path.open(encoding="utf-8") as lines:
        try:
            for line in lines:
                entry = _ENTRY.fullmatch(line.rstrip())
                if not entry or (entry[1] in counts and not entry[3]):
                    raise ValueError(line)
                counts[entry[1]] = int(entry[2])
        except ValueError:
            raise UsageError(f"{path} is no dictionary of fairseq's; restore the file") from None
    return counts
