"""What follows from a language's name, such as `zh_CN` or `yor_Latn`, and from its script."""

import functools
from collections.abc import Iterable, Sequence
from itertools import islice

import iso639
import langcodes
import regex

from fairseq_advaug.errors import UsageError

# Scripts without spaces between words, by their ISO 15924 codes.
_IDEOGRAPHIC = ("Hani", "Hira", "Kana")
_UNSPACED_ALPHABETS = ("Thai", "Laoo", "Khmr", "Mymr", "Tibt", "Lana", "Java", "Bali", "Yiii")
# So many characters say about as much as one English word, in NTREX's Chinese, Thai and Khmer.
_IDEOGRAPHS_A_WORD = 1.7
_LETTERS_A_WORD = 5
_SAMPLE_LINES = 1000
# Codes for many languages, and those that are far more often meant as "source" and "target".
_NO_SINGLE_LANGUAGE = ("mul", "mis", "src", "tgt", "trg")


def _characters_of(*scripts: str) -> regex.Pattern:
    return regex.compile("[" + "".join(rf"\p{{Script={script}}}" for script in scripts) + "]")


IDEOGRAPH = _characters_of(*_IDEOGRAPHIC)
UNSPACED_LETTER = _characters_of(*_UNSPACED_ALPHABETS)
_UNSPACED = _characters_of(*_IDEOGRAPHIC, *_UNSPACED_ALPHABETS)
_HAN = _characters_of("Hani")
_LETTER = regex.compile(r"[\p{L}\p{M}]")


@functools.lru_cache(maxsize=1024)
def _language(name: str) -> langcodes.Language | None:
    """A code, a tag or an English name. None for any other name that a user gives a side."""
    if len(name) > 3 and iso639.is_language(name.title(), "name"):
        name = iso639.Lang(name.title()).pt3 or name
    try:
        language = langcodes.Language.get(name).prefer_macrolanguage()
    except ValueError:
        return None
    return language if language.language and langcodes.tag_is_valid(language.language) else None


def language_code(name: str) -> str:
    """The short code, such as `zh` for `zho`, `cmn` and `zh_CN`. An unknown name stays as it is."""
    language = _language(name)
    return language.language if language and language.language else name


def is_language(name: str) -> bool:
    return _language(name) is not None


@functools.lru_cache(maxsize=256)
def are_different(first: str, second: str) -> bool:
    """Whether they surely name two languages. A family, or a label such as `src`, names none."""
    codes = {language_code(name) for name in (first, second)}
    return len(codes) == 2 and all(
        code not in _NO_SINGLE_LANGUAGE and iso639.is_language(code, ("pt1", "pt3"))
        for code in codes
    )


def labels_for(name: str, labels: Sequence[str]) -> list[str]:
    """The labels of a file that best fit a language: `en` fits `en-GB`, and `en_US` does not."""
    wanted = _language(name)
    exact = [label for label in labels if label.casefold() == name.casefold()]
    if exact or wanted is None:
        return exact
    found = [(label, language) for label in labels if (language := _language(label))]
    return [label for label, language in found if language == wanted] or [
        label for label, language in found if _are_compatible(wanted, language)
    ]


def _are_compatible(first: langcodes.Language, second: langcodes.Language) -> bool:
    if first.language != second.language:
        return False
    if first.territory and second.territory and first.territory != second.territory:
        return False
    if all(each.script or each.territory for each in (first, second)):
        return first.maximize().script == second.maximize().script
    return True


def usual_script(name: str) -> str | None:
    language = _language(name)
    return language.maximize().script if language else None


def hides_words(lang: str) -> bool:
    """Whether only a dictionary could tell where the words of this language end."""
    return usual_script(lang) in _UNSPACED_ALPHABETS


def is_unspaced(name: str) -> bool:
    """Whether this language is usually written without spaces between its words."""
    return usual_script(name) in ("Hans", "Hant", "Jpan", *_UNSPACED_ALPHABETS)


def lacks_spaces(sample: Iterable[str]) -> bool:
    """Whether much of this text is in a script that puts no spaces between words."""
    text = " ".join(islice(sample, _SAMPLE_LINES))
    # A third is enough, since a Latin name takes more characters than a Chinese word.
    return 3 * len(_UNSPACED.findall(text)) > len(_LETTER.findall(text))


def length_in_words(words: Sequence[str]) -> int:
    """A run of characters from a script without spaces counts as the words that it stands for."""
    if not _UNSPACED.search("".join(words)):
        return sum(map(bool, words))
    estimates = (
        len(IDEOGRAPH.findall(word)) / _IDEOGRAPHS_A_WORD
        + len(UNSPACED_LETTER.findall(word)) / _LETTERS_A_WORD
        for word in words
        if word
    )
    return sum(max(1, int(estimate)) for estimate in estimates)


def bleu_tokenizer(lang: str, sample: Iterable[str] = ()) -> str:
    """The name of sacreBLEU's tokeniser for a language, of whose text `sample` is some lines."""
    code, lines = language_code(lang), list(islice(sample, _SAMPLE_LINES))
    if usual := {"zh": "zh", "ja": "ja-mecab", "ko": "ko-mecab"}.get(code):
        return usual
    if not any(lines):
        script = usual_script(lang)
        if script in ("Hans", "Hant"):
            return "zh"
        return "char" if script in _UNSPACED_ALPHABETS else "13a"
    if not lacks_spaces(lines):
        return "13a"
    text = " ".join(lines)
    # The tokeniser for Chinese splits no other script, not even Japanese kana.
    return "zh" if len(_HAN.findall(text)) > 0.9 * len(_UNSPACED.findall(text)) else "char"


def require_bleu_tokenizer(lang: str) -> None:
    """Japanese and Korean need MeCab, which sacreBLEU installs only on request."""
    from sacrebleu import BLEU

    try:
        BLEU(tokenize=bleu_tokenizer(lang))
    except RuntimeError:
        raise UsageError(
            f"BLEU for '{lang}' needs MeCab, which is not installed; "
            f"run `pip install 'sacrebleu[{language_code(lang)}]'`"
        ) from None
