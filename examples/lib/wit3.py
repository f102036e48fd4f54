"""Print the sentences of WIT3's train.tags and XML files: wit3.py [--as-fairseq] FILE...

With --as-fairseq, Moses makes of them the words that fairseq's prepare-iwslt14.sh makes.
"""

import argparse
import functools
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.sax.saxutils import unescape

# By pattern, as a stray & would stop an XML parser.
SEGMENT = re.compile(r"<seg id=[^>]*>(.*?)</seg>", re.DOTALL)
# Titles and descriptions are translated, and fairseq's IWSLT14 data keeps them.
TRANSLATED = re.compile(r"</?(?:title|description|transcript)>")
METADATA = re.compile(r"\s*</?(?:url|keywords|talkid|speaker|reviewer|translator|doc)\b")


def sentences(path: Path, as_fairseq: bool) -> Iterator[str]:
    text = path.read_bytes().decode("utf-8-sig")
    if is_xml := path.suffix == ".xml":
        lines = SEGMENT.findall(text)
    else:
        lines = [line for line in text.removesuffix("\n").split("\n") if not METADATA.match(line)]
    lang = (path.with_suffix("") if is_xml else path).suffix[1:]
    for line in lines:
        line = TRANSLATED.sub("", line)
        if not as_fairseq:
            yield " ".join(unescape(line, {"&quot;": '"', "&apos;": "'"}).split())
            continue
        # That script leaves &amp; as it is, and straightens apostrophes in the XML files alone.
        words = (line.replace("’", "'") if is_xml else line).split()
        yield " ".join([*words[:-1], *(as_last_word(word, lang) for word in words[-1:])])


@functools.cache
def as_last_word(word: str, lang: str) -> str:
    """Moses splits off a line's last full stop even after `U.S`, where sacremoses does not."""
    keeps_stop = word.endswith(".") and moses(lang).tokenize(word)[-1].strip(".")
    return f"{word[:-1]} ." if keeps_stop else word


@functools.cache
def moses(lang: str) -> Any:
    from sacremoses import MosesTokenizer  # Late, as it takes a second.

    return MosesTokenizer(lang)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--as-fairseq", action="store_true")
    parser.add_argument("files", nargs="+", type=Path)
    args = parser.parse_args()
    for file in args.files:
        lines = sentences(file, args.as_fairseq)
        sys.stdout.buffer.writelines(f"{line}\n".encode() for line in lines)
