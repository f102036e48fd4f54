#!/usr/bin/env bash
# Plain back-translation: train the reverse model, translate monolingual text, and train on both.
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

out=runs/backtranslation
parse_options out "$@"
engine backtranslate
