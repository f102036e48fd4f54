"""The named methods and the model sizes. Nothing else in the project lists them."""

from dataclasses import dataclass

from fairseq_advaug.noise.keyboards import OF_LANGUAGES


@dataclass(frozen=True)
class Preset:
    terms: str = "clean"  # As --advaug-terms takes them.
    settings: str = ""  # As they follow a method's name. The user's own override them.
    augment: str = ""  # As --augment takes them.


RECOMMENDED, DENSE, SPARSE, GENTLE = "recommended", "dense", "sparse", "gentle"
_DENSE = Preset("clean,aut,simcut:weight=1", "@dropout=0.2@pretrain=30@average=10")
# Users' folders hold runs under these names, so a better recipe needs a new name.
PRESETS = {
    "baseline": Preset(),
    "advaug": Preset("clean,aut,adv"),
    RECOMMENDED: _DENSE,  # Unless the rule in recommendation.py picks another for the corpus.
    DENSE: _DENSE,
    SPARSE: Preset(
        "clean",
        "@pieces=8000@max-tokens=512@lr=2e-3@dropout=0@average=5",
        "lexicon:prob=0.4:gloss=0.6,join:prob=0.5,pointers",
    ),
    GENTLE: Preset("clean,agree:weight=0.5", augment="typos:prob=0.15"),
    "robust": Preset(
        "clean,simcut:weight=1:noisy=true",
        "@dropout=0.2@pretrain=30@average=10@inline-casing=true@noisy-pretrain=true",
        "copy:prob=0.1,typos:prob=0.2,spacing:prob=0.02,casing:prob=0.15,diacritics:prob=0.1,"
        "punctuation:prob=0.1",
    ),
    "mixup": Preset("mixup"),
}
PRETRAINING_FLAGS = [
    "--dropout",
    "0.2",
]  # @pretrain is the baseline with these, on both directions.
# With @noisy-pretrain. It is the same for every method, so that they can share that stage.
PRETRAINING_NOISE = "copy:prob=0.15,typos:prob=0.08,casing:prob=0.1"
DEFAULT_VIEW = "blank"  # For a term that reads an augmented batch, if none is named.


@dataclass(frozen=True)
class Size:
    dropout: float
    lr: float
    warmup_updates: int
    max_tokens: int  # Of one device's batch.
    batches_an_update: int  # Over all devices.
    lm_size: str


SIZES = {
    "tiny": Size(0.1, 3e-3, 600, 2048, 1, "tiny"),
    "iwslt": Size(0.3, 5e-4, 4000, 4096, 1, "iwslt"),
    "base": Size(0.1, 7e-4, 4000, 4096, 8, "base"),
    "big": Size(0.3, 5e-4, 4000, 3584, 8, "base"),
}
SHARED_FLAGS = (
    "--task augmented_translation --criterion advaug --label-smoothing 0.1 --optimizer adam "
    "--adam-betas (0.9,0.98) --lr-scheduler inverse_sqrt --skip-invalid-size-inputs-valid-test "
    "--num-workers 0 --log-format simple"
)
KEYBOARDS = OF_LANGUAGES  # The name that scripts know.
STANDARD_NOISE = ("typos:0.15", "uppercase:1", "diacritics:1", "punctuation:1", "spacing:0.1")
