#!/usr/bin/env bash
# Train SCA and AdvAug together on a synthetic language pair, from raw text to a BLEU score.
# The score shows that everything works. It says nothing about either method.
#
# Usage: examples/quickstart.sh [--out FOLDER] [--epochs N] [-- FLAGS FOR fairseq-train]
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/lib/common.sh"

out=runs/quickstart epochs=3
parse_options "out epochs" "$@"
require_count --epochs "$epochs"

[[ -f $out/data/prepare.json ]] || run python -m fairseq_advaug.corpus.synthetic "$out/text"
prepare_once "$out/data" -s src -t tgt --trainpref "$out/text/train" \
    --validpref "$out/text/valid" --testpref "$out/text/test" --joined-dictionary --bpe-merges 500
run fairseq-advaug train-lm "$out/data" --save-dir "$out/lm" --max-epoch 2 --warmup-updates 20

train "$out/data" "$out/model" --arch advaug_transformer_tiny --share-all-embeddings \
    --task augmented_translation --augment sca \
    --augment-source-lm "$out/lm/src/checkpoint_best.pt" \
    --augment-target-lm "$out/lm/tgt/checkpoint_best.pt" \
    --criterion advaug --label-smoothing 0.1 --optimizer adam --adam-betas '(0.9,0.98)' \
    --lr 2e-3 --lr-scheduler inverse_sqrt --warmup-updates 150 --max-tokens 512 \
    --max-epoch "$epochs" ${extra[@]+"${extra[@]}"}
score "$out/data" "$out/model" tgt
