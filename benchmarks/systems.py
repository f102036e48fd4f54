"""The systems of the Multi30k grid, and every setting that each was given.

A setting is a string of fairseq-train's flags, which follow RECIPE's. " then " starts a new stage,
which fine-tunes the last checkpoint of the one before. `--bpe-merges N` goes to `prepare` instead,
and the split `both` holds the pairs in both directions. Validation BLEU with seed 1 picks each
system's setting. A run is named by its flags, so changing RECIPE starts the grid afresh.
"""

RECIPE = (
    "--arch advaug_transformer_tiny --share-all-embeddings --label-smoothing 0.1 "
    "--optimizer adam --adam-betas (0.9,0.98) --lr-scheduler inverse_sqrt "
    "--lr 3e-3 --warmup-updates 600 --max-tokens 2048 --max-epoch 120 --patience 10"
)
PLUGIN_FLAGS = "--task augmented_translation --criterion advaug --advaug-terms clean"
STOCK = "--criterion label_smoothed_cross_entropy --dropout 0.3 --max-epoch 3"
# The loss rises during the warm-up, which ends in epoch 7. A run that stops after so few epochs
# had its best loss before then, and has not converged: it is run again with more patience.
STOPPED_BY_WARM_UP = range(11, 17)
MORE_PATIENCE = "--patience 20"
AVERAGED_EPOCHS = 10
# Times are given over what stock fairseq needs for this many epochs, by which it has converged.
STOCK_EPOCHS = 70

# Pre-training on both directions is not augmentation, so every system gets it.
_BOTH = (
    "--train-subset both --max-epoch 30 --dropout 0.2 "
    "then --lr 2e-3 --warmup-updates 300 --max-epoch 20"
)
# The high rate is that of the first stage.
_HOT = f"{_BOTH} --lr 3e-3 --warmup-updates 600 --max-epoch 40"
# The half-life follows: 2.5 times the updates of _BOTH's or _HOT's stage, as in the recipes.
_ADVAUG = "--advaug-terms clean,aut,adv --advaug-curriculum-half-life"
_LMS = "--augment-source-lm {source_lm} --augment-target-lm {target_lm}"
_SIMCUT = f"{_HOT} --dropout 0.2 --advaug-terms clean,simcut:weight=1"
# The control in the figure of overfitting: AdvAug's dropout and length, whatever validation says.
EQUAL_DROPOUT = f"{_HOT} --dropout 0.2 --max-epoch 30 --patience 30"

SETTINGS = {
    "baseline": {
        "dropout 0.3, low rate, 20 epochs": f"{_BOTH} --dropout 0.3",
        "dropout 0.3, low rate, up to 60 epochs": f"{_BOTH} --dropout 0.3 --max-epoch 60",
        "dropout 0.3, high rate, up to 60 epochs": f"{_HOT} --dropout 0.3 --max-epoch 60",
        "dropout 0.2, high rate": f"{_HOT} --dropout 0.2",
        "dropout 0.2, high rate, all of 30 epochs": EQUAL_DROPOUT,
    },
    "advaug": {
        "dropout 0.2, low rate, 20 epochs": f"{_BOTH} --dropout 0.2 {_ADVAUG} 4650",
        "dropout 0.2, high rate, up to 30 epochs": (
            f"{_HOT} --dropout 0.2 {_ADVAUG} 9300 --max-epoch 30"
        ),
    },
    "sca": {
        "dropout 0.2, low rate, 20 epochs": f"{_BOTH} --dropout 0.2 --augment sca {_LMS}",
        "dropout 0.2, high rate": f"{_HOT} --dropout 0.2 --augment sca {_LMS}",
        "dropout 0.2, high rate, patience 20": (
            f"{_HOT} --dropout 0.2 --augment sca {_LMS} {MORE_PATIENCE}"
        ),
    },
    "simcut": {
        "dropout 0.2, weight 3, low rate, 20 epochs": (
            f"{_BOTH} --dropout 0.2 --advaug-terms clean,simcut"
        ),
        "dropout 0.2, weight 1, high rate": _SIMCUT,
    },
    "recommended": {
        "SimCut at weight 1, dropout 0.2, high rate": _SIMCUT,
        "`aut` and SimCut at weight 1, dropout 0.2, high rate": (
            f"{_HOT} --dropout 0.2 --advaug-terms clean,aut,simcut:weight=1"
        ),
    },
    "aut": {
        "dropout 0.2, high rate": f"{_HOT} --dropout 0.2 --advaug-terms clean,aut",
    },
}
# The others are ablations, with one seed.
SEEDS = {"baseline": 3, "recommended": 3, "advaug": 2, "sca": 2, "simcut": 2}
