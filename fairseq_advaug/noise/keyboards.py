"""Which keys lie side by side, and the files that list such neighbours or misspellings."""

from pathlib import Path

from fairseq_advaug.common.lines import read_lines
from fairseq_advaug.errors import UsageError
from fairseq_advaug.noise.edits import Table
from fairseq_advaug.text.languages import language_code

KEYBOARDS = {
    "qwerty": ("qwertyuiop", "asdfghjkl", "zxcvbnm"),
    "qwertz": ("qwertzuiopü", "asdfghjklöä", "yxcvbnm"),
    "azerty": ("azertyuiop", "qsdfghjklmù", "wxcvbn"),
    "hebrew": ("  קראטוןםפ", "שדגכעיחלךף", "זסבהנמצתץ"),
    "russian": ("йцукенгшщзхъ", "фывапролджэ", "ячсмитьбю"),
}
OF_LANGUAGES = {"de": "qwertz", "fr": "azerty", "he": "hebrew", "ru": "russian"}


def usual_keyboard(lang: str) -> str:
    return OF_LANGUAGES.get(language_code(lang), "qwerty")


def read_table(path: Path) -> Table:
    """Each line is a word or a key, then what may take its place."""
    table: dict[str, list[str]] = {}
    for number, line in enumerate(read_lines(path), 1):
        if len(entries := line.split()) == 1:
            raise UsageError(
                f"{path}, line {number}: one entry only; write a word, then its replacements, "
                "with spaces between them"
            )
        if entries:
            table.setdefault(entries[0].lower(), []).extend(entries[1:])
    if not table:
        raise UsageError(f"{path} is empty; write a word and its replacements on each line")
    return table


def keyboard(name: str) -> Table:
    """The neighbours of each key, for a built-in layout or from a file."""
    if name not in KEYBOARDS:
        if not Path(name).is_file():
            raise UsageError(f"--keyboard '{name}' is no file, nor one of {', '.join(KEYBOARDS)}")
        return read_table(Path(name))
    keys = {
        (row, column): key
        for row, letters in enumerate(KEYBOARDS[name])
        for column, key in enumerate(letters)
        if key != " "
    }
    around = ((0, -1), (0, 1), (-1, 0), (-1, 1), (1, -1), (1, 0))  # The rows are staggered.
    return {
        key: [keys[row + i, column + j] for i, j in around if (row + i, column + j) in keys]
        for (row, column), key in keys.items()
    }
