"""When two numbers are the same, though languages write them with other marks and numerals."""

import unicodedata
from typing import NamedTuple

import regex

_SPACES = " \u00a0\u202f\u2009"
_GROUPED = (
    rf"(?![0٠۰])\d{{1,3}}(?P<group>[.,'’٬{_SPACES}])\d{{3}}(?:(?P=group)\d{{3}})*+(?!\d)"
    r"|[1-9]\d?(?P<group>,)(?:\d\d,)++\d{3}(?!\d)"  # India's 1,00,000
)
_PERCENT = "%‰٪％"
_MINUS = "-−–"
_SIGN = rf"(?<![^\s(\[:=<>~≈\"„“«])[{_MINUS}+±]"
# One number with its sign and its unit, or a time, a date or a range.
PATTERN = (
    rf"(?:{_SIGN})?(?:\p{{Sc}}|(?<!\S)[%.])?"
    rf"(?:(?:{_GROUPED})(?:[.,٫]\d+)*+|\d++(?:[.,٫]\d+)*+)(?:[:/–-]\d++(?:[.,٫]\d+)*+)*+"
    rf"(?:[{_SPACES}]?(?:[{_PERCENT}](?![\w(])|\p{{Sc}}(?![\w{{]))|[{_PERCENT}](?=\P{{ASCII}}))?"
)

_GROUPS = regex.compile(rf"(?<![\d.,٫])(?:{_GROUPED})(?!(?P=group)\d)")
_DIGITS = regex.compile(r"\.?\d(?:.*\d)?")
_QUANTITY = regex.compile(rf"(?P<whole>{_GROUPED}|\d+)(?:(?P<decimal>[.,٫])(?P<fraction>\d+))?")
_SAME_MARKS = str.maketrans(",٫:–", "...-")


def values(number: str) -> list[str]:
    """What must arrive of a match of PATTERN: `-1299.50`, `25%`, or both ends of a range."""
    digits = _GROUPS.sub(lambda m: m[0].replace(m["group"], ""), _DIGITS.search(number)[0])
    plain = "".join(str(unicodedata.digit(each, each)) for each in digits).translate(_SAME_MARKS)
    found = plain.split("-") if plain.count("-") == 1 else [plain]
    found[0] = "-" * (number[0] in _MINUS) + "0" * found[0].startswith(".") + found[0]
    found[-1] += "‰" if "‰" in number else "%" * any(each in number for each in _PERCENT)
    return found


class Separators(NamedTuple):
    """How a language writes 1,299.50."""

    group: str
    decimal: str


def separators_in(number: str) -> Separators | None:
    """None for a number that does not show them, as 12 and 1,299 do not."""
    quantity = _QUANTITY.fullmatch(_DIGITS.search(number)[0])
    if not quantity or not quantity["decimal"] or quantity["decimal"] == quantity["group"]:
        return None
    return Separators(quantity["group"] or "", quantity["decimal"])


def rewritten(number: str, source: Separators, target: Separators) -> str:
    """With the target's separators. One that lacks the source's, as a date does, stays."""
    digits = _DIGITS.search(number)
    quantity = _QUANTITY.fullmatch(digits[0])
    if not quantity or quantity["decimal"] not in (None, source.decimal):
        return number
    whole, group = quantity["whole"], quantity["group"]
    if group == source.decimal and not quantity["decimal"] and whole.count(group) == 1:
        whole = whole.replace(group, target.decimal)
    elif group and (group == source.group or (group.isspace() and source.group.isspace())):
        whole = whole.replace(group, target.group)
    elif group:
        return number
    fraction = target.decimal + quantity["fraction"] if quantity["decimal"] else ""
    return number[: digits.start()] + whole + fraction + number[digits.end() :]
