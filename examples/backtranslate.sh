#!/usr/bin/env bash
# Back-translation: train the reverse model, translate monolingual text, and train on both.
#
# Usage: examples/backtranslate.sh --data FOLDER --monolingual FILE [OPTIONS] [-- FLAGS]
#   --data FOLDER       real pairs with a test set, from `fairseq-advaug prepare`
#   --monolingual FILE  raw text in the target language
#   --generation NAME   beam, beam+noise (default), sampling or top10
#   --upsample N        how often an epoch holds each real pair (default: 1)
#   --tag SYMBOL        starts each synthetic source, such as '<BT>'
#   --shard-lines N     a rerun translates only the unfinished shards (default: 10000)
#   --reverse-epochs N  default: 30
# By default the method is baseline, for 15 epochs. AdvAug gives synthetic pairs their own ratios.
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/lib/recipe.sh"

data='' monolingual='' generation=beam+noise upsample=1 tag='' shard_lines=10000 reverse_epochs=30
method=baseline usual_epochs=15 out=runs/backtranslation
parse_options "data monolingual generation upsample tag shard-lines reverse-epochs $SHARED_OPTIONS" "$@"
real=$data
[[ -f $real/prepare.json ]] || fail "--data must name a folder written by fairseq-advaug prepare"
[[ -s $monolingual ]] || fail "--monolingual must name a file of text"
require_count --upsample "$upsample"
require_count --shard-lines "$shard_lines"
require_count --reverse-epochs "$reverse_epochs"
search=(--beam 5) synthetic=(--seed 1) mixed=(--upsample-primary "$upsample" --advaug-synthetic-part 1)
case $generation in
beam) ;;
beam+noise) synthetic+=(--noise) ;;
sampling) search=(--beam 1 --sampling) ;;
top10) search=(--beam 1 --sampling --sampling-topk 10) ;;
*) fail "--generation '$generation' is unknown; choose from beam, beam+noise, sampling, top10" ;;
esac
[[ -z $tag ]] || synthetic+=("--tag=$tag") mixed+=("--advaug-protect=$tag")
read -r source target < <(python -c 'import json, sys
settings = json.load(sys.stdin)["settings"]
print(settings["source_lang"], settings["target_lang"])' <"$real/prepare.json")
check_options
claim "$out" "$generation" "$tag" "$shard_lines" "$reverse_epochs" \
    text "$(cat -- "$real"/train.*.bin "$monolingual" | cksum)"

train_method "$real" "$out/reverse" baseline "$reverse_epochs" '' -s "$target" -t "$source"

run_into "$out/monolingual" fairseq-advaug encode "$real" --lang "$target" --input "$monolingual"
mkdir -p "$out/shards"
grep . "$out/monolingual" | split -l "$shard_lines" -a 5 - "$out/shards/"
number=0
for shard in "$out"/shards/?????; do
    LOGLEVEL=WARNING run_into "$shard.generated" fairseq-interactive "$real" --user-dir "$PLUGIN" \
        -s "$target" -t "$source" --path "$out/reverse/checkpoint_best.pt" --input "$shard" \
        "${search[@]}" --seed $((++number)) --max-len-a 2 --max-len-b 10 --max-tokens 4096 \
        --buffer-size "$shard_lines" --skip-invalid-size-inputs-valid-test
done
[[ -f $data/prepare.json ]] || run fairseq-advaug add-synthetic "$real" --destdir "$data" \
    "${synthetic[@]}" --generated "$out"/shards/?????.generated

mkdir -p "$text"
for lang in "$source" "$target"; do cp "$real/test.raw.$lang" "$text/test.$lang"; done
train_runs "${mixed[@]}"
report
