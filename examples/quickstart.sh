#!/usr/bin/env bash
# Train SCA and AdvAug together on a synthetic language pair, from raw text to a BLEU score.
# The score shows that everything works. It says nothing about either method.
#
# Usage: examples/quickstart.sh [--out FOLDER] [--epochs N] [-- FLAGS FOR fairseq-train]
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

out=runs/quickstart epochs=6
parse_options "out epochs" "$@"
require_count --epochs "$epochs"

[[ -f $out/data/prepare.json ]] || run python -m fairseq_advaug.corpus.synthetic "$out/text"
prepare_once "$out/data" -s src -t tgt --trainpref "$out/text/train" \
    --validpref "$out/text/valid" --testpref "$out/text/test" --joined-dictionary --bpe-merges 500
run fairseq-advaug train-lm "$out/data" --save-dir "$out/lm" --max-epoch 2 --warmup-updates 20

choose_method sca+advaug "$out/lm/src" "$out/lm/tgt"
train "$out/data" "$out/model" "${TINY_MODEL[@]}" "${method_flags[@]}" \
    --max-tokens 512 --lr 2e-3 --warmup-updates 150 --max-epoch "$epochs" ${extra[@]+"${extra[@]}"}
score "$out/data" "$out/model" tgt
