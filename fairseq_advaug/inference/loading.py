"""Opens a bundle or a checkpoint for translating. Only a model of fairseq's imports torch."""

from pathlib import Path
from typing import TYPE_CHECKING

from fairseq_advaug.corpus.codec import Codec
from fairseq_advaug.corpus.record import Record
from fairseq_advaug.inference.bundle import MODEL_NAMES, open_bundle
from fairseq_advaug.inference.ctranslate2_engine import CTranslate2Engine
from fairseq_advaug.inference.engine import Engine
from fairseq_advaug.inference.translator import Translator
from fairseq_advaug.text.habits import Habits, habits_of_dictionaries, habits_of_unknown_pretraining

if TYPE_CHECKING:
    from fairseq_advaug.corpus.binary import BinaryFolder


def load_bundle(folder: Path, cpu: bool = False) -> Translator:
    manifest = open_bundle(folder)
    source, target = (Codec(folder, lang) for lang in manifest.langs)
    engine: Engine
    if manifest.engine == "ctranslate2":
        engine = CTranslate2Engine(folder, manifest, len(target.dictionary), cpu)
    else:
        from fairseq_advaug.corpus.binary import BinaryFolder
        from fairseq_advaug.inference.fairseq_engine import FairseqEngine

        path = folder / MODEL_NAMES[manifest.engine]
        engine = FairseqEngine.of_checkpoint(path, BinaryFolder(folder, *manifest.langs), cpu)
    habits = manifest.habits or _guessed_habits(folder, source, target)
    facts = manifest.seed, manifest.usual_length, habits, manifest.lenpen
    return Translator(engine, folder, manifest.langs, source, target, *facts)


def load_checkpoint(path: Path, corpus: "BinaryFolder", cpu: bool = False) -> Translator:
    """It translates as the bundle would that `export` makes of it, with a length penalty of 1."""
    from fairseq_advaug.inference import training_text
    from fairseq_advaug.inference.fairseq_engine import FairseqEngine

    engine = FairseqEngine.of_checkpoint(path, corpus, cpu)
    source, target = (Codec(corpus.path, lang) for lang in corpus.langs)
    habits = training_text.habits(corpus) or _guessed_habits(corpus.path, source, target)
    facts = engine.hub.cfg.common.seed, training_text.usual_length(corpus), habits
    return Translator(engine, corpus.path, corpus.langs, source, target, *facts)


def _guessed_habits(folder: Path, source: Codec, target: Codec) -> Habits:
    if Record.load(folder).settings.pretrained:  # Its dictionary has no counts.
        return habits_of_unknown_pretraining()
    return habits_of_dictionaries(source.dictionary, target.dictionary)
