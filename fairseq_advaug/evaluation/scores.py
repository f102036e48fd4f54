"""sacreBLEU's scores and its paired test, set up for a prepared folder's target language."""

from collections.abc import Sequence

from sacrebleu import BLEU, CHRF
from sacrebleu.significance import PairedTest

from fairseq_advaug.corpus.record import Settings
from fairseq_advaug.errors import UsageError

RESAMPLES = 1000


class Scorer:
    def __init__(
        self, settings: Settings, references: Sequence[Sequence[str]], tokenize: str | None = None
    ) -> None:
        """A model of lower-cased text is scored without regard to case, as the signatures say."""
        lang, lowercase = settings.target_lang, settings.lowercase
        try:
            self.bleu = BLEU(lowercase, True, tokenize, trg_lang=lang, references=references)
        except RuntimeError:
            raise UsageError(
                f"sacreBLEU lacks its tokeniser for '{lang}'; "
                f"run `pip install 'sacrebleu[{lang}]'`, or choose another with --tokenize"
            ) from None
        self.chrf = CHRF(lowercase=lowercase, references=references)
        words = settings.tokenizer_for(lang).split
        tokenized = [[" ".join(words(line)) for line in lines] for lines in references]
        self.tokenized_bleu = BLEU(lowercase, True, "none", references=tokenized)

    def signatures(self) -> dict[str, str]:
        metrics = {"bleu": self.bleu, "chrf": self.chrf, "tokenized_bleu": self.tokenized_bleu}
        return {name: str(metric.get_signature()) for name, metric in metrics.items()}

    def scores(self, detokenized: Sequence[str], tokenized: Sequence[str]) -> dict[str, float]:
        return {
            "bleu": self.bleu.corpus_score(detokenized, None).score,
            "chrf": self.chrf.corpus_score(detokenized, None).score,
            "tokenized_bleu": self.tokenized_bleu.corpus_score(tokenized, None).score,
        }

    def p_value(self, baseline: Sequence[str], system: Sequence[str]) -> float:
        """Of the difference in BLEU, by the paired bootstrap."""
        named = [("baseline", baseline), ("system", system)]
        _, results = PairedTest(named, {"BLEU": self.bleu}, None, "bs", RESAMPLES)()
        first, second = results["BLEU"]
        assert not isinstance(first, str) and not isinstance(second, str)
        # sacreBLEU gives its smallest p to two systems that do not differ at all.
        return 1.0 if first.score == second.score else float(second.p_value or 1)
