"""Which of a file's columns, keys or language tags hold the source and the target."""

import functools
import re
from collections.abc import Sequence

import langcodes

from fairseq_advaug.text.languages import labels_for

_SIDES = (("source", "src"), ("target", "tgt", "trg"))
# What stands beside a language's name in labels such as `sentence_en` and `Yoruba text`.
_FILLERS = ("text", "sentence", "sentences", "segment", "translation")
_OTHER_TITLES = ("id", "original", "input", "output", "reference", "column", "col")
_LONGEST_LABEL = 40
# "Text", "sentence", "source", "target" and "translation", in languages that glosses are often in.
_TITLE_WORD = re.compile(
    r"te[kx]s?t[eo]?s?|sentences?|(ph|f)rases?|oraci[oó]n(es)?|satz|kalimat|текст|предложение"
    r"|source|origin(al|ale|e)|orige[nm]|fuente|fonte|(quell|ausgangs)\w*|оригинал|исходный"
    r"|target|cible|destino|ziel(text|satz|sprache)?|translat(ion|ed)|tradu[cçiz]\w+|übersetzung"
    r"|terjemahan|перевод|原文|译文|譯文|訳文"
)


def _words(label: str) -> list[str]:
    return re.findall(r"[^\W_]+", label.casefold()) if len(label) <= _LONGEST_LABEL else []


def _without(label: str, fillers: Sequence[str]) -> str:
    return "-".join(word for word in _words(label) if word not in fillers)


def language_in(label: str) -> str:
    """The name in a label such as `text_en` or `English (US)`, but not in the words `de nada`."""
    name = _without(label.partition(" (")[0], (*_FILLERS, *_SIDES[0], *_SIDES[1]))
    return name if "-" not in name or langcodes.tag_is_valid(name) else ""


def is_usual_title(label: str) -> bool:
    """Whether it is one such as `Source text` or `Column 1`, which names no language."""
    words = [word.rstrip("0123456789") for word in _words(label)]
    return any(words) and set(words) <= {"", *_FILLERS, *_OTHER_TITLES, *_SIDES[0], *_SIDES[1]}


def is_title_in_any_language(line: str, langs: tuple[str, str]) -> bool:
    """Whether it is one such as `Texto original`, or the name of one of the two languages."""
    words = _words(line)
    if not 0 < len(words) <= 4 or line.endswith((".", "!", "?")):
        return False
    names = [language_in(line)]
    return any(map(_TITLE_WORD.fullmatch, words)) or any(labels_for(x, names) for x in langs)


def _named(name: str, labels: Sequence[str]) -> list[int]:
    wanted = name.strip().casefold()
    return [index for index, label in enumerate(labels) if label.strip().casefold() == wanted]


def _of_language(lang: str, labels: Sequence[str]) -> list[int]:
    names = [language_in(label) for label in labels]
    fitting = labels_for(lang, names)
    return _named(lang, labels) or [index for index, name in enumerate(names) if name in fitting]


@functools.lru_cache(maxsize=256)
def fitting_labels(
    labels: tuple[str, ...], langs: tuple[str, str], columns: tuple[str, ...] = ()
) -> tuple[list[int], list[int]]:
    """For each side, the indices of the labels that fit it. One each is an answer."""
    if columns:
        return _named(columns[0], labels), _named(columns[1], labels)
    source, target = (_of_language(lang, labels) for lang in langs)
    if not source and not target:
        names = [_without(label, _FILLERS) for label in labels]
        source, target = ([i for i, name in enumerate(names) if name in side] for side in _SIDES)
    # `en` fits both en-US and en-GB, but only one of them if the other side is `en-GB`.
    if len(target) == 1:
        source = [index for index in source if index not in target]
    if len(source) == 1:
        target = [index for index in target if index not in source]
    return source, target


@functools.lru_cache(maxsize=256)
def language_fields(labels: tuple[str, ...], source: int) -> list[int]:
    """The indices of labels such as `src_lang` and `tgt_lang`, if `source` names no language."""
    if not labels or _without(labels[source], _FILLERS) not in _SIDES[0]:
        return []
    names = ["".join(_words(label)) for label in labels]
    found = [
        index
        for side in _SIDES
        for index, name in enumerate(names)
        if re.fullmatch(f"({'|'.join(side)})lang(uage)?(code)?", name)
    ]
    return found if len(found) == 2 else []


def listed(labels: Sequence[str]) -> str:
    shown = [repr(label[:30]) for label in labels[:12]]
    return ", ".join([*shown, "..."] if len(labels) > len(shown) else shown) or "nothing"
