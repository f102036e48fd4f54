#!/usr/bin/env bash
# Compare methods on your own corpus, from two raw text files to a report.
#
# Usage: examples/compare.sh --source-file FILE --target-file FILE [OPTIONS] [-- FLAGS]
#   --source-file, --target-file  one sentence a line; validation and test pairs are held out
#   --source LANG, --target LANG  default: the files' endings, as in corpus.he and corpus.en
#   --pieces N                    subwords (default: 10000), by SentencePiece if a side has no
#                                 spaces, as in Chinese or Thai, and otherwise by joint BPE
# By default: baseline and advaug, the tiny model, 40 epochs, word noise and typos.
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/lib/recipe.sh"

source='' target='' out=runs/compare
parse_options "source target out" "$@"
engine compare ${source:+-s "$source"} ${target:+-t "$target"}
