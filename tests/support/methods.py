"""Every method as flags, for the tests of what all of them must do."""

import pytest
from harness import STOCK, augment, terms

from fairseq_advaug.augment.base import AUGMENTATIONS

TERM_LISTS = [
    "clean",
    "clean,aut",
    "clean,aut:two-way=true",
    "clean,adv",
    "clean,adv:mix=false:two-way=true",
    "clean,aut,adv",
    "mixup",
    "clean,advgen",
    "clean,miyato",
    "clean,sato",
    "clean,sato:virtual=true",
    "clean,simcut",
    "clean,rdrop",
    "clean,soft:labels=1",
    "clean,aut:share=0.5,adv:share=0.5",
    "clean:share=0.75,simcut:share=0.5,advgen:share=0.25",
]
AUGMENTS = ["sca", "lm-sample", "smooth", "blank", "drop", "swap", "bpe-dropout", "phrases"]
SURFACE = "copy:prob=0.3,typos,spacing,casing,subwords:prob=0.1"


def all_methods():
    """Functions from the LMs' folder to flags."""
    methods = {text: lambda lms, text=text: terms(text) for text in TERM_LISTS}
    for name in AUGMENTS:
        needs_lm = AUGMENTATIONS[name].needs_lm
        methods[name] = lambda lms, n=name, lm=needs_lm: [*STOCK, *augment(n, lms if lm else None)]
    for name, flags in {
        "attack-mixed": ["--advaug-attack=mixed"],
        "attack-clean": ["--advaug-attack=clean"],
        "neighbours": ["--advaug-proposal=neighbours"],
        "target-lm": ["--advaug-tgt-lm-share=0.5"],
        "shared-lm": ["--advaug-lm-share-embeddings", "--advaug-lm-embed-dim=32"],
        "no-dropout-teacher": ["--advaug-teacher=no-dropout"],
    }.items():
        methods[name] = lambda lms, flags=flags: [*terms("clean,aut,adv"), *flags]
    methods["frozen-lm"] = lambda lms: [
        *terms("clean,adv"),
        *augment("none", lms),
        *("--advaug-proposal=frozen-lm", "--advaug-tgt-lm-share=0.5"),
    ]
    methods["sca+advaug"] = lambda lms: [*terms("clean,aut,adv"), *augment("sca", lms)]
    methods["agree"] = lambda lms: [*terms("clean,agree:two-way=true"), *augment("sca", lms)]
    methods["agree-bpe"] = lambda lms: [*terms("clean,agree"), *augment("bpe-dropout")]
    methods["noisy-view"] = lambda lms: [*terms("clean,simcut:noisy=true"), *augment(SURFACE)]
    methods["noisy-data"] = lambda lms: [*STOCK, *augment(f"sca,swap,{SURFACE}", lms)]
    methods["new-pairs"] = lambda lms: [
        *terms("clean,simcut"),
        *augment("lexicon,join:prob=0.5"),
    ]
    return methods


METHODS = all_methods()
every_method = pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)


def without_dropout(flags):
    return [*flags, "--dropout=0", *(["--advaug-lm-dropout=0"] if "advaug" in flags else [])]
