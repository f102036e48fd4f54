"""Text without translations, as users have it: in paragraphs, with repeats and other languages."""

import contextlib
import hashlib
import itertools
import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import regex

from fairseq_advaug.common.lines import progress, read_lines
from fairseq_advaug.corpus.binary import BinaryFolder
from fairseq_advaug.corpus.checks.languages import detected_language, relatives_of
from fairseq_advaug.corpus.codec import Codec
from fairseq_advaug.corpus.leaks import held_out_files
from fairseq_advaug.corpus.record import HELD_OUT, Record, Settings, causes
from fairseq_advaug.errors import UsageError
from fairseq_advaug.readers.base import Pair
from fairseq_advaug.text.alignment import lowercase_words
from fairseq_advaug.text.languages import UNSPACED_LETTER, language_code
from fairseq_advaug.text.same import SentenceSet, sentence_key
from fairseq_advaug.text.sentences import split_sentences

PAIRS_TO_KNOW_A_LANGUAGE = 5000
FOREIGN, REPEATED, WORDLESS = "another language", "repeated", "without a letter"
_USUAL_SHARE = 0.01  # Of the pairs. CLD2 takes a language that it lacks for several others.
_TELLING_LETTERS = 20  # A shorter held-out sentence may be part of another by chance.
_LONGEST_UNMARKED = 200  # In characters.
_MOST_FOREIGN = 0.9  # Of a file's sentences. With more, it was named for the wrong side.


class LanguageSieve:
    """Knows a language from its side of the pairs, so it needs no detector that has it."""

    def __init__(self, lang: str, own: Sequence[str], other: Sequence[str]) -> None:
        detected = Counter(map(detected_language, own))
        usual = {code for code, count in detected.items() if count > _USUAL_SHARE * len(own)}
        self._codes = {None, *usual, *relatives_of(language_code(lang))}
        ours, theirs = (
            {x for line in side for x in lowercase_words(line)} for side in (own, other)
        )
        self._own_words, self._other_words = ours - theirs, theirs - ours

    def is_foreign(self, sentence: str) -> bool:
        words = set(lowercase_words(sentence))
        own, other = len(words & self._own_words), len(words & self._other_words)
        if other > max(own, 1):
            return True
        return 2 * own < len(words) and detected_language(sentence) not in self._codes


