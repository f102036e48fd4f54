#!/usr/bin/env bash
# IWSLT16 English to French, as in the AdvAug paper (TED talks; CC BY-NC-ND 3.0).
#
# Usage: examples/iwslt16.sh --corpus PATH [OPTIONS] [-- FLAGS FOR fairseq-train]
#   --corpus PATH  2016-01.tgz from https://wit3.fbk.eu/2016-01, its en-fr.tgz, or their folder
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/lib/recipe.sh"

corpus='' source=en target=fr size=base usual_updates=40000 out=runs/iwslt16
parse_options "corpus $SHARED_OPTIONS" "$@"
prepare_flags=("${PAPERS_TEXT[@]}" --joined-dictionary --bpe-merges 20000)
paper_flags+=(--advaug-src-ratio 0.15 --advaug-tgt-ratio 0.30) # The half-life comes to 100k.
test_sets=(tst2013 tst2014)

write_text() {
    [[ -n $corpus ]] ||
        fail "fetch 2016-01.tgz from https://wit3.fbk.eu/2016-01, and name it with --corpus"
    fetch iwslt16 en-fr.tgz 'train.tags.en-fr.*' 'IWSLT16.TED.*.en-fr.*.xml'
    wit3_into train train.tags.en-fr.LANG
    wit3_into valid IWSLT16.TED.tst2012.en-fr.LANG.xml
    for name in "${test_sets[@]}"; do wit3_into "$name" "IWSLT16.TED.$name.en-fr.LANG.xml"; done
}

train_all iwslt16
report
