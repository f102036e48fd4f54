"""Which lines of which published files make up each corpus. As a script, it lists the files."""

from itertools import islice
from pathlib import Path
from typing import NamedTuple


class Lines(NamedTuple):
    file: str  # Below the folder of corpora.
    stop: int | None = None
    start: int = 0


def _splits(folder: str, langs: str, first: int | None = None, **stems: str) -> dict[str, Lines]:
    """`first` is the number of training pairs to take."""
    return {
        f"{split}.{lang}": Lines(f"{folder}/{stem}.{lang}", first if split == "train" else None)
        for split, stem in stems.items()
        for lang in langs.split()
    }


_PLAIN = {"train": "train", "valid": "valid", "test": "test"}
_MULTI30K = {"train": "train", "valid": "val", "test": "test_2016_flickr"}
# For each corpus, the files that its experiment files name.
CORPORA = {
    "multi30k-4k": _splits("multi30k", "de en", 4000, **_MULTI30K, test2017="test_2017_flickr"),
    "multi30k-4k-monolingual": _splits("multi30k", "de en", 4000, **_MULTI30K)
    | {
        "further.de": Lines("multi30k/train.de", start=4000, stop=16_500),
        "further.en": Lines("multi30k/train.en", start=16_500),
    },
    "phoenix": _splits("phoenix", "gloss de", **_PLAIN),
    "bribri": _splits("americasnlp/es-bzd", "es bzd", train="train"),
    "wixarika": _splits("americasnlp/es-hch", "es hch", train="train"),
    "yoruba": _splits("mafand", "en yor", train="dev"),
    "chren": _splits("chren", "chr en", **_PLAIN) | {"news.en": Lines("chren/mono.en")},
    "multi30k-en-de": _splits("multi30k/tok", "en de", **_MULTI30K),
    "multi30k-1k": _splits("multi30k", "en de", 1000, **_MULTI30K)
    | {"misspellings.en": Lines("typos/en.natural")},
}
# Some copies of these corpora end each reference so, and papers do not always say which they used.
OPTIONAL_ENDINGS = {"phoenix": " ."}


def text_of(lines: Lines, corpora: Path) -> bytes:
    with (corpora / lines.file).open("rb") as stream:
        return b"".join(islice(stream, lines.start, lines.stop))


if __name__ == "__main__":
    print(*sorted({x.file for files in CORPORA.values() for x in files.values()}), sep="\n")