@dataclass
class Monolingual:
    """The usable sentences of one language. It keeps none of them in memory."""

    files: Sequence[Path]
    lang: str
    settings: Settings
    pairs: Sequence[Pair]  # A sample of the training pairs.
    held_out: Iterable[str]  # The lines of all validation and test sets.
    dropped: Counter[str] = field(default_factory=Counter)
    found: int = 0  # Different usable sentences, once they have been read.

    def __post_init__(self) -> None:
        side = self.settings.langs.index(self.lang)
        own, other = ([pair[each] for pair in self.pairs] for each in (side, 1 - side))
        self._sieve, self._code = LanguageSieve(self.lang, own, other), language_code(self.lang)
        self._tokenizer = self.settings.tokenizer_for(self.lang)
        # A test set's line may hold several sentences, and a paragraph only one of them.
        lines = ([line, *split_sentences(line, self._code)] for line in self.held_out)
        self._held_out = SentenceSet(itertools.chain.from_iterable(lines)).keys
        self._by_start: dict[str, list[str]] = {}
        for key in self._held_out:
            self._by_start.setdefault(key[:_TELLING_LETTERS], []).append(key)

    def sentences(self, most: int | None = None) -> Iterator[str]:
        """Each once, in a random order that follows from their text."""
        with contextlib.closing(sqlite3.connect("")) as store:  # It spills to a temporary file.
            store.execute("CREATE TABLE text (digest BLOB PRIMARY KEY, sentence TEXT)")
            usable = 0
            for file in self.files:
                for key, sentence in self._usable(file):
                    digest = hashlib.blake2b(key.encode(), digest_size=8).digest()
                    store.execute("INSERT OR IGNORE INTO text VALUES (?, ?)", (digest, sentence))
                    usable += 1
            (self.found,) = store.execute("SELECT count(*) FROM text").fetchone()
            self.dropped[REPEATED] += usable - self.found
            if not self.found:
                raise UsageError(
                    f"{', '.join(map(str, self.files))}: no text in {self.lang} is left to learn "
                    f"from (dropped {causes(self.dropped)}); name other text, or none"
                )
            rows = store.execute("SELECT sentence FROM text ORDER BY digest")
            yield from (sentence for (sentence,) in itertools.islice(rows, most))

    def _usable(self, file: Path) -> Iterator[tuple[str, str]]:
        """Each sentence after its key."""
        if not file.is_file():
            raise UsageError(f"{file} not found; name a file of text in {self.lang}")
        outcomes: Counter[str | None] = Counter()
        lines = filter(None, read_lines(file))
        for line in progress(lines, f"reading {file.name}"):
            for sentence in split_sentences(line, self._code):
                if self._is_held_out(key := sentence_key(sentence)):
                    outcomes[HELD_OUT] += 1
                    continue
                for part in _parts(sentence):
                    outcomes[cause := self._fault(part)] += 1
                    if cause is None:
                        yield key if part is sentence else sentence_key(part), part
        if not outcomes:
            raise UsageError(f"{file} is empty; name a file of text in {self.lang}")
        if outcomes[FOREIGN] > _MOST_FOREIGN * outcomes.total():
            raise UsageError(
                f"{file} is not in {self.lang}: {outcomes[FOREIGN]:,} of {outcomes.total():,} "
                "sentences are in another language than that side of the pairs; give it as the "
                "other side's text, or leave it out"
            )
        self.dropped.update({cause: count for cause, count in outcomes.items() if cause})

    def _is_held_out(self, key: str) -> bool:
        """Also within a longer text, since not every sentence has a mark at its end."""
        starts = (key[i : i + _TELLING_LETTERS] for i in range(len(key) - _TELLING_LETTERS + 1))
        suspects = (
            each for start in self._by_start.keys() & starts for each in self._by_start[start]
        )
        return key in self._held_out or any(each in key for each in suspects)

    def _fault(self, sentence: str) -> str | None:
        if not any(map(str.isalpha, sentence)):
            return WORDLESS
        if self._sieve.is_foreign(sentence):
            return FOREIGN
        words = self._tokenizer.model_words(sentence)
        return self.settings.rejecting_flag([words, words])

    def summary(self) -> str:
        return f"{self.found:,} sentences in {self.lang}, dropped {causes(self.dropped)}"


def _parts(sentence: str) -> list[str]:
    """In Thai and its like, a space is all that ends a sentence."""
    if len(sentence) > _LONGEST_UNMARKED and " " in sentence and UNSPACED_LETTER.search(sentence):
        middle = min(
            regex.finditer(" ", sentence), key=lambda x: abs(2 * x.start() - len(sentence))
        )
        return _parts(sentence[: middle.start()]) + _parts(sentence[middle.end() :])
    return [sentence]


def beside_folder(
    corpus: BinaryFolder,
    lang: str,
    files: Sequence[Path],
    further: Sequence[Path] = (),
) -> Monolingual:
    """For a prepared folder's pairs and held-out sets. `further` are files of other such sets."""
    settings, sides = Record.load(corpus.path).settings, []
    for each in settings.langs:
        decode = Codec(corpus.path, each).decode
        sample = corpus.sample("train", each, PAIRS_TO_KNOW_A_LANGUAGE)
        sides.append([decode(" ".join(pieces)) for pieces in sample])
    held_out = (
        line for file in [*held_out_files(corpus.path), *further] for line in read_lines(file)
    )
    return Monolingual(files, lang, settings, list(zip(*sides, strict=True)), held_out)
