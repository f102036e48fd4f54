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
AVERAGED_EPOCHS = 10
# Times are given over what stock fairseq needs for this many epochs, by which it has converged.
STOCK_EPOCHS = 70

# Pre-training on both directions is not augmentation, so every system gets it.
_BOTH = (
    "--train-subset both --max-epoch 30 --dropout 0.2 "
    "then --lr 2e-3 --warmup-updates 300 --max-epoch 20"
)
# The half-life is 2.5 times the stage's updates, as in the recipes.
_ADVAUG = "--advaug-terms clean,aut,adv --advaug-curriculum-half-life 4650"
_LMS = "--augment-source-lm {source_lm} --augment-target-lm {target_lm}"

SETTINGS = {
    "baseline": {
        "dropout 0.3": f"{_BOTH} --dropout 0.3",
        "dropout 0.3, up to 60 epochs": f"{_BOTH} --dropout 0.3 --max-epoch 60",
    },
    "advaug": {
        "dropout 0.2": f"{_BOTH} --dropout 0.2 {_ADVAUG}",
    },
    "sca": {
        "dropout 0.2": f"{_BOTH} --dropout 0.2 --augment sca {_LMS}",
    },
    "simcut": {
        "dropout 0.2": f"{_BOTH} --dropout 0.2 --advaug-terms clean,simcut",
    },
}
SEEDS = {"baseline": 3, "recommended": 3, "advaug": 2, "sca": 2, "simcut": 2}
