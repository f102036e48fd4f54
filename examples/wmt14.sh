#!/usr/bin/env bash
# WMT14 English to German, in the set-up of either paper.
#
# Usage: examples/wmt14.sh [OPTIONS] [-- FLAGS FOR fairseq-train]
#   --paper NAME     advaug (default): the base model and 32k merges; or sca: big and 40k
#   --corpus FOLDER  holds the three training archives, or their files (default: download them).
#                    newstest2012, 2013 and 2014, .en and .de, come from it or else from sacreBLEU.
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/lib/recipe.sh"

corpus='' source=en target=de paper=advaug out=''
parse_options "corpus paper out" "$@"
case $paper in
advaug) valid_years=(13) ;;
sca) valid_years=(12 13) ;;
*) fail "--paper is advaug or sca, not '$paper'" ;;
esac
out=${out:-runs/wmt14-$paper}

# newstest YEAR LANG
newstest() {
    local field=ref name=wmt$1
    [[ $2 == de ]] || field=src
    if [[ -f $out/raw/newstest20$1.$2 ]]; then
        awk 1 "$out/raw/newstest20$1.$2"
    else
        run sacrebleu --test-set "${name/14/14/full}" --language-pair en-de --echo "$field" ||
            fail "put newstest20$1.$2, from https://statmt.org/wmt14, into the --corpus folder"
    fi
}

write_text() {
    local parts=({europarl-v7,commoncrawl,news-commentary-v9}.de-en)
    fetch wmt14 "${parts[@]/%/.*}" 'newstest201[234].??'
    for lang in en de; do
        need "${parts[@]/%/.$lang}"
        # awk ends a file's last line, which cat would join to the next file's first.
        (cd "$out/raw" && awk 1 "${parts[@]/%/.$lang}") >"$text/train.$lang"
        for year in "${valid_years[@]}"; do newstest "$year" "$lang"; done >"$text/valid.$lang"
        newstest 14 "$lang" >"$text/test.$lang"
    done
}

write_text_once "wmt14-$paper" --paper "$paper"
engine "wmt14-$paper" "${splits[@]}" --testpref "$text/test" --workers "$(getconf _NPROCESSORS_ONLN)"
