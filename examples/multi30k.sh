#!/usr/bin/env bash
# Train a tiny Transformer on lower-cased Multi30k (Elliott et al. 2016; for non-commercial
# research and education), and print its tokenised BLEU on test 2016.
#
# Usage: examples/multi30k.sh [OPTIONS] [-- FLAGS FOR fairseq-train]
#   --corpus FOLDER  holds train, val and test_2016_flickr, .de and .en, plain or .gz
#                    (default: download them)
#   --source LANG    de (default) or en
#   --pairs N        the first N training pairs (default: all 29000)
#   --method NAME    baseline, advaug, sca or sca+advaug (default)
#   --epochs N       default: 15
#   --lm-epochs N    at most, for SCA's language models (default: 10)
#   --seed N         default: 1
#   --name NAME      of this run's folder (default: METHOD-seedN)
#   --out FOLDER     default: runs/multi30k. Runs in one folder share their data and LMs.
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

corpus='' source=de pairs=29000 method=sca+advaug epochs=15 lm_epochs=10 seed=1 name=''
out=runs/multi30k
parse_options "corpus source pairs method epochs lm-epochs seed name out" "$@"
require_count --pairs "$pairs"
require_count --epochs "$epochs"
require_count --lm-epochs "$lm_epochs"
case $source in
de) target=en ;;
en) target=de ;;
*) fail "--source is de or en, not '$source'" ;;
esac
choose_method "$method" "$out/lm/$source" "$out/lm/$target"
model=$out/${name:-$method-seed$seed}

if [[ ! -f $out/data/prepare.json ]]; then
    if [[ -z $corpus ]]; then
        corpus=$out/download
        upstream=https://raw.githubusercontent.com/multi30k/dataset
        upstream+=/a3d2e0d26b56f3846f66a952536ffed4e401d05a/data/task1/raw
        run python "$EXAMPLES/download.py" "${MULTI30K_URL:-$upstream}" \
            "${MULTI30K_CHECKSUMS:-$EXAMPLES/multi30k.sha256}" "$corpus"
    fi
    mkdir -p "$out/text"
    for file in {train,val,test_2016_flickr}.{de,en}; do
        path=$corpus/$file
        [[ -f $path ]] || path+=.gz
        [[ -f $path ]] || fail "--corpus $corpus has neither $file nor $file.gz"
        gzip --decompress --stdout --force <"$path" >"$out/text/$file"
    done
    for lang in de en; do
        head -n "$pairs" "$out/text/train.$lang" >"$out/text/first.$lang"
    done
    rm -f "$out/settings"
fi
claim "$out" --source "$source" --pairs "$pairs"
prepare_once "$out/data" -s "$source" -t "$target" --trainpref "$out/text/first" \
    --validpref "$out/text/val" --testpref "$out/text/test_2016_flickr" \
    --lowercase --joined-dictionary --bpe-merges 4000
if ((needs_lms)); then
    run fairseq-advaug train-lm "$out/data" --save-dir "$out/lm" --max-epoch "$lm_epochs"
fi
claim "$model" --method "$method" --seed "$seed"
train "$out/data" "$model" "${TINY_MODEL[@]}" "${method_flags[@]}" --seed "$seed" \
    --max-epoch "$epochs" ${extra[@]+"${extra[@]}"}
score "$out/data" "$model" "$target"
