"""From the user's files of text to the stage that prepares them."""

import itertools
import os
from dataclasses import fields
from pathlib import Path
from typing import Any

from fairseq_advaug.corpus.binary import part_name
from fairseq_advaug.corpus.findings import Screening
from fairseq_advaug.corpus.record import RECORD_NAME, Record, text_files
from fairseq_advaug.errors import UsageError
from fairseq_advaug.experiments.experiment import Experiment, dashed
from fairseq_advaug.experiments.resolve import Vocabulary
from fairseq_advaug.experiments.stages.text import FINDINGS_NAME, HoldOut, PreparedFolder
from fairseq_advaug.experiments.stages.training import has_model
from fairseq_advaug.readers import find_text, refuse_idle_flags
from fairseq_advaug.readers.base import FileOptions, ParallelText
from fairseq_advaug.readers.plain import TwoFiles
from fairseq_advaug.runner.commands import Command
from fairseq_advaug.runner.store import StageRecord
from fairseq_advaug.text.languages import is_unspaced, lacks_spaces

Splits = dict[str, ParallelText]  # train, and any of valid, test, test1 and so on.

_FILE_OPTIONS = [entry.name for entry in fields(FileOptions)]
_SUBWORDS = ("bpe_merges", "sentencepiece", "like", "pretrained")
_PAIRS_TO_TELL_SPACING = 2000


def find_texts(experiment: Experiment) -> Splits:
    options = FileOptions(**{name: experiment.prepare.get(name) for name in _FILE_OPTIONS})
    langs, files = experiment.langs, [experiment.source_file, experiment.target_file]
    if experiment.trainpref:
        texts = {"train": find_text(experiment.trainpref, "--trainpref", langs, options)}
    elif len(found := [file for file in files if file and file.is_file()]) == 2:
        texts = {"train": TwoFiles(found, langs, options)}
    else:
        raise UsageError("--source-file and --target-file must each name a file")
    for split, prefixes in (("valid", experiment.validpref), ("test", experiment.testpref)):
        for index, prefix in enumerate(prefixes):
            texts[part_name(split, index)] = find_text(prefix, f"--{split}pref", langs, options)
    refuse_idle_flags(list(texts.values()), options)
    return texts


def preparation(
    experiment: Experiment,
    vocabulary: Vocabulary,
    usual_pieces: int,
    both_ways: bool,
    as_given: bool,
    out: Path,
) -> PreparedFolder:
    """`both_ways`: some method needs a joined dictionary. `as_given`: no pair is to be left out."""
    texts, (source, target) = find_texts(experiment), experiment.langs
    name = ("data-real" if experiment.texts else "data") + vocabulary.suffix
    options = experiment.prepare | ({"like": experiment.like} if experiment.like else {})
    options |= _subwords(
        experiment, options, vocabulary.pieces, usual_pieces, texts, both_ways, name
    )
    if vocabulary.inline_casing:
        options["inline_casing"] = True
    elif vocabulary.inline_casing is not None:
        del options["inline_casing"]

    inputs, needs = _files(texts), []
    prefixes = {"train": [experiment.trainpref or ""], "valid": experiment.validpref}
    prefixes["test"] = experiment.testpref
    further = [path for files in experiment.test_files.values() for path in files]
    hints: list[object] = ["--keep-split"] if as_given else []  # They are no part of its identity.
    hints += ["--leave-out", *further] if further and not as_given else []
    held = _hold_out(experiment, texts, as_given, out)
    if held.settings["held out"] or not experiment.trainpref:
        options = {key: value for key, value in options.items() if key not in _FILE_OPTIONS}
        inputs, needs = {path.name: path for path in held.outputs}, [held]
        stems = [str(path.with_suffix("")) for path in held.outputs[::2]]
        prefixes = {x: [stem for stem in stems if Path(stem).name.startswith(x)] for x in prefixes}
        if (findings := held.folder / FINDINGS_NAME).is_file() or not held.is_finished():
            hints += ["--findings", findings]

    words: list[object] = ["-s", source, "-t", target, "--destdir", out / name]
    for split, listed in prefixes.items():
        words += [word for prefix in listed for word in (f"--{split}pref", prefix)]
    settings = {dashed(key): value for key, value in options.items()}
    for flag, value in settings.items():
        if isinstance(value, bool):
            words.append(flag if value else f"--no-{flag[2:]}")
        else:
            words += [flag, *(value if isinstance(value, tuple | list) else [value])]
    settings.pop("--workers", None)
    if experiment.has_rounds and not experiment.like:
        for lang, files in experiment.texts.items():
            words += [word for file in files for word in ("--monolingual", lang, file)]
            inputs |= {f"file {n} of text in {lang}": file for n, file in enumerate(files, 1)}
    if like := settings.pop("--like", None):
        inputs |= {f"{path.name} of --like": path for path in text_files(like)}
    if (kept := settings.pop("--trim-keep", None)) and os.path.isfile(kept):
        inputs["file of --trim-keep"] = Path(kept)
    if experiment.keep_split:
        settings["--keep-split"] = True
    return PreparedFolder(
        out=out,
        name=name,
        outputs=[out / name / RECORD_NAME],
        settings={"--source-lang": source, "--target-lang": target, **settings},
        inputs=inputs,
        needs=needs,
        commands=[Command.of("fairseq-advaug", "prepare", *words, *hints)],
        is_quiet=bool(vocabulary.suffix),
    )


