"""A checkpoint's score on the validation set, at the length penalty that suits it best."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from fairseq_advaug.corpus.binary import BinaryFolder
from fairseq_advaug.corpus.record import Record
from fairseq_advaug.evaluation.inputs import EvaluationSet, in_direction
from fairseq_advaug.evaluation.results import CLEAN, Run
from fairseq_advaug.evaluation.scores import metrics_for, score
from fairseq_advaug.inference.loading import load_checkpoint
from fairseq_advaug.inference.search import Search


@dataclass(frozen=True)
class Validator:
    corpus: BinaryFolder
    metric: str
    beam: int
    lenpens: Sequence[float]
    cpu: bool

    def best_run(self, model: Path) -> Run:
        corpus = self.corpus
        source, reference = (corpus.path / f"valid.raw.{lang}" for lang in corpus.langs)
        valid = EvaluationSet(CLEAN, source, [reference]).read()
        settings = in_direction(Record.load(corpus.path).settings, *corpus.langs)
        metrics = metrics_for(settings, [valid], [self.metric], cpu=self.cpu)
        translator = load_checkpoint(model, corpus, self.cpu)
        tried = translator.best_by_lenpen(valid.sources[CLEAN], Search(self.beam), self.lenpens)
        runs = {}
        for lenpen, lines in tried.items():
            run = Run(model.name, model.name, None, lenpen=lenpen)
            run.hypotheses[CLEAN] = [each.text for each in lines]
            run.words[CLEAN] = list(map(translator.scored_words, lines))
            runs[lenpen] = score([run], [valid], metrics).runs[0]
        return runs[max(runs, key=lambda x: (runs[x].scores[CLEAN][self.metric], -abs(x - 1)))]

    def score(self, model: Path) -> float:
        return self.best_run(model).scores[CLEAN][self.metric]
