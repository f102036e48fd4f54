#!/usr/bin/env bash
# Train SCA and AdvAug together on a synthetic language pair, from raw text to a BLEU score.
# It runs the plain commands one by one, as you would by hand.
# The score shows that everything works. It says nothing about either method.
#
# Usage: examples/quickstart.sh [--out FOLDER] [--epochs N] [-- FLAGS FOR fairseq-train]
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/lib/common.sh"

out=runs/quickstart epochs=3
parse_options "out epochs" "$@"
((${#others[@]} == 0)) || fail "unknown option '${others[0]}'; see --help"
require_count --epochs "$epochs"
data=$out/data model=$out/model plugin=$(cd "$LIB/../../fairseq_advaug" && pwd -P)

if [[ ! -f $data/prepare.json ]]; then
    run python -m fairseq_advaug.text.toy_language "$out/text"
    run fairseq-advaug prepare -s src -t tgt --trainpref "$out/text/train" --destdir "$data" \
        --validpref "$out/text/valid" --testpref "$out/text/test" --joined-dictionary --bpe-merges 500
fi
run fairseq-advaug train-lm "$data" --save-dir "$out/lm" --max-epoch 2 --warmup-updates 20 --max-tokens 512

mkdir -p "$model"
run fairseq-train "$data" --user-dir "$plugin" --save-dir "$model" --no-epoch-checkpoints \
    --num-workers 0 --log-format simple --arch advaug_transformer_tiny --share-all-embeddings \
    --task augmented_translation --augment sca \
    --augment-source-lm "$out/lm/src/checkpoint_best.pt" \
    --augment-target-lm "$out/lm/tgt/checkpoint_best.pt" \
    --criterion advaug --label-smoothing 0.1 --optimizer adam --adam-betas '(0.9,0.98)' \
    --lr 2e-3 --lr-scheduler inverse_sqrt --warmup-updates 150 --max-tokens 512 \
    --max-epoch "$epochs" ${extra[@]+"${extra[@]}"} | tee -a "$model/train.log"

LOGLEVEL=WARNING run fairseq-generate "$data" --user-dir "$plugin" --beam 5 --max-len-a 2 \
    --path "$model/checkpoint_best.pt" --max-len-b 50 --max-tokens 4096 --num-workers 0 \
    >"$model/test.generated"
run fairseq-advaug decode "$data" --generated --tokenized --input "$model/test.generated" \
    >"$model/test.hyp"
run sacrebleu "$data/test.tok.tgt" --input "$model/test.hyp" --tokenize none --force \
    --format text | tee "$model/test.bleu"