def _files(texts: Splits) -> dict[str, Path]:
    return {
        f"{name} text" + f" in {text.langs[side]}" * (len(text.files) > 1): file
        for name, text in texts.items()
        for side, file in enumerate(text.files)
    }


def _hold_out(experiment: Experiment, texts: Splits, as_given: bool, out: Path) -> HoldOut:
    # --test takes the place of a held-out test set. But with --from it is the old test set, beside
    # one of the new text; and once a model has been trained, the split stays as it is.
    wanted = ["valid"] if experiment.test and not experiment.start else ["test", "valid"]
    record = StageRecord.load(experiment.out / "stages" / "text.json")
    if record and has_model(experiment.out) and "test" in record.identity["settings"]["held out"]:
        wanted = ["test", "valid"]
    folder, names = out / "text", [name for name in wanted if name not in texts]
    options = {f"--{name}": experiment.prepare.get(name) for name in (*_FILE_OPTIONS, "accept")}
    # Stored records have the older options even where they are unset, and lack the newer ones.
    options = {k: v for k, v in options.items() if v or k not in ("--sheet", "--accept")}
    return HoldOut(
        out=out,
        name="text",
        outputs=[folder / f"{x}.{lang}" for x in [*texts, *names] for lang in experiment.langs],
        settings={"held out": names, **options},
        inputs=_files(texts),
        texts=texts,
        screening=Screening(as_given, experiment.prepare.get("accept", ())),
        like=experiment.like,
    )


def _subwords(
    experiment: Experiment,
    options: dict[str, Any],
    pieces: int,
    usual_pieces: int,
    texts: Splits,
    both_ways: bool,
    name: str,
) -> dict[str, Any]:
    """SentencePiece if a side has no spaces, as Chinese or Thai, and otherwise joint BPE."""
    if chosen := next((each for each in _SUBWORDS if each in options), None):
        if experiment.pieces:
            cause = "--from" if experiment.start else dashed(chosen)
            raise UsageError(f"{cause} sets the subwords; leave out --pieces")
        return {chosen: pieces} if pieces else {}
    pieces = pieces or experiment.pieces or usual_pieces
    sample = list(itertools.islice(texts["train"].pairs(), _PAIRS_TO_TELL_SPACING))
    for side, lang in enumerate(experiment.langs):
        if is_unspaced(lang) or lacks_spaces(pair[side] for pair in sample):
            folder = experiment.out / name
            if (folder / RECORD_NAME).is_file():
                both_ways |= Record.load(folder).settings.joined_dictionary
            return {"sentencepiece": pieces} | ({"joined_dictionary": True} if both_ways else {})
    return {"joined_dictionary": True, "bpe_merges": pieces}
