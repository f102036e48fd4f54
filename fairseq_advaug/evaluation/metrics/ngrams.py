"""sacreBLEU's metrics, set up for the target language."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sacrebleu import BLEU, CHRF

from fairseq_advaug.errors import UsageError
from fairseq_advaug.evaluation.metrics.base import Metric, MetricSetup, Segments, register_metric
from fairseq_advaug.text.languages import bleu_tokenizer, language_code, length_in_words

# sacreBLEU holds the n-grams of all references that it is given, tens of kilobytes for each.
_LINES_AT_ONCE = 500


class _SacreMetric(Metric):
    sacrebleu: Any

    def statistics(self, segments: Segments) -> np.ndarray:
        starts = range(0, len(segments.hypotheses), _LINES_AT_ONCE)
        parts = (self._texts(segments, slice(start, start + _LINES_AT_ONCE)) for start in starts)
        count = self.sacrebleu._extract_corpus_statistics
        return np.concatenate([np.array(count(*texts), dtype=float) for texts in parts])

    def _texts(self, segments: Segments, lines: slice) -> tuple[Sequence[str], list[Sequence[str]]]:
        return segments.hypotheses[lines], [each[lines] for each in segments.references]

    def score(self, totals: np.ndarray) -> float:
        return self.sacrebleu._compute_score_from_stats(totals.astype(int).tolist()).score

    def signature(self) -> str:
        self.sacrebleu.num_refs = self.setup.reference_count or -1  # It prints -1 as `var`.
        return str(self.sacrebleu.get_signature())


def _fitting_bleu(setup: MetricSetup) -> BLEU:
    name = setup.tokenize or bleu_tokenizer(setup.target_lang, setup.sample)
    if name not in BLEU.TOKENIZERS:
        raise UsageError(f"--tokenize must be one of {', '.join(BLEU.TOKENIZERS)}")
    try:
        return BLEU(setup.lowercase, force=True, tokenize=name)
    except (RuntimeError, ImportError):
        extra = name.removesuffix("-mecab") if "mecab" in name else language_code(setup.target_lang)
        raise UsageError(
            f"sacreBLEU lacks its tokeniser {name}; "
            f"run `pip install 'sacrebleu[{extra}]'`, or choose another with --tokenize"
        ) from None


@register_metric("bleu")
class Bleu(_SacreMetric):
    label = "BLEU"

    def __init__(self, setup: MetricSetup) -> None:
        super().__init__(setup)
        self.sacrebleu = _fitting_bleu(setup)


@register_metric("chrf")
class Chrf(_SacreMetric):
    label = "chrF"
    word_order = 0

    def __init__(self, setup: MetricSetup) -> None:
        super().__init__(setup)
        self.sacrebleu = CHRF(word_order=self.word_order, lowercase=setup.lowercase)


@register_metric("chrf++")
class ChrfWithWords(Chrf):
    label = "chrF++"
    word_order = 2


@register_metric("tokenized_bleu")
class TokenizedBleu(_SacreMetric):
    """The papers' measure. Where its words are whole phrases, as in Thai, they are split too."""

    label = "tokenised BLEU"

    def __init__(self, setup: MetricSetup) -> None:
        super().__init__(setup)
        words = [word for line in setup.sample for word in setup.tokenizer.split(line)]
        are_phrases = length_in_words(words) > 1.5 * len(words)
        self.sacrebleu = (
            _fitting_bleu(setup) if are_phrases else BLEU(setup.lowercase, True, "none")
        )

    def _texts(self, segments: Segments, lines: slice) -> tuple[Sequence[str], list[Sequence[str]]]:
        hypotheses, references = super()._texts(segments, lines)
        words = segments.tokenized[lines] if segments.tokenized else self._tokenized(hypotheses)
        return words, [self._tokenized(each) for each in references]

    def _tokenized(self, lines: Sequence[str]) -> list[str]:
        return [" ".join(self.setup.tokenizer.split(line)) for line in lines]
