"""The stages that clean text without translations, and put it beside the prepared pairs."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from fairseq_advaug.common.files import new_file, new_folder
from fairseq_advaug.common.lines import read_lines, write_lines
from fairseq_advaug.corpus.binary import BinaryFolder
from fairseq_advaug.corpus.codec import Codec
from fairseq_advaug.corpus.monolingual import beside_folder
from fairseq_advaug.corpus.record import RECORD_NAME
from fairseq_advaug.corpus.synthetic_pairs import tagged_dictionaries
from fairseq_advaug.corpus.trained_on import TrainedOn
from fairseq_advaug.experiments.data import MONOLINGUAL, Data
from fairseq_advaug.experiments.experiment import Experiment
from fairseq_advaug.experiments.presets import LEAST_SENTENCES, SENTENCES_A_PAIR
from fairseq_advaug.experiments.stages.text import PreparedFolder
from fairseq_advaug.runner.stage import Stage
from fairseq_advaug.text.same import sentence_key

FOLDER_NAME = "data-monolingual"


@dataclass(kw_only=True, eq=False)
class CleanText(Stage):
    """A further test set has it done again. Its models stay valid if the same text comes out."""

    lang: str
    files: Sequence[Path]
    further: Sequence[Path]  # The files of --test.
    corpus: BinaryFolder

    summary = "cut the text into sentences, and drop repeats, other languages and held-out ones"

    @classmethod
    def of(cls, experiment: Experiment, real: Data, lang: str, out: Path) -> "CleanText":
        files, pairs = experiment.texts[lang], len(real.corpus.dataset("train", lang))
        further = [path for each in experiment.test_files.values() for path in each]
        held_out = [*sorted(real.corpus.path.glob("*.raw.*")), *further]
        most = experiment.monolingual_sentences or max(SENTENCES_A_PAIR * pairs, LEAST_SENTENCES)
        return cls(
            out=out,
            name=f"{MONOLINGUAL}-{lang}{real.suffix}",
            outputs=[out / MONOLINGUAL / f"{lang}{real.suffix}.txt"],
            settings={"most": most},
            inputs=real.readable().files("train")
            | {f"text {number}": path for number, path in enumerate(files, 1)}
            | {f"held-out text {number}": path for number, path in enumerate(held_out, 1)},
            lang=lang,
            files=files,
            further=further,
            corpus=real.corpus,
        )

    def notes(self) -> list[str]:
        return self.log_path.read_text("utf-8", "replace").splitlines()[-1:]

    def run(self) -> None:
        most = self.settings["most"]
        text = beside_folder(self.corpus, self.lang, self.files, self.further)
        with new_file(self.outputs[0]) as stream:
            stream.writelines(f"{sentence}\n".encode() for sentence in text.sentences(most))
        limit = f". Training takes {most:,} at random; --monolingual-sentences raises that"
        print(f"\nText without translations: {text.summary()}" + limit * (text.found > most))


@dataclass(kw_only=True, eq=False)
class WithMonolingual(PreparedFolder):
    """A copy of the pairs' folder, with the sentences, and with their pieces in shards."""

    texts: dict[str, Path]  # By language.
    corpus: BinaryFolder

    summary = "copy the data, and add the text without translations"

    @classmethod
    def of(cls, experiment: Experiment, real: Data, out: Path) -> "WithMonolingual":
        cleaned = [CleanText.of(experiment, real, lang, out) for lang in experiment.texts]
        texts = {each.lang: each.outputs[0] for each in cleaned}
        # The first model of the rounds needs a row for the tag already.
        tag = experiment.tag if experiment.has_rounds else None
        return cls(
            out=out,
            name=FOLDER_NAME + real.suffix,
            outputs=[out / (FOLDER_NAME + real.suffix) / RECORD_NAME],
            settings={"--tag": tag, "--shard-lines": experiment.shard_lines},
            inputs={f"text without translations in {lang}": path for lang, path in texts.items()}
            | real.readable().files("train", "valid", "test"),
            needs=cleaned,
            texts=texts,
            corpus=real.corpus,
        )

    def run(self) -> None:
        if self.outputs[0].exists():
            return
        dictionaries = tagged_dictionaries(self.corpus, self.settings["--tag"])
        trained_on = TrainedOn.load(self.corpus.path) or TrainedOn()
        with new_folder(self.folder) as (folder, _):
            self.corpus.copy_to(folder)
            for earlier in folder.glob(f"{MONOLINGUAL}.*"):
                earlier.unlink()
            for lang, dictionary in dictionaries.items() if self.settings["--tag"] else ():
                dictionary.save(str(folder / self.corpus.dictionary(lang).name))
            for lang, text in self.texts.items():
                write_lines(folder / f"{MONOLINGUAL}.{lang}.txt", read_lines(text))
                trained_on.add_keys(map(sentence_key, read_lines(text)))
                self._write_shards(text, lang, folder)
            trained_on.save(folder)

    def _write_shards(self, text: Path, lang: str, folder: Path) -> None:
        lines = map(Codec(self.corpus.path, lang).encode, read_lines(text))
        for number in itertools.count(1):
            if not (shard := list(itertools.islice(lines, self.settings["--shard-lines"]))):
                return
            write_lines(folder / f"{MONOLINGUAL}.{lang}.{number:05}.pieces", shard)
