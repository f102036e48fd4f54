#!/usr/bin/env bash
# Compare methods on your own corpus, from two raw text files to a report.
#
# Usage: examples/compare.sh --source-file FILE --target-file FILE [OPTIONS] [-- FLAGS]
#   --source-file, --target-file  one sentence a line; validation and test pairs are held out
#   --source LANG, --target LANG  default: the files' endings, as in corpus.he and corpus.en
#   --pieces N                    subwords (default: 4000), by SentencePiece if a side has no
#                                 spaces, as in Chinese or Thai, and otherwise by joint BPE
# By default: baseline and advaug, the tiny model, 40 epochs, word noise and typos.
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/lib/recipe.sh"

source_file='' target_file='' source='' target='' pieces=4000 out=runs/compare
parse_options "source-file target-file source target pieces out" "$@"
[[ -f $source_file && -f $target_file ]] ||
    fail "--source-file and --target-file must each name a file; see --help"
source=${source:-${source_file##*.}} target=${target:-${target_file##*.}}
[[ "$source $target" =~ ^[[:alnum:]][[:alnum:]_-]*\ [[:alnum:]][[:alnum:]_-]*$ && $source != "$target" ]] ||
    fail "name the two languages with --source and --target, such as he and en"

subwords=(--pieces "$pieces")
if [[ -f $out/settings ]]; then # A folder of the first release, which chose subwords by language.
    same_text "$source-$target" --pieces "$pieces" text "$(cat -- "$source_file" "$target_file" | cksum)"
    subwords=(--joined-dictionary --bpe-merges "$pieces")
    [[ ! " $source $target " =~ \ (zh|ja|th)\  ]] || subwords=(--sentencepiece "$pieces")
fi
engine compare -s "$source" -t "$target" --source-file="$source_file" --target-file="$target_file" \
    "${subwords[@]}"
