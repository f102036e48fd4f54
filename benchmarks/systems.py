"""The systems of the Multi30k grid, and every setting that each was given.

A setting is a string of fairseq-train's flags. " then " starts a new stage, which fine-tunes the
last checkpoint of the one before. Validation BLEU with seed 1 picks each system's setting.
"""

RECIPE = (
    "--arch advaug_transformer_tiny --share-all-embeddings --label-smoothing 0.1 "
    "--optimizer adam --adam-betas (0.9,0.98) --lr-scheduler inverse_sqrt "
    "--lr 3e-3 --warmup-updates 600 --max-tokens 2048 --max-epoch 120 --patience 10"
)
PLUGIN_FLAGS = "--task augmented_translation --criterion advaug --advaug-terms clean"
STOCK = "--criterion label_smoothed_cross_entropy --dropout 0.3 --max-epoch 3"
AVERAGED_EPOCHS = 10

_WIDE = (
    "--encoder-embed-dim 256 --decoder-embed-dim 256 --encoder-ffn-embed-dim 512 "
    "--decoder-ffn-embed-dim 512 --lr 2e-3"
)
_ADVAUG = "--advaug-terms clean,aut,adv"
_SCA = "--augment sca --augment-source-lm {source_lm} --augment-target-lm {target_lm}"
_SIMCUT = "--advaug-terms clean,simcut"
_AGAIN = "then --lr 3e-3 --warmup-updates 200 --max-epoch 80"
_WARM = f"--dropout 0.3 --max-epoch 50 {_AGAIN}"
_BOTH = "--train-subset both --max-epoch 30"
_TWO_WAY_ATTACK = (
    "--advaug-terms clean,adv:two-way=true:weight=3 --advaug-attack clean "
    "--advaug-proposal neighbours --advaug-curriculum-half-life 0"
)

# The dearest come first, so that parallel runs end together.
SETTINGS = {
    "advaug": [f"{_ADVAUG} --dropout {dropout}" for dropout in (0.1, 0.2, 0.3)],
    "recommended": [
        f"{_WARM} {_TWO_WAY_ATTACK} --dropout 0.2 --advaug-src-ratio 0.05",
        f"{_WARM} --advaug-terms clean,agree:two-way=true:weight=3 {_SCA} --dropout 0.2",
        f"{_BOTH} {_SIMCUT} --dropout 0.1 {_AGAIN} {_SIMCUT} --dropout 0.2",
        f"{_BOTH} {_SIMCUT} --dropout 0.2 {_WIDE} {_AGAIN} {_SIMCUT} --dropout 0.3 {_WIDE}",
    ],
    "simcut": [
        f"{_SIMCUT} --dropout 0.2",
        f"{_SIMCUT} --dropout 0.3 {_WIDE}",
        f"{_WARM} {_SIMCUT} --dropout 0.2",
    ],
    "sca": [f"{_SCA} --dropout {dropout}" for dropout in (0.2, 0.3)],
    "baseline": [
        "--dropout 0.3",
        "--dropout 0.2",
        "--dropout 0.4",
        "--dropout 0.3 --lr 3e-3 --warmup-updates 600 --max-tokens 2048",
        f"--dropout 0.4 {_WIDE}",
        f"{_WARM} --dropout 0.3",
        f"{_BOTH} --dropout 0.2 {_AGAIN} --dropout 0.3",
    ],
    "mixup": ["--advaug-terms mixup --dropout 0.3"],
    "clean+aut": ["--advaug-terms clean,aut --dropout 0.2"],
    "clean+adv": ["--advaug-terms clean,adv --dropout 0.2"],
    "advaug-no-curriculum": [f"{_ADVAUG} --dropout 0.2 --advaug-curriculum-half-life 0"],
}
SEEDS = {"baseline": 3, "recommended": 3, "advaug": 2, "sca": 2, "simcut": 2}
