"""The named methods, the model sizes and the other defaults. Nothing else lists them."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Preset:
    terms: str = "clean"  # As --advaug-terms takes them.
    settings: str = ""  # As they follow a method's name. They override the shared settings.
    augment: str = ""  # As --augment takes them.
    fallback: str = ""  # Further settings, which the shared ones override.
    shares_settings: bool = True


_TWO_STAGES = "@pretrain=30@average=10"
_PHRASES = "phrases:prob=0.4"
_LIGHT = "weight=0.5:share=0.5:two-way=true"
# Users' folders hold runs under these names, so a better recipe needs a new name.
PRESETS = {
    "baseline": Preset(),
    "advaug": Preset("clean,aut,adv"),
    "dense": Preset("clean,aut,simcut:weight=1", "@dropout=0.2", fallback=_TWO_STAGES),
    "varied": Preset("clean", "@dropout=0.1", _PHRASES),
    "advaug-tuned": Preset(
        f"clean,aut:{_LIGHT},adv:{_LIGHT}",
        "@dropout=0.05@src-ratio=0.05@attack=clean@proposal=neighbours",
        _PHRASES,
    ),
    "sca-tuned": Preset("clean", "@dropout=0.1", f"{_PHRASES},sca:prob=0.15:side=target"),
    "sparse": Preset(
        "clean",
        "@pieces=8000@max-tokens=512@lr=2e-3@dropout=0@pretrain=0@average=5",
        "lexicon:prob=0.4:gloss=0.6,join:prob=0.5,pointers",
        shares_settings=False,
    ),
    "gentle": Preset("clean,agree:weight=0.5", augment="typos:prob=0.15"),
    "robust": Preset(
        "clean,simcut:weight=1:noisy=true",
        "@dropout=0.2@inline-casing=true@noisy-pretrain=true",
        "copy:prob=0.1,typos:prob=0.2,spacing:prob=0.02,casing:prob=0.15,diacritics:prob=0.1,"
        "punctuation:prob=0.1",
        _TWO_STAGES,
    ),
    "mixup": Preset("mixup"),
}
RECOMMENDED = "recommended"


@dataclass(frozen=True)
class Defaults:
    """What a new folder starts with. These may change, as a folder keeps its own."""

    preset: str  # What `recommended` stands for.
    shared: str  # What every method starts from, so the baseline has all that is not the method.
    pieces: int = 4000


MOST_PAIRS_OF_SMALL_CORPUS, MOST_PAIRS_FOR_STRONG_DECAY = 50_000, 5000
MOST_PAIRS_FOR_SWAPS_TO_THE_END = 10_000
_ANNEALED = (
    "pretrain=0,finish=4,anneal=true,average=2,dropout=0.2,weight-decay={decay},lr=5e-3,"
    "encoder-normalize-before=true,decoder-normalize-before=true"
)
# For the tiny model from scratch. With so many merges, most words that recur are one piece.
FOR_FEW_PAIRS = Defaults("varied", _ANNEALED.format(decay=0.3), 10_000)
# The weights decay at every update, so in longer epochs they lose more before a pair recurs.
FOR_MORE_PAIRS = replace(FOR_FEW_PAIRS, shared=_ANNEALED.format(decay=0.1))
# With so many pairs, a model that ends on swapped phrases loses to the baseline.
FOR_STILL_MORE_PAIRS = replace(
    FOR_MORE_PAIRS, shared=f"{FOR_MORE_PAIRS.shared},unswapped-finish=true"
)
# For another model, or with a reverse model. It overfits too, and 30 further epochs cost little.
FOR_FEW_PAIRS_OTHERWISE = Defaults("dense", "pretrain=30,average=10,dropout=0.3")
FOR_MANY_PAIRS = Defaults("dense", "pretrain=0,average=0")
FOR_TRAINING_FURTHER = Defaults("dense", "pretrain=0,average=0,dropout=0.3")  # On few pairs.
FOR_PRETRAINED = Defaults("gentle", FOR_MANY_PAIRS.shared)

PRETRAINING_FLAGS = {"dropout": ("0.2",)}  # @pretrain is the baseline with these.
# With @noisy-pretrain. It is the same for every method, so that they can share that stage.
PRETRAINING_NOISE = "copy:prob=0.15,typos:prob=0.08,casing:prob=0.1"
FINISHING_EPOCHS = 4  # Of a run without @finish that has rounds, or that ends without swaps.
FINISHING_RATE = 0.2  # With @anneal, the share of the rate at which a last, short stage starts.
DEFAULT_VIEW = "blank"  # For a term that reads an augmented batch, if none is named.


@dataclass(frozen=True)
class Size:
    dropout: float | None  # None keeps a pretrained model's own.
    lr: float
    warmup_updates: int
    max_tokens: int  # Of a batch.
    batches_an_update: int
    lm_size: str
    epochs: int = 40


SIZES = {
    "tiny": Size(0.1, 3e-3, 600, 2048, 1, "tiny"),
    "iwslt": Size(0.3, 5e-4, 4000, 4096, 1, "iwslt"),
    "base": Size(0.1, 7e-4, 4000, 4096, 8, "base"),
    "big": Size(0.3, 5e-4, 4000, 3584, 8, "base"),
}
# For a model that has been trained before. Its rate depends on the model: see origin.py.
FINE_TUNING = Size(None, 0, 100, 1024, 1, "tiny", epochs=10)
USUAL_FLAGS = (
    "--task augmented_translation --criterion advaug --label-smoothing 0.1 --optimizer adam "
    "--adam-betas (0.9,0.98) --lr-scheduler inverse_sqrt --skip-invalid-size-inputs-valid-test "
    "--num-workers 0 --log-format simple"
)
GENERATIONS = {  # The flags of fairseq-interactive for each kind of back-translation.
    "greedy": "--beam 1",
    "beam": "--beam 5",
    "beam+noise": "--beam 5",
    "sampling": "--beam 1 --sampling",
    "top10": "--beam 1 --sampling --sampling-topk 10",
}
PLAIN_GENERATION, REVERSE_EPOCHS = "beam+noise", 30
# In rounds. Samples teach more as sources, but with one language's text they are targets too.
GENERATION_OF_BOTH_LANGUAGES, GENERATION_OF_ONE_LANGUAGE = "top10", "greedy"
UPSAMPLING_IN_ROUNDS = 2
SENTENCES_A_PAIR, LEAST_SENTENCES = 5, 20_000  # Of each language's text without translations.
STANDARD_NOISE = ("typos:0.15", "uppercase:1", "diacritics:1", "punctuation:1", "spacing:0.1")
# Of `tune`. Users' studies rest on these ranges, so only a method that is new may get another.
DEFAULT_SPACE = (
    "dropout=0.1..0.5",
    "lr=3e-4..5e-3:log",
    "weight=0.25..4.0:log",
    "phrases.prob=0.1..0.7",
)
