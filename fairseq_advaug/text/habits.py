"""What a model's training text was like, as far as translating must know.

A bundle stores this, so nothing here may come from fewer than _LEAST_PAIRS different pairs.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import regex

from fairseq_advaug.text import numbers
from fairseq_advaug.text.cells import INVISIBLE
from fairseq_advaug.text.items import find_items, missing
from fairseq_advaug.text.sentences import split_sentences

_LEAST_PAIRS = 3
_LEAST_SHARE_OF_LINES = 0.005  # With an invisible character. In fewer, it has strayed in.
_LEAST_SHARE_OF_PIECES = 0.0003  # About the same, where only a dictionary is left to tell.
_COMMON_SHARE = 0.25  # Of the lines. A model has learnt to translate what so many have.
_MOST_WORDS_A_NUMBER = 4
_JOINERS = "\u200c\u200d"  # Part of the spelling of Persian and of India's languages.
# Of a pretrained model whose bundle does not say. T5 needs 3 pieces of Yoruba for one of English.
_WIDE_LENGTH_RATIO = 4.0
_WORD = regex.compile(r"\w+")


@dataclass(frozen=True)
class Habits:
    length_ratio: float = 1.0  # The targets' pieces for each piece of the sources.
    sentences: int = 1  # Lines with up to so many were common.
    invisibles: str = ""  # Those that belong to the source's spelling.
    spellings: Mapping[str, str] = field(default_factory=dict)  # Of numbers, by the targets.
    # Of the source and of the target. Each is empty if the text does not show it.
    group_marks: Sequence[str] = ("", "")
    decimal_marks: Sequence[str] = ("", "")

    def __post_init__(self) -> None:
        texts = [self.invisibles, *self.spellings.values(), *self.group_marks, *self.decimal_marks]
        is_sound = all(isinstance(text, str) for text in texts) and self.sentences >= 1
        if not (is_sound and 0 < self.length_ratio < 1000):
            raise ValueError(self)

    def spells_out(self, number: str, translation: str) -> bool:
        spelling = self.spellings.get(number)
        return spelling is not None and spelling in _phrases(translation)


def habits_of_pairs(pairs: Iterable[tuple[str, str]], lang: str, length_ratio: float) -> Habits:
    """`lang` is the source's short code."""
    distinct = list(dict(pairs).items())

    def is_in_enough(count: int, share: float) -> bool:
        return count >= max(share * len(distinct), _LEAST_PAIRS)

    counts = [len(split_sentences(source, lang)) for source, _ in distinct]
    sentences = 1
    while is_in_enough(sum(count > sentences for count in counts), _COMMON_SHARE):
        sentences += 1
    seen = Counter(x for source, _ in distinct for x in set(INVISIBLE.findall(source)))
    invisibles = sorted(x for x in seen if is_in_enough(seen[x], _LEAST_SHARE_OF_LINES))
    marks = [_usual_separators(pair[side] for pair in distinct) for side in (0, 1)]
    groups, decimals = zip(*marks, strict=True)
    spellings = _spellings(distinct)
    return Habits(length_ratio, sentences, "".join(invisibles), spellings, groups, decimals)


def habits_of_dictionaries(source: Mapping[str, int], target: Mapping[str, int]) -> Habits:
    """A guess from the counts of the pieces, for a model whose training text is gone."""
    total, seen = sum(source.values()), Counter[str]()
    for piece, count in source.items():
        if not piece.isascii():
            seen.update(dict.fromkeys(INVISIBLE.findall(piece), count))
    invisibles = sorted(x for x in seen if seen[x] >= max(_LEAST_SHARE_OF_PIECES * total, 2))
    ratio = sum(target.values()) / total if total > 0 else 1
    return Habits(min(max(ratio, 0.1), 10), invisibles="".join(invisibles))


def habits_of_unknown_pretraining() -> Habits:
    return Habits(_WIDE_LENGTH_RATIO, invisibles=_JOINERS)


def _usual_separators(lines: Iterable[str]) -> numbers.Separators:
    found = [
        {numbers.separators_in(item.text) for item in find_items(line) if item.kind == "number"}
        for line in set(lines)
    ]

    def usual(which: int) -> str:
        counts = Counter(mark for line in found for mark in {x[which] for x in line} if mark)
        least = max(counts.total() * 2 / 3, _LEAST_PAIRS)
        return next((mark for mark, count in counts.items() if count >= least), "")

    return numbers.Separators(usual(0), usual(1))


def _words(text: str) -> list[str]:
    return _WORD.findall(text.lower())


def _phrases(text: str) -> set[str]:
    words = _words(text)
    return {
        " ".join(words[start : start + length])
        for length in range(1, _MOST_WORDS_A_NUMBER + 1)
        for start in range(len(words))
    }


def _spellings(pairs: Sequence[tuple[str, str]]) -> dict[str, str]:
    """For a number, the phrase that most of the targets have which lack it, and few others.

    A wrong one would let the number be lost, so in doubt there is none.
    """
    with_numbers, lacking = set[str](), defaultdict[str, set[str]](set)
    for source, target in pairs:
        if wanted := [item for item in find_items(source) if item.kind == "number"]:
            with_numbers.add(target)
            found = [item for item in find_items(target) if item.kind == "number"]
            is_converted = missing(found, wanted)  # As from inches to centimetres.
            for item in missing(wanted, found):
                if item.text.isdecimal() and not is_converted:
                    lacking[item.keys[0]].add(target)
    often = {number: own for number, own in lacking.items() if len(own) >= _LEAST_PAIRS}
    if not often:
        return {}
    everywhere = Counter(word for _, target in pairs for word in set(_words(target)))
    beside_numbers = Counter(word for target in with_numbers for word in set(_words(target)))

    def is_telling(word: str, count: int, of: int) -> bool:
        """Unlike `the`, and unlike `years`, which goes with other numbers too."""
        return count / of >= 4 * everywhere[word] / len(pairs) and 2 * count > beside_numbers[word]

    spellings = {}
    for number, targets in sorted(often.items()):
        likely = [
            (count, len(phrase), phrase)
            for phrase, count in Counter(x for target in targets for x in _phrases(target)).items()
            if count >= max(_LEAST_PAIRS, 0.6 * len(targets))
            and all(is_telling(word, count, len(targets)) for word in phrase.split())
        ]
        if likely:
            spellings[number] = max(likely)[-1]
    return spellings
