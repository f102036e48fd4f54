#!/usr/bin/env bash
# NIST Chinese to English, as in the AdvAug paper, from your own LDC files.
#
# Usage: examples/nist.sh --corpus PATH [OPTIONS] [-- FLAGS FOR fairseq-train]
#   --corpus PATH  a folder or an archive with train.zh and train.en; nist06.zh for validation;
#                  and any of nist02, 03, 04, 05 and 08. A set's references are nistNN.en0,
#                  nistNN.en1 and so on. The Chinese must be segmented into words.
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/lib/recipe.sh"

corpus='' source=zh target=en out=runs/nist
parse_options "corpus out" "$@"

write_text() {
    [[ -n $corpus ]] || fail "the data is licensed by the LDC; name your copy with --corpus"
    fetch nist train.{zh,en} 'nist0?.zh' 'nist0?.en[0-9]'
    need train.{zh,en} nist06.{zh,en0}
    cp "$out"/raw/* "$text"
    cp "$text/nist06.zh" "$text/valid.zh"
    cp "$text/nist06.en0" "$text/valid.en"
}

write_text_once nist nist
for file in "$text"/nist0?.zh; do
    splits+=(--test "$(basename "$file" .zh)" "$file" "${file%.zh}".en[0-9])
done
engine nist "${splits[@]}"
