"""Takes items out of a sentence, and puts them into the translation of what is left."""

import itertools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import regex

from fairseq_advaug.text.cells import has_letters
from fairseq_advaug.text.items import IDEOGRAPHIC, TAG, UNSPACED_LETTER, Item, find_items

# What makes one word with a number or a placeholder, as in COVID-19, v2.5 and {n}px.
_JOINED_BEFORE = regex.compile(r"(?r)(?:\b\p{Lu}++-|\p{LC}++|#)?")
_JOINED_AFTER = regex.compile(r"\p{LC}*+")
# What would dangle at an edge of the sentence.
_AFTER_OPENING_ITEM = regex.compile(r" ?[:,;–—|-](?= )|")
_BEFORE_CLOSING_ITEM = regex.compile(r"(?r)(?:[:,;]| [–—|-]) |")
_PAIRS = {"()", "[]", '""', "''", "“”", "„“", "«»", "»«", "（）", "「」"}
_OPENER, _CLOSER = r"""[\p{Ps}\p{Pi}¿¡"]""", r"""[\p{Pe}\p{Pf}\p{Terminal_Punctuation}…"]"""
_WORD = regex.compile(
    rf"(?={UNSPACED_LETTER})\X|(?!{_OPENER}|{_CLOSER})(?:(?!{UNSPACED_LETTER})\S)+(?<!{_CLOSER})"
)
_CLOSES, _TAG = regex.compile(_CLOSER), regex.compile(TAG)
_TAKES_NO_SPACE_AFTER = regex.compile(rf"(?<=^|[\p{{Ps}}¿¡]|{IDEOGRAPHIC})")
_TAKES_NO_SPACE_BEFORE = regex.compile(rf"$|{IDEOGRAPHIC}|(?:{_CLOSER}|“)++(?!\w)")
# The scores of a choice of cuts, in which each word in a stretch that hints at it counts 1.
_PULL_OF_POSITION = 0.2  # For each word between a cut and its place in proportion to the source.
_COST_OF_NO_WORD = 10  # For a stretch with letters. It would leave <b></b> empty.
_IMPOSSIBLE: tuple[float, tuple[int, ...]] = (float("-inf"), ())


class Cluster(NamedTuple):
    """Items with no letter between them, which move as one."""

    start: int
    end: int
    items: tuple[Item, ...]


def clusters_of(text: str, items: Sequence[Item]) -> list[Cluster]:
    clusters: list[tuple[int, int, list[Item]]] = []
    for item, following in zip(items, [*items[1:], None], strict=True):
        start, end = item.start, item.end
        earliest = clusters[-1][1] if clusters else 0
        latest = following.start if following else len(text)
        if item.kind in ("number", "placeholder") and not item.is_markup:
            start = _JOINED_BEFORE.match(text, earliest, start).start()
            end = _JOINED_AFTER.match(text, end, latest).end()
        if earliest < start and end < latest and text[start - 1] + text[end] in _PAIRS:
            start, end = start - 1, end + 1
        if clusters and not has_letters(text[earliest:start]):
            clusters[-1][2].append(item)
            clusters[-1] = clusters[-1][0], end, clusters[-1][2]
        else:
            clusters.append((start, end, [item]))
    return [Cluster(start, end, tuple(own)) for start, end, own in clusters]


def with_loose_punctuation(text: str, clusters: Sequence[Cluster]) -> list[Cluster]:
    """The clusters at the edges take the colon of `2019: Text`, or the comma of `Text, 2019.`"""
    clusters = list(clusters)
    if not has_letters(text[: clusters[0].start]):
        clusters[0] = clusters[0]._replace(
            end=_AFTER_OPENING_ITEM.match(text, clusters[0].end).end()
        )
    if not has_letters(text[clusters[-1].end :]):
        start = _BEFORE_CLOSING_ITEM.match(text, 0, clusters[-1].start).start()
        clusters[-1] = clusters[-1]._replace(start=start)
    return clusters


def stretches_around(text: str, spans: Sequence[Cluster] | Sequence[Item]) -> list[str]:
    """One more than there are spans."""
    starts, ends = [0, *(span.end for span in spans)], [*(span.start for span in spans), len(text)]
    return [text[start:end] for start, end in zip(starts, ends, strict=True)]


def replaced(text: str, spans: Sequence[Cluster] | Sequence[Item], new: Sequence[str]) -> str:
    pairs = zip(stretches_around(text, spans), [*new, ""], strict=True)
    return "".join(itertools.chain(*pairs))


