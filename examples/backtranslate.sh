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

data='' monolingual='' generation=beam+noise tag='' shard_lines=10000 reverse_epochs=30
out=runs/backtranslation
parse_options "data monolingual generation tag shard-lines reverse-epochs out" "$@"
[[ -f $data/prepare.json ]] || fail "--data must name a folder written by fairseq-advaug prepare"
[[ -s $monolingual ]] || fail "--monolingual must name a file of text"

# Only a folder of the first release needs this; the engine knows the text of its own.
[[ ! -f $out/settings ]] || same_text "$generation" "$tag" "$shard_lines" "$reverse_epochs" \
    text "$(cat -- "$data"/train.*.bin "$monolingual" | cksum)"
engine backtranslate --data="$data" --monolingual="$monolingual" --generation "$generation" \
    ${tag:+"--tag=$tag"} --shard-lines "$shard_lines" --reverse-epochs "$reverse_epochs"
