"""A model's translations of a test set."""

from dataclasses import dataclass, field

from fairseq_advaug.evaluation.inputs import Texts
from fairseq_advaug.inference.search import Search
from fairseq_advaug.inference.translator import Translator


@dataclass(frozen=True)
class Translations:
    """Lines by the name of their source."""

    hypotheses: dict[str, list[str]] = field(default_factory=dict)
    # As the model wrote them, for tokenised BLEU. Tokenising the text again may give other words.
    words: dict[str, list[str]] = field(default_factory=dict)


def translate_set(translator: Translator, texts: Texts, search: Search) -> Translations:
    """Of the clean source and of each noisy one, just as `translate` would give them."""
    done = Translations()
    for name, lines in texts.sources.items():
        best = translator.best(lines, search, f"the source '{name}'")
        done.hypotheses[name] = [each.text for each in best]
        done.words[name] = [translator.scored_words(each) for each in best]
    return done
