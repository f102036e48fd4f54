#!/usr/bin/env bash
# Train a tiny Transformer on lower-cased Multi30k (Elliott et al. 2016; for non-commercial
# research and education), and print its tokenised BLEU on test 2016.
#
# Usage: examples/multi30k.sh [OPTIONS] [-- FLAGS FOR fairseq-train]
#   --corpus FOLDER  holds train, val and test_2016_flickr, .de and .en, plain or .gz
#                    (default: download them)
#   --source LANG    de (default) or en
#   --pairs N        the first N training pairs (default: all 29000)
# By default it trains sca+advaug for 15 epochs.
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/lib/recipe.sh"

corpus='' source=de pairs=29000 out=runs/multi30k
parse_options "corpus source pairs out" "$@"
require_count --pairs "$pairs"
case $source in
de) target=en ;;
en) target=de ;;
*) fail "--source is de or en, not '$source'" ;;
esac

write_text() {
    fetch multi30k {train,val,test_2016_flickr}.{de,en}
    need {train,val,test_2016_flickr}.{de,en}
    for lang in de en; do
        head -n "$pairs" "$out/raw/train.$lang" >"$text/train.$lang"
        cp "$out/raw/val.$lang" "$text/valid.$lang"
        cp "$out/raw/test_2016_flickr.$lang" "$text/test.$lang"
    done
}

write_text_once multi30k --source "$source" --pairs "$pairs"
engine multi30k "${splits[@]}" --testpref "$text/test"
