#!/usr/bin/env bash
# IWSLT16 English to French, as in the AdvAug paper (TED talks; CC BY-NC-ND 3.0).
#
# Usage: examples/iwslt16.sh --corpus PATH [OPTIONS] [-- FLAGS FOR fairseq-train]
#   --corpus PATH  2016-01.tgz from https://wit3.fbk.eu/2016-01, its en-fr.tgz, or their folder
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/lib/recipe.sh"

corpus='' source=en target=fr out=runs/iwslt16
parse_options "corpus out" "$@"
test_sets=(tst2013 tst2014)

write_text() {
    [[ -n $corpus ]] ||
        fail "fetch 2016-01.tgz from https://wit3.fbk.eu/2016-01, and name it with --corpus"
    fetch iwslt16 en-fr.tgz 'train.tags.en-fr.*' 'IWSLT16.TED.*.en-fr.*.xml'
    wit3_into train train.tags.en-fr.LANG
    wit3_into valid IWSLT16.TED.tst2012.en-fr.LANG.xml
    for name in "${test_sets[@]}"; do wit3_into "$name" "IWSLT16.TED.$name.en-fr.LANG.xml"; done
}

write_text_once iwslt16 iwslt16
for name in "${test_sets[@]}"; do splits+=(--test "$name" "$text/$name".{en,fr}); done
engine iwslt16 "${splits[@]}"
