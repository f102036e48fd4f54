"""The held-out sentences of a prepared folder, and its training pairs that share one of them."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from fairseq_advaug.common.files import new_folder
from fairseq_advaug.common.lines import read_lines, write_lines
from fairseq_advaug.corpus.binary import BinaryFolder, binarise
from fairseq_advaug.corpus.record import HELD_OUT, TRAINED_ON_NAME
from fairseq_advaug.corpus.trained_on import TrainedOn, TrainingText
from fairseq_advaug.errors import UsageError
from fairseq_advaug.text.same import SentenceSet

LEFT_OUT_NAME = "left-out.txt"  # The lines of --leave-out.
_HELD_OUT_FILE = re.compile(rf"(valid|test)\d*\.raw\..+|{re.escape(LEFT_OUT_NAME)}")


def held_out_files(folder: Path) -> list[Path]:
    return [path for path in folder.iterdir() if _HELD_OUT_FILE.fullmatch(path.name)]


def held_out_sentences(folder: Path) -> SentenceSet:
    return SentenceSet(line for file in held_out_files(folder) for line in read_lines(file))


def count_seen(folder: Path, files: Sequence[Path]) -> int:
    """How many lines of these aligned files share a sentence with the folder's training pairs."""
    trained_on = TrainedOn.load(folder) or TrainedOn()
    return sum(map(trained_on.has_any, zip(*map(read_lines, files), strict=False)))


def copy_without_held_out(folder: Path, destdir: Path, further: Sequence[Path] = ()) -> int:
    """The dictionaries stay as they are. Returns how many training pairs the copy lacks."""
    text, held_out = TrainingText(folder), held_out_sentences(folder)
    held_out.update(lines := [line for file in further for line in read_lines(file)])
    left_out, dropped_keys, kept_keys = Counter[str](), set[str](), set[str]()
    with new_folder(destdir) as (copy, scratch):
        text.binary.copy_to(copy)
        for part in text.parts:
            kept = []
            for pair in text.pieces(part):
                if held_out.keys.isdisjoint(keys := text.keys(text.words(pair))):
                    kept.append(pair)
                    kept_keys.update(keys)
                else:
                    left_out[part] += 1
                    dropped_keys.update(keys)
            if not kept:
                raise UsageError(
                    f"every pair of {part} in {folder} shares a sentence with validation or test "
                    "text; give other such text, or --keep-split to test on what is trained on"
                )
            _replace_part(BinaryFolder(copy, *text.binary.langs), part, kept, scratch)
            entry = text.record.splits.setdefault(part, {})
            dropped = Counter(entry.get("dropped", {})) + Counter({HELD_OUT: left_out[part]})
            entry.update(pairs=len(kept), dropped=dict(dropped))
        for entry in text.record.splits.values():
            entry.pop("in_training", None)
        text.record.save(copy)
        if (folder / TRAINED_ON_NAME).is_file() and (trained_on := TrainedOn.load(folder)):
            trained_on.remove_keys(dropped_keys - kept_keys)
            trained_on.save(copy)
        with (copy / LEFT_OUT_NAME).open("a", encoding="utf-8") as stream:
            stream.writelines(f"{line}\n" for line in lines)
    return left_out.total()


def _replace_part(
    folder: BinaryFolder, part: str, pairs: Sequence[Sequence[str]], scratch: Path
) -> None:
    for side, lang in enumerate(folder.langs):
        write_lines(scratch / "pieces", (pair[side] for pair in pairs))
        binarise(scratch / "pieces", folder.load_dictionary(lang), folder.prefix(part, lang))
