"""When two numbers are the same, though languages write them with other marks and numerals."""

import contextlib
import unicodedata
from typing import NamedTuple

import regex

from fairseq_advaug.text.languages import IDEOGRAPH, language_code

_SPACES = " \u00a0\u202f\u2009"
_GROUPED = (
    rf"(?![0٠۰])\d{{1,3}}(?P<group>[.,'’٬{_SPACES}])\d{{3}}(?:(?P=group)\d{{3}})*+(?!\d)"
    r"|[1-9]\d?(?P<group>,)(?:\d\d,)++\d{3}(?!\d)"  # India's 1,00,000
)
_PERCENT = "%‰٪％"
_FRACTIONS = "¼-¾⅐-⅞"
_POWER = regex.compile("⁻?[⁰¹²³⁴-⁹]++")
_MINUS = "-−–"
# After a word it is a hyphen, unless that is of Chinese or Japanese, which leave no space.
_SIGN = rf"(?<![\p{{LC}}\p{{M}}\p{{N}}\p{{Pe}}%/-]|(?!{IDEOGRAPH.pattern})\p{{Lo}})[{_MINUS}+±]"
# One number with its sign and its unit, or a time, a date or a range.
PATTERN = (
    rf"(?:{_SIGN})?(?:\p{{Sc}}|(?<!\S)[%.])?"
    rf"(?:(?:{_GROUPED})(?:[.,٫]\d+)*+|\d++(?:[.,٫]\d+)*+)(?:[:/–-]\d++(?:[.,٫]\d+)*+)*+"
    rf"(?:{_POWER.pattern})?"
    rf"(?:[{_PERCENT}{_FRACTIONS}]|[{_SPACES}]?(?:[{_PERCENT}](?![\w(])|\p{{Sc}}(?![\w{{])))?"
    rf"|[{_FRACTIONS}]"
)

_GROUPS = regex.compile(rf"(?<![\d.,٫])(?:{_GROUPED})(?!(?P=group)\d)")
_DIGITS = regex.compile(rf"\.?[\d{_FRACTIONS}](?:.*[\d{_FRACTIONS}])?")
_QUANTITY = regex.compile(rf"(?P<whole>{_GROUPED}|\d+)(?:(?P<decimal>[.,٫])(?P<fraction>\d+))?")
_IP_ADDRESS = regex.compile(r"[12]\d\d(?:\.[0-2]\d\d){3}")
_SAME_MARKS = str.maketrans(",٫:–", "...-")


def values(number: str) -> list[str]:
    """What must arrive of a match of PATTERN: `-1299.50`, `25%`, or both ends of a range."""
    digits = _GROUPS.sub(lambda m: m[0].replace(m["group"], ""), _DIGITS.search(number)[0])
    plain = "".join(str(unicodedata.digit(each, each)) for each in digits).translate(_SAME_MARKS)
    found = plain.split("-") if plain.count("-") == 1 else [plain]
    found[0] = "-" * (number[0] in _MINUS) + "0" * found[0].startswith(".") + found[0]
    found[-1] += "".join(_POWER.findall(number))
    found[-1] += "‰" if "‰" in number else "%" * any(each in number for each in _PERCENT)
    return found


class Separators(NamedTuple):
    """How a language writes 1,299.50."""

    group: str
    decimal: str


def separators_in(number: str) -> Separators:
    """Each is empty if the number does not show it."""
    quantity = _QUANTITY.fullmatch(_DIGITS.search(number)[0]) or {"group": "", "decimal": ""}
    return Separators(quantity["group"] or "", quantity["decimal"] or "")


def separators_of(lang: str, seen: Separators) -> Separators | None:
    """Those `seen` in a language's text, completed from Unicode's CLDR, if it knows them."""
    from babel import Locale, UnknownLocaleError, numbers  # Most texts never need it.

    usual = Separators("", "")
    for name in (language_code(lang), lang.replace("-", "_")):
        with contextlib.suppress(ValueError, UnknownLocaleError):
            locale = Locale.parse(name)
            usual = Separators(numbers.get_group_symbol(locale), numbers.get_decimal_symbol(locale))
    group, decimal = seen.group or usual.group, seen.decimal or usual.decimal
    return Separators(group, decimal) if group and decimal and group != decimal else None


def rewritten(number: str, source: Separators, target: Separators) -> str:
    """With the target's separators. One that lacks the source's, as a date does, stays."""
    digits = _DIGITS.search(number)
    quantity = _QUANTITY.fullmatch(digits[0])
    if not (quantity and digits[0].isascii()) or quantity["decimal"] not in (None, source.decimal):
        return number
    whole, group = quantity["whole"], quantity["group"]
    if group == source.decimal and not quantity["decimal"] and whole.count(group) == 1:
        whole = whole.replace(group, target.decimal)
    elif group == source.group and not group.isspace() and not _IP_ADDRESS.fullmatch(number):
        whole = whole.replace(group, target.group)
    elif group and not group.isspace():  # Spaces mislead nobody, and may be a telephone number's.
        return number
    fraction = target.decimal + quantity["fraction"] if quantity["decimal"] else ""
    return number[: digits.start()] + whole + fraction + number[digits.end() :]
