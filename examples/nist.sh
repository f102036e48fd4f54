#!/usr/bin/env bash
# NIST Chinese to English, as in the AdvAug paper, from your own LDC files.
#
# Usage: examples/nist.sh --corpus PATH [OPTIONS] [-- FLAGS FOR fairseq-train]
#   --corpus PATH  a folder or an archive with train.zh and train.en; nist06.zh for validation;
#                  and any of nist02, 03, 04, 05 and 08. A set's references are nistNN.en0,
#                  nistNN.en1 and so on. The Chinese must be segmented into words.
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/lib/recipe.sh"

corpus='' source=zh target=en size=base usual_updates=100000 out=runs/nist
parse_options "corpus $SHARED_OPTIONS" "$@"
prepare_flags=("${PAPERS_TEXT[@]}" --lowercase --bpe-merges 60000)
paper_flags+=(--advaug-src-ratio 0.25 --advaug-tgt-ratio 0.50) # The half-life comes to 250k.

write_text() {
    [[ -n $corpus ]] || fail "the data is licensed by the LDC; name your copy with --corpus"
    fetch nist train.{zh,en} 'nist0?.zh' 'nist0?.en[0-9]'
    need train.{zh,en} nist06.{zh,en0}
    cp "$out"/raw/* "$text"
    cp "$text/nist06.zh" "$text/valid.zh"
    cp "$text/nist06.en0" "$text/valid.en"
}

train_all nist
test_sets=()
for file in "$text"/nist0?.zh; do test_sets+=("$(basename "$file" .zh)"); done
report
