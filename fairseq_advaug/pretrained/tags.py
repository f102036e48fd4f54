"""Finds each language's tag in a tokeniser, or names a new one."""

import logging
import re
from dataclasses import dataclass
from typing import Any

from fairseq_advaug.errors import UsageError
from fairseq_advaug.text.languages import are_different, labels_for

logger = logging.getLogger(__name__)

_MOST_EXAMPLES = 6


@dataclass(frozen=True)
class _Form:
    """How a kind of model spells its tags."""

    language: str  # A pattern.
    token: str = "{}"
    in_prefix: bool = False  # Only the target has a tag, which is written before the source.
    is_closed: bool = False  # The tokeniser's code lists the languages, so none can be added.
    has_idle_regions: bool = False  # Such as en_XX and ar_AR, which say nothing of the language.

    def languages(self, tokens: list[str]) -> list[str]:
        pattern = re.compile(self.token.format(f"({self.language})"))
        return [match[1] for token in tokens if (match := pattern.fullmatch(token))]


_FORMS = {
    "NllbTokenizer": _Form(r"\w+_[A-Z][a-z]{3}"),
    "M2M100Tokenizer": _Form(r"[a-z]{2,3}", "__{}__", is_closed=True),
    "MBartTokenizer": _Form(r"\w+_[A-Z]{2}", has_idle_regions=True),
    "MBart50Tokenizer": _Form(r"\w+_[A-Z]{2}", has_idle_regions=True),
    "MarianTokenizer": _Form(r"\w+", ">>{}<<", in_prefix=True),
}
_MADLAD = _Form(r"[a-z][\w-]+", "<2{}>", in_prefix=True)


@dataclass(frozen=True)
class Tag:
    language: str  # As the tokeniser names it.
    token: str
    in_prefix: bool
    related: str | None = None  # For a new tag, the token that it starts from.


class LanguageTags:
    def __init__(self, tokenizer: Any, name: str) -> None:
        self._name, self._form = name, _FORMS.get(type(tokenizer).__name__, _MADLAD)
        # A tag without brackets looks like a word, so only a special token counts as one.
        tokens = tokenizer.get_vocab() if self._form.in_prefix else tokenizer.all_special_tokens
        if self._form.is_closed:
            tokens = tokenizer.lang_token_to_id
        self._languages = sorted(self._form.languages(list(tokens)))
        # A Marian model says what it was trained on, as in `en`, or `ROMANCE` for a family.
        self._trained_for = {x: getattr(tokenizer, f"{x}_lang", None) for x in ("source", "target")}

    @property
    def tokens(self) -> list[str]:
        return [self._form.token.format(each) for each in self._languages]

    def choose(self, side: str, lang: str, related: str | None, prefix: str = "") -> Tag | None:
        """None if this side has no tag, or if the user's `prefix` holds it already."""
        flag, form = f"--{side}-related", self._form
        is_written = form.in_prefix and any(token in prefix for token in self.tokens)
        if not self._languages or (form.in_prefix and side == "source") or is_written:
            self._check_untagged(
                side, lang, related, None if is_written else self._trained_for[side]
            )
            return None
        if own := self._find(lang, f"-{side[0]}"):
            if related:
                raise UsageError(f"{self._name} has {lang} already, as {own}; leave out {flag}")
            return Tag(own, form.token.format(own), form.in_prefix)
        start = self._find(related, flag) if related else None
        if start is None:
            examples = ", ".join(self._languages[:: -(-len(self._languages) // _MOST_EXAMPLES)])
            raise UsageError(
                f"{self._name} has no language '{related or lang}'; with {flag}, name the closest "
                f"of its {len(self._languages)}, such as {examples}, to start a new tag from"
            )
        if form.is_closed:
            logger.warning(
                f"warning: the tokeniser of {self._name} can take no further language, "
                f"so {lang} takes over the tag of {start}"
            )
            return Tag(start, form.token.format(start), form.in_prefix)
        new = re.sub(r"\W", "_", lang)
        if not re.fullmatch(form.language, new):
            new = f"{new}_{start.rpartition('_')[2]}" if "_" in start else new.lower()
        logger.info(f"{lang}: the new tag {form.token.format(new)} starts from that of {start}")
        return Tag(new, form.token.format(new), form.in_prefix, form.token.format(start))

    def _check_untagged(self, side: str, lang: str, related: str | None, own: str | None) -> None:
        flag = f"--{side}-related"
        if own and are_different(own, lang):
            if not related or are_different(own, related):
                raise UsageError(
                    f"{self._name} translates {' into '.join(map(str, self._trained_for.values()))}"
                    f", so {lang} is not its {side}; name a model for your pair, or give {flag} "
                    f"{own} to teach it {lang} in the place of {own}"
                )
        elif related:
            raise UsageError(f"{self._name} takes no tag for the {side}; leave out {flag}")

    def _find(self, lang: str, flag: str) -> str | None:
        plain = {
            each.rpartition("_")[0] if self._form.has_idle_regions else each: each
            for each in self._languages
        }
        if exact := (lang if lang in self._languages else plain.get(lang)):
            return exact
        found = [plain[each] for each in labels_for(lang, list(plain))]
        if len(found) > 1:
            raise UsageError(
                f"{self._name} has several tags for '{lang}'; give {flag} as one of "
                f"{', '.join(found)}"
            )
        return found[0] if found else None
