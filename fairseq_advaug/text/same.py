"""The one notion of "the same sentence", for all that must keep training and testing apart."""

import unicodedata
from collections.abc import Iterable

import regex

# Unicode counts invisible variation selectors as marks, and two shapes of apostrophe as letters.
_IGNORED = regex.compile(r"[\P{L}&&\P{M}&&\P{N}]+|[\p{Default_Ignorable_Code_Point}ʼʻ]", regex.V1)


def sentence_key(sentence: str) -> str:
    """Its letters, marks and digits, without case. Two sentences with one key are the same.

    So punctuation and spacing do not count, and tone marks do. A line without letters or digits,
    such as `...`, is the same only as itself. A blank line has the empty key.
    """
    # Decomposed first, since a compatibility form may hide a capital, as № does.
    folded = unicodedata.normalize("NFKD", sentence).casefold()
    # Folding turns the Turkish İ into an i with a second dot.
    return _IGNORED.sub("", folded).replace("i\u0307", "i") or "".join(sentence.split())


class SentenceSet:
    """A set of sentences in any languages, which knows each by its key. It holds no blank one."""

    def __init__(self, sentences: Iterable[str] = ()) -> None:
        self.keys: set[str] = set()
        self.update(sentences)

    def update(self, sentences: Iterable[str]) -> None:
        self.keys.update(filter(None, map(sentence_key, sentences)))

    def __contains__(self, sentence: str) -> bool:
        return sentence_key(sentence) in self.keys

    def has_any(self, sentences: Iterable[str]) -> bool:
        """Whether it has one of these, such as either side of a pair."""
        return any(sentence in self for sentence in sentences)

    def has_most_of(self, sentences: Iterable[str]) -> bool:
        """Each counts once, since half the lines of any conversation may be `Yes` and `No`."""
        keys = SentenceSet(sentences).keys
        return 2 * len(keys & self.keys) > len(keys)