def without(text: str, clusters: Sequence[Cluster]) -> str:
    first, *others = stretches_around(text, clusters)
    parts = [first]
    for cluster, stretch in zip(clusters, others, strict=True):
        is_in_word = all(item.kind == "tag" for item in cluster.items)
        is_in_word &= " " not in _TAG.sub("", text[cluster.start : cluster.end])
        if not is_in_word:
            stretch = stretch.removeprefix("-").lstrip()  # As in 20-year-old.
            parts[-1] = parts[-1].rstrip()
            stretch = _space_between(parts[-1], stretch) + stretch
        parts.append(stretch)
    return " ".join("".join(parts).split())


def _space_between(left: str, right: str) -> str:
    is_tight = _TAKES_NO_SPACE_AFTER.match(left, len(left)) or _TAKES_NO_SPACE_BEFORE.match(right)
    return "" if is_tight else " "


def placed(
    text: str,
    clusters: Sequence[Cluster],
    translation: str,
    hints: Sequence[str],
    write: Callable[[Cluster], str],
) -> str:
    """`translation` is of `text` without the clusters, and `hints` are of each stretch alone.

    A small model makes a whole sentence of any fragment, so the hints only show where to cut.
    """
    words = _word_spans(translation)
    stretches = stretches_around(text, clusters)
    cuts = _cuts([translation[start:end] for start, end in words], stretches, hints)

    done, taken = "", 0
    for index, (cluster, cut) in enumerate(zip(clusters, cuts, strict=True)):
        place = max(taken, _place(text, cluster, cut, words, len(translation)))
        left, rest = done + translation[taken:place], translation[place:]
        is_crowded = index + 1 < len(clusters) and cuts[index + 1] == cut
        done = _joined(text, cluster, left, write(cluster), rest, is_crowded)
        taken = len(translation) - len(rest.lstrip())
    return (done + translation[taken:]).strip()


def _word_spans(text: str) -> list[tuple[int, int]]:
    """Without the punctuation around them. An item is a word, or a part of one."""
    spans = [match.span() for match in _WORD.finditer(text)]
    words: list[tuple[int, int]] = []
    for start, end in sorted([*spans, *((item.start, item.end) for item in find_items(text))]):
        if words and start < words[-1][1]:
            words[-1] = words[-1][0], max(end, words[-1][1])
        else:
            words.append((start, end))
    return words


def _cuts(words: Sequence[str], stretches: Sequence[str], hints: Sequence[str]) -> list[int]:
    """How many words go before each cluster, so that most fall to a stretch that hints at them."""
    sizes = [sum(map(str.isalpha, stretch)) for stretch in stretches]
    # For each number of words, the best score of giving them to the stretches so far, and its cuts.
    best: list[tuple[float, tuple[int, ...]]] = [(0, ())] + [_IMPOSSIBLE] * len(words)
    for index, hint in enumerate(hints):
        hinted = set(_WORD.findall(hint.lower()))
        if sizes[index]:
            taking = [_IMPOSSIBLE]  # The same, where this stretch has the last of the words.
            for count, word in enumerate(words):
                score, cuts = max(best[count], taking[-1])
                taking.append((score + (word.lower() in hinted), cuts))
            empty = ((score - _COST_OF_NO_WORD, cuts) for score, cuts in best)
            best = list(map(max, taking, empty))
        expected = len(words) * sum(sizes[: index + 1]) / max(sum(sizes), 1)
        best = [
            (score - _PULL_OF_POSITION * abs(count - expected), (*cuts, count))
            for count, (score, cuts) in enumerate(best)
        ]
    return list(best[-1][1][:-1])


def _place(
    text: str, cluster: Cluster, cut: int, words: Sequence[tuple[int, int]], end: int
) -> int:
    """Before or after the punctuation at the cut, as in the source."""
    if cluster.start == 0 or (cut == 0 and not words):
        return 0
    if cluster.end == len(text):
        return end
    if cut == len(words) or (cut and _CLOSES.match(text, cluster.end)):
        return words[cut - 1][1]
    return words[cut][0]


def _joined(text: str, cluster: Cluster, left: str, new: str, right: str, is_crowded: bool) -> str:
    """`left` and the cluster, each with the space that follows it. Markup clings as it did."""
    had_space = left.endswith(" ") or right.startswith(" ") or is_crowded
    left, right = left.rstrip(), right.lstrip()
    before, after = _space_between(left, new), _space_between(new, right)
    first, last = cluster.items[0], cluster.items[-1]
    clings_left = first.is_markup and bool(text[: first.start][-1:].strip())
    clings_right = last.is_markup and bool(text[last.end : last.end + 1].strip())
    if clings_left and clings_right and had_space and not _TAG.sub("", new):
        clings_left, clings_right = new.startswith("</"), not new.startswith("</")
    return left + before * (not clings_left) + new + after * (not clings_right)
