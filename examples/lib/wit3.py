"""Print the sentences of WIT3's train.tags and XML files: wit3.py FILE..."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path
from xml.sax.saxutils import unescape

# By pattern, as a stray & would stop an XML parser.
SEGMENT = re.compile(r"<seg id=[^>]*>(.*?)</seg>", re.DOTALL)
# Titles and descriptions are translated, and fairseq's IWSLT14 data keeps them.
TRANSLATED = re.compile(r"</?(?:title|description|transcript)>")
METADATA = re.compile(r"\s*</?(?:url|keywords|talkid|speaker|reviewer|translator|doc)\b")


def sentences(path: Path) -> Iterator[str]:
    text = path.read_bytes().decode("utf-8-sig")
    if path.suffix == ".xml":
        lines = SEGMENT.findall(text)
    else:
        lines = [line for line in text.removesuffix("\n").split("\n") if not METADATA.match(line)]
    for line in lines:
        plain = unescape(TRANSLATED.sub("", line), {"&quot;": '"', "&apos;": "'"})
        yield " ".join(plain.split())


if __name__ == "__main__":
    for name in sys.argv[1:]:
        sys.stdout.buffer.writelines(f"{line}\n".encode() for line in sentences(Path(name)))
