"""Items: the parts of a line that a translation must keep, and whether it has kept them."""

from collections import Counter
from collections.abc import Iterable
from typing import Literal, NamedTuple

import regex

from fairseq_advaug.text import numbers

ItemKind = Literal["address", "tag", "placeholder", "emoji", "number", "term"]

# A letter of a script that puts no spaces between words.
UNSPACED_LETTER = r"[\p{Han}\p{Hiragana}\p{Katakana}ー\p{Tibetan}\p{Line_Break=Complex_Context}]"
WORD = rf"(?={UNSPACED_LETTER})\X|(?:(?!{UNSPACED_LETTER})\w)+"  # There, each letter counts as one.
# Chinese and Japanese, with their punctuation. They put no space even beside an item.
IDEOGRAPHIC = r"[\p{Han}\p{Hiragana}\p{Katakana}\u3000-\u303f\uff00-\uffef]"
_IN_ADDRESS = rf'(?:(?!{IDEOGRAPHIC})[^\s<>"])'
_ENDS_ADDRESS = r"(?<![\p{Terminal_Punctuation}\p{Pe}\p{Pf}\p{Pi}'…])"
_HOST = r"[a-z0-9][a-z0-9.-]{0,250}"
ADDRESS = (
    rf"(?i:(?:(?:https?|ftp)://|www\.){_IN_ADDRESS}+{_ENDS_ADDRESS}"
    rf"|(?<![a-z0-9.+_-])(?:[a-z0-9.+_-]{{1,64}}+@{_HOST}\.[a-z]+"
    rf"|{_HOST}\.(?:(?:com|org|net|edu|gov|info)\b|[a-z]{{2}}(?=/))"
    rf"(?:/{_IN_ADDRESS}*{_ENDS_ADDRESS})?))"
)
# A web address may end in a bracket that it has opened, or in a placeholder.
_BRACKETED_ADDRESS = rf"(?i:https?://|www\.)(?:(?![({{]){_IN_ADDRESS})*+(?:\([\w,.%-]*\)|\{{\w*\}})"
_IN_NAME = r"[\p{Latin}\p{M}\d.+_-]"
_OTHER_ADDRESS = (
    rf"(?<!{_IN_NAME})(?:{_IN_NAME}{{1,64}}+@{_IN_NAME}{{1,250}}\.[A-Za-z]+"  # With accents.
    r"|(?<!@)@[A-Za-z]\w+|[a-z][a-z0-9.-]{2,60}\.[a-z]{2}(?![\w/]|\.\w))"  # @name and name.cz
)
_ATTRIBUTE = r"""\s+[\w:-]+(?:=(?:"[^"<]*"|'[^'<]*'|[^\s<>"']+))?"""
TAG = rf"</?[A-Za-z0-9][\w:.-]*+(?:(?=\s[^<>]*=)(?:{_ATTRIBUTE})++)?\s?/?>"
# Markdown's bold, and a subtitle's {\an8}.
_OTHER_TAG = (
    r"(?<![\w*])\*\*(?=\w[^*]{0,300}\*\*)|(?<=\*\*\w[^*]{0,300})\*\*(?![\w*])"
    r"|\{\\\w[^{}]{0,99}\}"
)
_PLACEHOLDER = (
    r"\$?\{\{ ?[\w.|-]+ ?\}\}|[$%#]?\{[\w.\[\]]*+(?:[!:,][^{}\s]{0,20})?\}"  # {name}, {{ name }}
    r"|(?<!\d)%(?:\d+\$|\(\w+\))?[-+#]?\d*(?:\.\d+)?(?:l{0,2}[diux]|[sfg@])(?![a-z])"  # printf
    r"|%[A-Z_]{2,}%|\$[A-Z_]{2,}\b|\\[nt]"
    r"|(?<![\w`])`[^`\s]++`(?![\w`])"  # Markdown's code.
    r"|&(?!apos;|quot;)(?:[a-z]{2,8}|#\d+);"  # Text that Moses has escaped is full of those two.
)
EMOJI = r"(?=[\p{Extended_Pictographic}\p{Regional_Indicator}]|[#*\d]\ufe0f?\u20e3)\X"
# After two small letters, a lone digit is a tone or a letter in many spellings.
_NUMBER = rf"(?<!\d)(?!(?<=(?:\p{{Ll}}\p{{M}}*){{2}})\d(?![.,]?\d))(?:{numbers.PATTERN})"

_ITEM = regex.compile(
    rf"(?P<tag>{TAG}|{_OTHER_TAG})"
    rf"|(?P<address>{_BRACKETED_ADDRESS}(?![\w/#?])|{ADDRESS}|{_OTHER_ADDRESS})"
    rf"|(?P<placeholder>{_PLACEHOLDER})|(?P<emoji>{EMOJI})|(?P<number>{_NUMBER})"
)
_KINDS: tuple[ItemKind, ...] = ("number", "address", "tag", "placeholder", "emoji")
# Most lines have none of these, and it is quick to tell.
_HINT = regex.compile(
    r"[\p{N}@/<{%$&*`\\\u20e3\p{Extended_Pictographic}\p{Regional_Indicator}]|\.\w"
)


class Item(NamedTuple):
    kind: ItemKind
    text: str
    start: int
    end: int

    @property
    def is_markup(self) -> bool:
        """Whether the sentence is whole without it."""
        return self.kind in ("tag", "emoji") or self.text.startswith(("\\", "&nbsp;"))

    @property
    def keys(self) -> list[str]:
        """What a translation must have, for the item to have arrived."""
        return numbers.values(self.text) if self.kind == "number" else [self.text]


def find_items(line: str) -> list[Item]:
    if not _HINT.search(line):
        return []
    return [
        Item(next(kind for kind in _KINDS if match[kind]), match[0], *match.span())
        for match in _ITEM.finditer(line)
    ]


def places_inside(items: Iterable[Item]) -> set[int]:
    """Where a cut would break one."""
    return {place for item in items for place in range(item.start + 1, item.end)}


def lost_items(source: str, translation: str, ignore_case: bool = False) -> list[Item]:
    """The source's items that the translation lacks."""
    return missing(find_items(source), find_items(translation), ignore_case)


def missing(wanted: Iterable[Item], found: Iterable[Item], ignore_case: bool = False) -> list[Item]:
    """Each item that was found stands for one that is wanted, and no more."""

    def keys_of(item: Item) -> list[str]:
        return [key.lower() for key in item.keys] if ignore_case else item.keys

    needs = [(item, Counter(keys_of(item))) for item in wanted]
    needed = Counter(key for _, keys in needs for key in keys.elements())
    offered = Counter[str]()
    for item in found:
        for key in keys_of(item):
            is_wanted = offered[key] < needed[key]
            offered.update([key] if is_wanted else _other_readings(item, key))
    lost = []
    for item, keys in needs:
        if keys <= offered:
            offered.subtract(keys)
        else:
            lost.append(item)
    return lost


def _other_readings(item: Item, key: str) -> list[str]:
    """`12 100` may be two numbers, and `25%` may translate `25 per cent`."""
    if item.kind != "number":
        return []
    if len(parts := find_items(" ; ".join(item.text.split()))) > 1:
        return [key for part in parts for key in part.keys]
    return [key.rstrip("%")]
